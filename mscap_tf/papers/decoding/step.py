"""What a search needs of a model."""

from collections.abc import Callable
from typing import Any, Protocol

import tensorflow as tf

Step = Callable[[tf.Tensor, Any], tuple[tf.Tensor, Any]]
"""(words [B], state) -> (the next word's scores [B, V], state).

A state is a nest with one row a sentence. A model's scores are logits. A search wants
log-probabilities, or those less some penalty.
"""

IMPOSSIBLE = -1e9
"""The log-probability of what is ruled out. It is finite, so that sums stay comparable."""


class Rules(Protocol):
    """What a caption may not do, whatever its probability."""

    def word_penalties(self, words_left: tf.Tensor) -> tf.Tensor:
        """Returns [V] to add to the log-probabilities of going on, so `END` is ruled out."""

    def end_penalties(self, previous: tf.Tensor) -> tf.Tensor:
        """Returns what to add to the log-probability of ending after each of these words."""


def any_rows(tensors: Any) -> Any:
    """Returns the shapes of a nest whose number of rows changes inside a loop."""
    return tf.nest.map_structure(lambda tensor: tf.TensorShape([None, *tensor.shape[1:]]), tensors)
