"""A trigram language model that equals SRILM's `ngram-count -kndiscount -interpolate`."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from mscap_tf.evaluation.words import Words, ngrams

START, END = "<s>", "</s>"
FALLBACK_DISCOUNTS = {1: 0.5, 2: 1.0, 3: 1.5}
"""For a text too small to estimate discounts from. SRILM gives up there; these are KenLM's."""


class Perplexity(NamedTuple):
    value: float
    unknown_percent: float


class TrigramModel:
    """Interpolated modified Kneser-Ney, stored in back-off form as in an ARPA file.

    Attributes:
        probabilities: Of the last word of each stored n-gram, given the words before it.
        backoffs: For each context, the weight of the shorter context's probabilities.
    """

    def __init__(self, sentences: Iterable[Words]) -> None:
        padded = [(START, *words, END) for words in sentences]
        trigrams = Counter(gram for words in padded for gram in ngrams(words, 3))
        # Lower orders count distinct words to the left, but nothing is left of a sentence's start.
        bigrams = Counter(gram[1:] for gram in trigrams) + Counter(words[:2] for words in padded)
        unigrams = Counter(gram[1:] for gram in bigrams)

        self.probabilities: dict[Words, float] = {}
        self.backoffs: dict[Words, float] = {}
        self._uniform = 1 / len(unigrams)
        self._add_order(unigrams, min_count=1)
        self._add_order(bigrams, min_count=1)
        self._add_order(trigrams, min_count=2)  # SRILM drops those seen once.

    def probability(self, gram: Words) -> float:
        """Returns P(last word | words before it). The last word must be known."""
        if not gram:
            return self._uniform
        if gram in self.probabilities:
            return self.probabilities[gram]
        return self.backoffs.get(gram[:-1], 1.0) * self.probability(gram[1:])

    def perplexity(self, sentences: Iterable[Words]) -> Perplexity:
        """Counts the end of each sentence and skips unknown words, as SRILM does."""
        log_probabilities = []
        word_count = unknown_count = 0
        for words in sentences:
            word_count += len(words)
            history: Words = (START,)
            for word in (*words, END):
                history = (*history[-2:], word)
                if (word,) in self.probabilities:
                    log_probabilities.append(math.log(self.probability(history)))
                else:
                    unknown_count += 1
        value = math.exp(-sum(log_probabilities) / len(log_probabilities))
        return Perplexity(value, 100 * unknown_count / max(word_count, 1))

    def _add_order(self, counts: Mapping[Words, int], min_count: int) -> None:
        discounts = _discounts(counts.values())
        by_context: dict[Words, dict[Words, int]] = defaultdict(dict)
        for gram, count in counts.items():
            by_context[gram[:-1]][gram] = count
        for context, grams in by_context.items():
            total = sum(grams.values())
            freed = sum(discounts[min(count, 3)] for count in grams.values()) / total
            left = left_below = 1.0
            for gram, count in grams.items():
                if count >= min_count:
                    below = self.probability(gram[1:])
                    own = (count - discounts[min(count, 3)]) / total
                    self.probabilities[gram] = own + freed * below
                    left -= self.probabilities[gram]
                    left_below -= below
            # A context that was followed by every word never backs off.
            self.backoffs[context] = left / left_below if left_below > 1e-12 else 1.0


def _discounts(counts: Iterable[int]) -> Mapping[int, float]:
    """Chen and Goodman's discounts for n-grams seen once, twice, and more often."""
    n = Counter(counts)
    if not all(n[count] for count in (1, 2, 3, 4)):
        return FALLBACK_DISCOUNTS
    y = n[1] / (n[1] + 2 * n[2])
    discounts = {k: k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3)}
    return discounts if min(discounts.values()) > 0 else FALLBACK_DISCOUNTS
