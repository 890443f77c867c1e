"""The matrix product behind every layer, and so the one place where precision is decided."""

from typing import Any

import keras
import tensorflow as tf


def matmul(left: tf.Tensor, right: tf.Tensor, dtype: str, **options: bool) -> tf.Tensor:
    """Multiplies float32 matrices in `dtype`, and returns float32."""
    product = tf.matmul(tf.cast(left, dtype), tf.cast(right, dtype), **options)
    return tf.cast(product, tf.float32)


class Layer(keras.layers.Layer):
    """A layer that makes its weights at once, from the sizes given to it.

    Under a mixed policy only matrix products leave float32, so no loss scaling is needed.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)

    def weight(self, name: str, shape: tuple[int, ...], initializer: Any, **options: Any) -> Any:
        return self.add_weight(shape, initializer, name=name, autocast=False, **options)

    def build(self, *input_shapes: Any) -> None:
        """Nothing is left to build."""


@keras.saving.register_keras_serializable("mscap_tf")
class Linear(Layer):
    """`x W + b` over the last axis."""

    def __init__(self, input_size: int, units: int, use_bias: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.input_size, self.units, self.use_bias = input_size, units, use_bias
        self.kernel = self.weight("kernel", (input_size, units), "glorot_uniform")
        self.bias = self.weight("bias", (units,), "zeros") if use_bias else None

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        rows = matmul(tf.reshape(inputs, [-1, self.input_size]), self.kernel, self.compute_dtype)
        if self.bias is not None:
            rows = tf.nn.bias_add(rows, self.bias)
        return tf.reshape(rows, [*tf.unstack(tf.shape(inputs))[:-1], self.units])
