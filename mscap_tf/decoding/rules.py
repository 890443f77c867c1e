"""What a caption may not do, whatever its probability."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from mscap_tf.data.vocabulary import END, PAD, START, UNKNOWN, Vocabulary

Step = Callable[[tf.Tensor, Any], tuple[tf.Tensor, Any]]
"""(words [B], state) -> (the next word's scores [B, V], state).

A state is a nest with one row a sentence. A model's scores are logits. A search wants
log-probabilities, or those less some penalty.
"""

IMPOSSIBLE = -1e9
"""The log-probability of what is ruled out. It is finite, so that sums stay comparable."""

FUNCTION_WORDS = frozenset(
    "a an the and or but with of in at to for from into onto as by while his their its my "
    "your is are was were that who very near , ; : - & 's".split()
)


def batch_size_of(state: Any) -> tf.Tensor:
    return tf.shape(tf.nest.flatten(state)[0])[0]


class Rules(NamedTuple):
    """Penalties on tokens, which every way of decoding shares.

    Attributes:
        banned: [V], `IMPOSSIBLE` for the tokens that never appear, and otherwise 0.
        unfinished: [V], the same for the tokens that a caption cannot end on.
    """

    banned: tf.Tensor
    unfinished: tf.Tensor

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> "Rules":
        """No unknown token, no empty caption, and none that stops at "with a"."""
        banned, unfinished = np.zeros((2, len(vocabulary)), np.float32)
        banned[[PAD, START, UNKNOWN]] = IMPOSSIBLE
        unfinished[[START, *vocabulary.encode(FUNCTION_WORDS)]] = IMPOSSIBLE
        return cls(tf.constant(banned), tf.constant(unfinished))

    def word_penalties(self, words_left: tf.Tensor) -> tf.Tensor:
        """Returns [V] to add to the log-probabilities of going on, so `END` is ruled out."""
        end = tf.one_hot(END, tf.size(self.banned), IMPOSSIBLE, 0.0)
        is_last = tf.cast(words_left == 1, tf.float32)
        is_full = tf.cast(words_left < 1, tf.float32)
        return self.banned + end + is_last * self.unfinished + is_full * IMPOSSIBLE

    def end_penalties(self, previous: tf.Tensor) -> tf.Tensor:
        """Returns what to add to the log-probability of ending after each of these words."""
        return tf.gather(self.unfinished, previous)
