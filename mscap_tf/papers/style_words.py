"""Which words belong to a style, and not to what its sentences are about."""

import numpy as np
from scipy import sparse

from mscap_tf.data.records import FACTUAL_NUMBER
from mscap_tf.papers.decoding.tokens import UNKNOWN
from mscap_tf.papers.examples import Examples

_PRIOR_COUNT = 3


def bags_of_words(words: np.ndarray, size: int) -> sparse.csr_array:
    """Maps [N, T] token ids to [N, size], 1 where a sentence has a word."""
    sentences, places = np.nonzero((words > UNKNOWN) & (words < size))
    entries = np.ones(len(places), np.float32), (sentences, words[sentences, places])
    return sparse.csr_array(entries, (len(words), size)).sign()


def factual_frequency(examples: Examples, size: int) -> np.ndarray:
    """Returns [size], the share of factual captions that have each word."""
    return bags_of_words(examples.words[examples.of_style(FACTUAL_NUMBER)], size).mean(axis=0)


def style_salience(examples: Examples, frequency: np.ndarray) -> np.ndarray:
    """Returns [S, V]: by how much log(use in the style / factual use) passes 1, if it does."""
    bags = bags_of_words(examples.words, len(frequency))
    salience = np.zeros((examples.styles.max() + 1, len(frequency)), np.float32)
    for style in range(1, len(salience)):
        own = bags[examples.of_style(style)]
        ratio = (own.sum(axis=0) + _PRIOR_COUNT) / (own.shape[0] * frequency + _PRIOR_COUNT)
        salience[style] = np.maximum(np.log(ratio) - 1, 0)
    return salience


def own_and_new_words(examples: Examples, size: int) -> np.ndarray:
    """Returns [S, size], true where a style has salience, or a word that factual text lacks."""
    frequency = factual_frequency(examples, size)
    own = style_salience(examples, frequency) > 0
    for style, row in enumerate(own):
        used = bags_of_words(examples.words[examples.of_style(style)], size).sum(axis=0) > 0
        row |= used & (frequency == 0)
    return own
