"""MSCap's back-translation network, T."""

import tensorflow as tf

from mscap_tf.layers.global_attention import GlobalAttention
from mscap_tf.layers.gru import GRU
from mscap_tf.layers.linear import Layer, Linear
from mscap_tf.papers.manifest import Manifest
from mscap_tf.papers.mscap.soft_text import SoftText
from mscap_tf.papers.network import TeacherForcing


class Translator(Layer):
    """Turns a styled caption back into its photo's factual one: two GRUs and global attention.

    It is handed embeddings and owns none, since it shares the generator's.
    """

    def __init__(self, manifest: Manifest, units: int) -> None:
        super().__init__()
        config = manifest.config
        self.encoder = GRU(config.word_size + config.style_size, units)
        self.decoder = GRU(config.word_size, units)
        self.attention = GlobalAttention(units)
        self.head = Linear(units, manifest.vocabulary_size)

    def logits(
        self, source: SoftText, style: tf.Tensor, previous: tf.Tensor, forcing: TeacherForcing
    ) -> tf.Tensor:
        """Returns [N, V] for the factual caption's real words.

        Args:
            source: The styled captions.
            style: [B, style_size], the embeddings of their styles.
            previous: [T, B, E], the embeddings of `forcing.previous`.
            forcing: The factual captions.
        """
        batch_size, steps = tf.unstack(tf.shape(source.present))
        inputs = tf.concat([source.words, tf.repeat(style[:, None], steps, axis=1)], axis=-1)
        encoded = self.encoder(inputs, tf.zeros([batch_size, self.encoder.units]))
        is_last = source.present - tf.pad(source.present[:, 1:], [[0, 0], [0, 1]])
        summary = tf.reduce_sum(is_last[..., None] * encoded, axis=1)
        decoded = self.decoder(tf.transpose(previous, [1, 0, 2]), summary)
        attended = self.attention(decoded, encoded, source.present)
        return self.head(forcing.real(tf.transpose(attended, [1, 0, 2])))
