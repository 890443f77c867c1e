"""Sentence patterns, found from the captions alone."""

import re
from collections import Counter
from collections.abc import Iterable

from mscap_tf.evaluation.words import Words, plain_words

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
