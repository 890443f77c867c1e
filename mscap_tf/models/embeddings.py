"""The word and style tables that MSCap's four networks share."""

import keras
import tensorflow as tf

from mscap_tf.data.vocabulary import PAD
from mscap_tf.layers.linear import Layer
from mscap_tf.models.base import SoftText
from mscap_tf.models.config import Blueprint

_SPREAD = 0.3


class Embeddings(Layer):
    """`words` is [V, E], the paper's `W_e` transposed; `styles` is [S, style_size]."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        config = blueprint.config
        self.words = embedding_table(self, "words", blueprint.vocabulary_size, config.word_size)
        self.styles = self.weight(
            "styles",
            (blueprint.style_count, config.style_size),
            keras.initializers.RandomNormal(0, 1),
        )

    def text(self, words: tf.Tensor) -> SoftText:
        """Embeds real sentences, [B, T]."""
        return SoftText(tf.gather(self.words, words), tf.cast(words != PAD, tf.float32))


def embedding_table(owner: Layer, name: str, rows: int, width: int) -> keras.Variable:
    return owner.weight(name, (rows, width), keras.initializers.RandomUniform(-_SPREAD, _SPREAD))
