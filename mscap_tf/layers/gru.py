"""A GRU whose input weights are applied outside its loop."""

from typing import Any

import keras
import tensorflow as tf

from mscap_tf.layers.linear import Layer, Linear
from mscap_tf.layers.recurrence import unroll


@keras.saving.register_keras_serializable("mscap_tf")
class GRU(Layer):
    """Maps [B, T, E] and a first state [B, H] to every state, [B, T, H].

    z, r, u = split(x W + b)         W: [E, 3H]
    z', r', u' = split(h W')         W': [H, 3H]
    h = sigmoid(z + z') h + (1 - sigmoid(z + z')) tanh(u + sigmoid(r + r') u')
    """

    def __init__(self, input_size: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.project = Linear(input_size, 3 * units)
        self.recurrent_kernel = self.weight("recurrent", (units, 3 * units), "glorot_uniform")

    def call(self, inputs: tf.Tensor, state: tf.Tensor) -> tf.Tensor:
        projected = self.project(tf.transpose(inputs, [1, 0, 2]))
        states = unroll(_update, projected, state, self.recurrent_kernel, self.compute_dtype)
        return tf.transpose(states, [1, 0, 2])


def _update(projected: tf.Tensor, recurrent: tf.Tensor, hidden: tf.Tensor) -> tf.Tensor:
    keep, reset, candidate = tf.split(projected, 3, axis=-1)
    past_keep, past_reset, past_candidate = tf.split(recurrent, 3, axis=-1)
    candidate = tf.tanh(candidate + tf.sigmoid(reset + past_reset) * past_candidate)
    return candidate + tf.sigmoid(keep + past_keep) * (hidden - candidate)
