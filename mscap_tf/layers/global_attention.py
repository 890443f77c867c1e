"""The attention in MSCap's translator."""

from typing import Any

import keras
import tensorflow as tf

from mscap_tf.layers.linear import Layer, Linear


@keras.saving.register_keras_serializable("mscap_tf")
class GlobalAttention(Layer):
    """Each query reads a weighted mean of the source's states (Luong's "general" score).

        a_j ~ mask_j exp(q W_a s_j / sqrt(H))
        output = tanh(W_c [sum_j a_j s_j; q] + b_c)

    The result does not feed back into the decoder, so all steps are computed at once.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.score = Linear(units, units, use_bias=False)
        self.combine = Linear(2 * units, units)

    def call(self, queries: tf.Tensor, source: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        """Maps [B, T, H], [B, T', H] and the source's mask [B, T'], from 0 to 1, to [B, T, H]."""
        scores = tf.matmul(self.score(queries), source, transpose_b=True) / self.units**0.5
        log_mask = tf.math.log(tf.maximum(present, 1e-20))
        context = tf.matmul(tf.nn.softmax(scores + log_mask[:, None]), source)
        return tf.tanh(self.combine(tf.concat([context, queries], axis=-1)))
