"""An LSTM whose input weights are applied outside its loop."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from mscap_tf.layers.linear import Layer, Linear, matmul
from mscap_tf.layers.recurrence import unroll


class LSTMState(NamedTuple):
    hidden: tf.Tensor
    memory: tf.Tensor


class BaseLSTM(Layer):
    """The recurrence, given each step's input `x` already projected to the four gates.

        i, f, o, u = split(x + h W)      W: [H, 4H]
        m = sigmoid(f + 1) m + sigmoid(i) tanh(u)
        h = sigmoid(o) tanh(m)           or sigmoid(o) m, as in StyleNet's Eq. 14

    The 1 is the usual forget bias.
    """

    def __init__(self, units: int, output_tanh: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.output_tanh = units, output_tanh
        self.recurrent_kernel = self.weight("recurrent", (units, 4 * units), "glorot_uniform")

    def first_step(self, projected: tf.Tensor) -> LSTMState:
        """`step` from a state of zeros, which needs no product."""
        return self._update(projected, 0.0, LSTMState(0.0, 0.0))

    def zero_state(self, batch_size: tf.Tensor) -> LSTMState:
        return LSTMState(*(tf.zeros([batch_size, self.units]) for _ in LSTMState._fields))

    def step(self, projected: tf.Tensor, state: LSTMState) -> LSTMState:
        """Takes [B, 4H]."""
        recurrent = matmul(state.hidden, self.recurrent_kernel, self.compute_dtype)
        return self._update(projected, recurrent, state)

    def unroll(self, projected: tf.Tensor, state: LSTMState) -> LSTMState:
        """Takes [T, B, 4H] and returns [T, B, H] states."""
        return unroll(self._update, projected, state, self.recurrent_kernel, self.compute_dtype)

    def _update(self, projected: tf.Tensor, recurrent: tf.Tensor, state: LSTMState) -> LSTMState:
        admit, keep, show, candidate = tf.split(projected + recurrent, 4, axis=-1)
        memory = tf.sigmoid(keep + 1) * state.memory + tf.sigmoid(admit) * tf.tanh(candidate)
        hidden = tf.sigmoid(show) * (tf.tanh(memory) if self.output_tanh else memory)
        return LSTMState(hidden, memory)

    def _hidden_states(self, projected: tf.Tensor) -> tf.Tensor:
        """Maps [B, T, 4H] to [B, T, H], from a state of zeros."""
        state = self.zero_state(tf.shape(projected)[0])
        return tf.transpose(
            self.unroll(tf.transpose(projected, [1, 0, 2]), state).hidden, [1, 0, 2]
        )


@keras.saving.register_keras_serializable("mscap_tf")
class LSTM(BaseLSTM):
    """A plain LSTM: [B, T, E] to its hidden states, [B, T, H]."""

    def __init__(
        self, input_size: int, units: int, output_tanh: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(units, output_tanh, **kwargs)
        self.project = Linear(input_size, 4 * units)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return self._hidden_states(self.project(inputs))
