"""Whether a catchphrase does a style's work, and whether captions repeat themselves."""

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
