"""CIDEr-D as pycocoevalcap computes it, with the references weighed once and reused."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mscap_tf.evaluation.words import Words, ngrams, split_words

ORDERS = (1, 2, 3, 4)
LENGTH_SIGMA = 6.0
SCALE = 1000
"""The metric's own factor of 10, times the 100 of published tables."""


class _Sentence(NamedTuple):
    weights: dict[Words, float]
    norms: dict[int, float]
    bigram_count: int


class Cider:
    """Scores captions against fixed references, from 0 to 1000."""

    def __init__(self, references: Mapping[str, Sequence[Words]]) -> None:
        photos_with = Counter(
            gram
            for sentences in references.values()
            for gram in {gram for words in sentences for gram in _count_ngrams(words)}
        )
        self._unseen_idf = math.log(max(len(references), 1))
        self._idf = {gram: self._unseen_idf - math.log(n) for gram, n in photos_with.items()}
        self._references = {
            photo_id: [self._weigh(words) for words in sentences]
            for photo_id, sentences in references.items()
        }

    @classmethod
    def of_texts(cls, references: Mapping[str, Sequence[str]]) -> "Cider":
        """Uses this package's tokenizer, and so needs no Java."""
        words = iter(split_words(text for texts in references.values() for text in texts))
        return cls({photo: [next(words) for _ in texts] for photo, texts in references.items()})

    def score(self, captions: Mapping[str, Words]) -> dict[str, float]:
        """Returns the score of each photo that has both a caption and references."""
        scores = {}
        for photo_id, words in captions.items():
            if references := self._references.get(photo_id):
                caption = self._weigh(words)
                total = sum(_similarity(caption, reference) for reference in references)
                scores[photo_id] = SCALE * total / len(references)
        return scores

    def _weigh(self, words: Words) -> _Sentence:
        weights = {
            gram: count * self._idf.get(gram, self._unseen_idf)
            for gram, count in _count_ngrams(words).items()
        }
        squares = dict.fromkeys(ORDERS, 0.0)
        for gram, weight in weights.items():
            squares[len(gram)] += weight**2
        norms = {order: math.sqrt(square) for order, square in squares.items()}
        return _Sentence(weights, norms, max(len(words) - 1, 0))


def _count_ngrams(words: Words) -> Counter[Words]:
    return Counter(gram for order in ORDERS for gram in ngrams(words, order))


def _similarity(caption: _Sentence, reference: _Sentence) -> float:
    """The clipped cosine, averaged over orders, with a penalty on the difference in length."""
    cosines = 0.0
    for gram, weight in caption.weights.items():
        if theirs := reference.weights.get(gram):
            norms = caption.norms[len(gram)] * reference.norms[len(gram)]
            cosines += min(weight, theirs) * theirs / norms
    gap = caption.bigram_count - reference.bigram_count
    return cosines / len(ORDERS) * math.exp(-(gap**2) / (2 * LENGTH_SIGMA**2))
