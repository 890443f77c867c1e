"""How much captions repeat themselves and each other: stutters, catchphrases, echoes, patterns."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from mscap_tf.evaluation.words import Words, ngrams, plain_words

ORDINARY_SHARE = 0.001
"""A trigram found in this share of factual training captions is plain language, not a tic."""

_DETERMINER = "a|an|the|his|her|its|their|two|three"
_LINK = "and|or|with|in|on|at|of|to|for|by|from|near|like|into|over|through|behind"
_REPEATED_WORDS = r"(?P<words>\S+(?: \S+){0,5}) (?P=words)"
_REPEATED_NOUN_PHRASE = rf"(?P<phrase>(?:{_DETERMINER})(?: \S+){{1,6}}) (?:{_LINK}) (?P=phrase)"
_STUTTER = re.compile(rf"(?<!\S)(?:{_REPEATED_WORDS}|{_REPEATED_NOUN_PHRASE})(?!\S)")

SLOT_WORDS = 4

# Words that agree with what fills a slot. A final "s" is dropped from the others.
_AGREEING = {
    word: forms[0]
    for forms in map(
        str.split,
        (
            *("a an the this these that those", "is are", "was were", "has have", "do does"),
            *("isn't aren't", "doesn't don't", "it they them", "its their", "it's they're"),
        ),
    )
    for word in forms
}
_ENDING = re.compile(r"(?<=\w\w)(?:'?s)$")


def stutters(words: Words) -> bool:
    """True for "course course" and for "a woman and a woman"."""
    return _STUTTER.search(" ".join(words)) is not None


def echoes(captions: Iterable[str]) -> list[bool]:
    """Whether each shares five words in a row, or its first four, with an earlier one."""
    heard: set[Words] = set()
    verdicts = []
    for words in map(plain_words, captions):
        phrases = {words[:4], *ngrams(words, 5)}
        verdicts.append(not heard.isdisjoint(phrases))
        heard |= phrases
    return verdicts


class Repetition:
    """Measures the `unique`, `ending`, `tic` and `stutter` columns, each in percent."""

    def __init__(self, factual_training_text: Sequence[Words]) -> None:
        threshold = ORDINARY_SHARE * len(factual_training_text)
        counts = _captions_with_each_trigram(factual_training_text)
        self._ordinary = {trigram for trigram, count in counts.items() if count >= threshold}

    def score(self, captions: Sequence[Words]) -> dict[str, float]:
        trigrams = _captions_with_each_trigram(captions)
        counts = {
            "unique": len(set(captions)),
            "ending": max(Counter(words[-3:] for words in captions).values()),
            "tic": max((trigrams[gram] for gram in trigrams.keys() - self._ordinary), default=0),
            "stutter": sum(map(stutters, captions)),
        }
        return {name: 100 * count / len(captions) for name, count in counts.items()}


def _captions_with_each_trigram(captions: Iterable[Words]) -> Counter[Words]:
    return Counter(trigram for words in captions for trigram in set(ngrams(words, 3)))


def pattern_sizes(captions: Iterable[str]) -> list[int]:
    """Returns how many captions have each pattern, largest first.

    Two share one if they differ only in one or two slots of up to `SLOT_WORDS` words, ignoring
    articles, case, punctuation and number. So do captions that are linked through others. Their
    order thus does not matter, but the count errs low, and most for plain captions.
    """
    counts = Counter(
        tuple(_AGREEING.get(word) or _ENDING.sub("", word) for word in plain_words(caption))
        for caption in captions
    )
    vocabulary = {words: frozenset(words) for words in counts}

    def alike(one: Words, other: Words) -> bool:
        # The first test is quick, and settles nearly every pair.
        return len(vocabulary[one] - vocabulary[other]) <= 2 * SLOT_WORDS and _alike(one, other)

    sizes, left = [], list(counts)
    while left:
        pattern = [left.pop()]
        for member in pattern:  # It grows as it is read.
            if found := {words for words in left if alike(member, words)}:
                pattern += found
                left = [words for words in left if words not in found]
        sizes.append(sum(counts[words] for words in pattern))
    return sorted(sizes, reverse=True)


def _alike(one: Words, other: Words) -> bool:
    """Whether they differ in two slots at most, and the rest is over half of the shorter."""
    needed = min(len(one), len(other)) // 2 + 1
    if sum(word in other for word in one) < needed:
        return False
    start = _shared_start(one, other)
    end = _shared_start(one[start:][::-1], other[start:][::-1])
    ours, theirs = (_between_slots(words[start : len(words) - end]) for words in (one, other))
    return any(start + len(middle) + end >= needed for middle in ours & theirs)


def _shared_start(one: Words, other: Words) -> int:
    return [*(a == b for a, b in zip(one, other, strict=False)), False].index(False)


def _between_slots(words: Words) -> set[Words]:
    """All that can be left when a slot is taken from each end."""
    widths = range(min(SLOT_WORDS, len(words)) + 1)
    return {words[first : len(words) - last] for first in widths for last in widths}
