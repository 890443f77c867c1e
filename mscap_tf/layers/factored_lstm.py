"""StyleNet's factored LSTM."""

from typing import Any

import keras
import tensorflow as tf

from mscap_tf.layers.linear import Linear, matmul
from mscap_tf.layers.lstm import BaseLSTM
from mscap_tf.layers.routing import by_style


@keras.saving.register_keras_serializable("mscap_tf")
class FactoredLSTM(BaseLSTM):
    """An LSTM in which each gate's input weights are `U S V` (StyleNet, Eq. 8-14).

    `V` [E, 4 x factors] and `U` [4, factors, H] are shared. Each style has its own `S`
    [4, factors, factors], which starts as the identity. The recurrent weights are not factored.
    """

    def __init__(
        self,
        input_size: int,
        units: int,
        factors: int,
        style_count: int,
        output_tanh: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, output_tanh, **kwargs)
        self.factors = factors
        self.v = Linear(input_size, 4 * factors, use_bias=False)
        self.s = [self.weight(f"s{i}", (4, factors, factors), "zeros") for i in range(style_count)]
        for matrices in self.s:
            matrices.assign(tf.eye(factors, batch_shape=[4]))
        limit = (6 / (factors + units)) ** 0.5  # Glorot's, for one gate
        self.u = self.weight(
            "u", (4, factors, units), keras.initializers.RandomUniform(-limit, limit)
        )
        self.bias = self.weight("bias", (4 * units,), "zeros")

    def project(self, inputs: tf.Tensor, styles: tf.Tensor) -> tf.Tensor:
        """Maps [N, E], and each row's style, to [N, 4H]."""
        styled = by_style(self._apply_s, self.v(inputs), styles, len(self.s))
        return tf.nn.bias_add(self._per_gate(styled, self.u), self.bias)

    def call(self, inputs: tf.Tensor, styles: tf.Tensor) -> tf.Tensor:
        """Maps [B, T, E] and [B] style numbers to the hidden states, [B, T, H]."""
        batch_size, steps = tf.shape(inputs)[0], tf.shape(inputs)[1]
        rows = self.project(tf.reshape(inputs, [-1, inputs.shape[-1]]), tf.repeat(styles, steps))
        return self._hidden_states(tf.reshape(rows, [batch_size, steps, 4 * self.units]))

    def _apply_s(self, style: int, rows: tf.Tensor) -> tf.Tensor:
        return self._per_gate(rows, self.s[style])

    def _per_gate(self, rows: tf.Tensor, matrices: tf.Tensor) -> tf.Tensor:
        pairs = zip(tf.split(rows, 4, axis=1), tf.unstack(matrices), strict=True)
        return tf.concat([matmul(*pair, self.compute_dtype) for pair in pairs], axis=1)
