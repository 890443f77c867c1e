"""Pretrained matrices, plain and factored."""

from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf


class FrozenDense(keras.layers.Layer):
    """y = x W, for a pretrained `weight` of shape [outputs, inputs]."""

    def __init__(self, weight: np.ndarray, dtype: str = "float32") -> None:
        super().__init__(dtype="float32", autocast=False)
        self._w = frozen(weight, dtype)
        self.built = True

    def call(self, x: tf.Tensor, *_: object) -> tf.Tensor:
        return _product(x, self._w, self._w.dtype)


class FactoredDense(FrozenDense):
    """y = x (W + U S V). U and V are shared by all styles, and each has its own S.

    StyleNet (Eq. 9 to 12) has W = U S V. Adding that to a pretrained W keeps what it knows.
    All three are stored as [outputs, inputs].
    """

    def __init__(self, weight: np.ndarray, dtype: str, rank: int) -> None:
        super().__init__(weight, dtype)
        outputs, inputs = weight.shape
        keeps_scale = keras.initializers.VarianceScaling(mode="fan_out")
        self.u = keras.Variable(keeps_scale, (rank, inputs), "float32")
        self.v = keras.Variable("zeros", (outputs, rank), "float32")

    def call(self, x: tf.Tensor, s: Iterator[tf.Tensor], mix: tf.Tensor) -> tf.Tensor:  # type: ignore[override]
        """Takes the next of `s`, [rank, K x rank]. `mix` has each style's share, [N, K x rank]."""
        dtype, side_by_side = self._w.dtype, next(s)
        x = tf.cast(x, dtype)
        narrow = tf.cast(_product(x, self.u, dtype), tf.float32)
        repeated = tf.concat([narrow] * (mix.shape[1] // narrow.shape[1]), axis=1)
        styled = tf.matmul(repeated * mix, side_by_side, transpose_b=True)
        return _product(x, self._w, dtype) + _product(styled, self.v, dtype)


def frozen(values: np.ndarray, dtype: str = "float32") -> keras.Variable:
    return keras.Variable(values.astype(dtype), dtype=dtype, trainable=False)


def _product(x: tf.Tensor, weight: keras.Variable, dtype: str) -> tf.Tensor:
    return tf.matmul(tf.cast(x, dtype), tf.cast(weight.value, dtype), transpose_b=True)
