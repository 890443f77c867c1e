"""What NIC and StyleNet share: a decoder that reads the photo as if it were a first word."""

import abc
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from mscap_tf.data.records import FACTUAL_NUMBER
from mscap_tf.layers.linear import Linear
from mscap_tf.layers.lstm import BaseLSTM, LSTMState
from mscap_tf.layers.noise import Noise
from mscap_tf.layers.photo_projection import PhotoProjection
from mscap_tf.papers.examples import Batch
from mscap_tf.papers.manifest import Manifest
from mscap_tf.papers.network import CaptionNetwork, Prediction, TeacherForcing, embedding_table

# A style learns to overlook whatever its text starts from. Loud noise makes it overlook photos too.
_START_NOISE = 0.1


class InjectState(NamedTuple):
    lstm: LSTMState
    styles: tf.Tensor


class InjectDecoder(CaptionNetwork):
    """The photo enters at the first step only. For text with no photo, noise takes its place."""

    lstm: BaseLSTM

    def __init__(self, manifest: Manifest) -> None:
        super().__init__()
        config = manifest.config
        self._styled_start = config.styled_start
        self.words = embedding_table(self, "words", manifest.vocabulary_size, config.word_size)
        self.photo = PhotoProjection(manifest.feature_size, config.word_size)
        self.head = Linear(config.units, manifest.vocabulary_size)

    def adapt(self, features: np.ndarray, word_counts: np.ndarray) -> None:
        self.photo.adapt(features)
        # Otherwise the LSTM saturates to make common words likely, and goes deaf to the photo.
        assert self.head.bias is not None
        self.head.bias.assign(np.log((word_counts + 0.5) / word_counts.sum()))

    def teacher_force(self, batch: Batch, noise: Noise) -> Prediction:
        forcing = TeacherForcing.of(batch.words)
        photo = self.photo.project(noise.dropout(self.photo.standardize(batch.features)))
        first = tf.where(batch.has_photo > 0, photo, _START_NOISE * noise.normal(tf.shape(photo)))
        # One pass for photos and words, so that each weight's gradient is made once.
        words, styles, places = self._distinct_inputs(forcing.previous, batch.styles)
        first_styles = self._first_styles(batch.styles)
        rows = self._project(tf.concat([first, words], 0), tf.concat([first_styles, styles], 0))
        from_photos, from_words = tf.split(rows, [tf.size(batch.styles), tf.size(styles)])
        state = self.lstm.first_step(from_photos)
        projected = forcing.by_step(tf.gather(from_words, places))
        hidden = forcing.real(self.lstm.unroll(projected, state).hidden)
        return Prediction(self.head(noise.dropout(hidden)))

    def start(self, features: tf.Tensor, styles: tf.Tensor) -> InjectState:
        projected = self._project(self.photo(features), self._first_styles(styles))
        return InjectState(self.lstm.first_step(projected), styles)

    def step(self, words: tf.Tensor, state: InjectState) -> tuple[tf.Tensor, InjectState]:
        embedded, styles, places = self._distinct_inputs(words, state.styles)
        lstm = self.lstm.step(tf.gather(self._project(embedded, styles), places), state.lstm)
        return self.head(lstm.hidden), InjectState(lstm, state.styles)

    def _first_styles(self, styles: tf.Tensor) -> tf.Tensor:
        return styles if self._styled_start else tf.fill(tf.shape(styles), FACTUAL_NUMBER)

    def _distinct_inputs(self, words: tf.Tensor, styles: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Returns each distinct pair's embedding and style, and each word's place among them."""
        size = self.words.shape[0]
        pairs, places = tf.unique(tf.reshape(styles * size + words, [-1]))
        return tf.gather(self.words, pairs % size), pairs // size, places

    @abc.abstractmethod
    def _project(self, inputs: tf.Tensor, styles: tf.Tensor) -> tf.Tensor:
        """Maps [N, E] to the LSTM's gates, [N, 4H]."""
