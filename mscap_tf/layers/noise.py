"""Randomness that is a function of a seed, so that a resumed run repeats an unbroken one."""

import itertools

import tensorflow as tf


class Noise:
    """Hands each random op of one training step a seed of its own.

    Args:
        seed: Two integers that differ between steps and between replicas.
        dropout_rate: The share of values that `dropout` zeroes.
    """

    def __init__(self, seed: tf.Tensor | tuple[int, int] = (0, 0), dropout_rate: float = 0) -> None:
        self._seed = seed
        self._dropout_rate = dropout_rate
        self._draws = itertools.count()

    def seed(self) -> tf.Tensor:
        """Returns a seed that no other op of this step has."""
        return tf.cast(self._seed, tf.int64) + tf.constant([next(self._draws) << 48, 0], tf.int64)

    def dropout(self, values: tf.Tensor) -> tf.Tensor:
        if not self._dropout_rate:
            return values
        kept = self.uniform(tf.shape(values)) >= self._dropout_rate
        return values * (tf.cast(kept, values.dtype) / (1 - self._dropout_rate))

    def normal(self, shape: tf.Tensor) -> tf.Tensor:
        return tf.random.stateless_normal(shape, self.seed())

    def uniform(self, shape: tf.Tensor) -> tf.Tensor:
        return tf.random.stateless_uniform(shape, self.seed())
