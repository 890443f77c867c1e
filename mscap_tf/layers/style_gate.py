"""MSCap's style gate."""

from typing import Any

import keras
import tensorflow as tf

from mscap_tf.layers.linear import Layer, Linear


@keras.saving.register_keras_serializable("mscap_tf")
class StyleGate(Layer):
    """Mixes what the language so far suggests with what the photo shows (MSCap, Eq. 1-2).

        l = sigmoid(W_l [w; c_v; h] + b_l)
        c_l = l tanh(m)
        g = sigmoid(w_g tanh(W_g [c_l; h] + b_g)), or 1 with no photo        (1)
        c = g c_l + (1 - g) c_v                                              (2)

    `W_l` is kept in blocks, `from_word`, `from_sentence` and `from_hidden`, because the word's
    term is shared by equal words, and the style's and the photo's by a whole sentence.
    """

    def __init__(self, word_size: int, style_size: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.from_word = Linear(word_size, units, use_bias=False)
        self.from_sentence = Linear(style_size + units, units)
        self.from_hidden = Linear(units, units, use_bias=False)
        self.gate_hidden = Linear(2 * units, units)
        self.gate_output = Linear(units, 1, use_bias=False)

    def call(
        self,
        input_terms: tf.Tensor,
        visual: tf.Tensor,
        has_photo: tf.Tensor,
        hidden: tf.Tensor,
        memory: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the context `c` [N, H] and the gate `g` [N, 1].

        Args:
            input_terms: [N, H], `from_word(word) + from_sentence([style; c_v])`.
            visual: [N, H], `c_v`; zero where there is no photo.
            has_photo: [N, 1], one or zero.
            hidden: [N, H], the LSTM's `h`.
            memory: [N, H], the LSTM's `m`.
        """
        linguistic = tf.sigmoid(input_terms + self.from_hidden(hidden)) * tf.tanh(memory)
        evidence = tf.tanh(self.gate_hidden(tf.concat([linguistic, hidden], axis=-1)))
        gate = 1 - has_photo * (1 - tf.sigmoid(self.gate_output(evidence)))
        return visual + gate * (linguistic - visual), gate
