"""The sentence reader behind MSCap's critic and classifier."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from mscap_tf.layers.linear import Layer, Linear


@keras.saving.register_keras_serializable("mscap_tf")
class HighwayCNN(Layer):
    """Convolutions over words, the maximum over time, a highway layer, and a linear output.

        x = max_t(mask_t relu(conv(mask words)_t))       for each width, concatenated
        t = sigmoid(x W_t + b_t)
        output = (t relu(x W_h + b_h) + (1 - t) x) W + b

    A window starts at its word and reads zeros past the sentence's end, so padding changes nothing.
    """

    def __init__(
        self,
        input_size: int,
        outputs: int,
        filters: int = 64,
        widths: Sequence[int] = (1, 2, 3, 4),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.widths = tuple(widths)
        features = filters * len(widths)
        # Every tap of every filter in one product: on a CPU it beats a convolution for each width.
        self.taps = Linear(input_size, filters * sum(widths), use_bias=False)
        self.bias = self.weight("bias", (features,), "zeros")
        self.highway = Linear(features, 2 * features)
        self.head = Linear(features, outputs)

    def call(self, words: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        """Maps [B, T, E] and the mask [B, T], from 0 to 1, to [B, outputs]."""
        places = tf.cast(tf.where(present > 0), tf.int32)  # No product is spent on padding.
        present = present[..., None]
        batch_size, steps = tf.shape(words)[0], tf.shape(words)[1]
        products = self.taps(tf.gather_nd(words, places)) * tf.gather_nd(present, places)
        shape = [batch_size, steps + max(self.widths) - 1, self.taps.units]
        padded = tf.scatter_nd(places, products, shape)
        taps = iter(tf.split(padded, sum(self.widths), axis=-1))
        # `tf.slice`, since the gradient of `[:, a:b]` is many times slower on a CPU.
        windows = [
            tf.add_n([tf.slice(next(taps), [0, at, 0], [-1, steps, -1]) for at in range(width)])
            for width in self.widths
        ]
        pooled = tf.reduce_max(tf.nn.relu(tf.concat(windows, -1) + self.bias) * present, axis=1)
        transform, candidate = tf.split(self.highway(pooled), 2, axis=-1)
        return self.head(pooled + tf.sigmoid(transform) * (tf.nn.relu(candidate) - pooled))
