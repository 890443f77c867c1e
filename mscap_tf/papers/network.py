"""What every word-level network offers, and the decoder that NIC and StyleNet share."""

import abc
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from mscap_tf.data.records import FACTUAL_NUMBER
from mscap_tf.layers.cross_entropy import cross_entropy
from mscap_tf.layers.linear import Layer, Linear
from mscap_tf.layers.lstm import BaseLSTM, LSTMState
from mscap_tf.layers.noise import Noise
from mscap_tf.layers.photo_projection import PhotoProjection
from mscap_tf.papers.batches import Batch
from mscap_tf.papers.manifest import Manifest
from mscap_tf.papers.vocabulary import PAD, START

_EMBEDDING_RANGE = 0.3

# A style learns to overlook whatever its text starts from. Loud noise makes it overlook photos too.
_START_NOISE = 0.1


class Prediction(NamedTuple):
    """What a model says at each of N places.

    Attributes:
        logits: [N, V], for the next word.
        gate: [N, 1], MSCap's `g`: near 0 a word comes from the photo, near 1 from language.
    """

    logits: tf.Tensor
    gate: tf.Tensor | None = None


class TeacherForcing(NamedTuple):
    """A batch's words laid out for a recurrence, time-major.

    Attributes:
        previous: [T, B], the word that each step is given.
        places: [N], where the real words are in [T, B] once flattened.
        sentences: [N], the sentence that each real word is in.
        targets: [N], the real words.
    """

    previous: tf.Tensor
    places: tf.Tensor
    sentences: tf.Tensor
    targets: tf.Tensor

    @classmethod
    def of(cls, words: tf.Tensor) -> "TeacherForcing":
        by_step = tf.transpose(words)
        previous = tf.pad(by_step[:-1], [[1, 0], [0, 0]], constant_values=START)
        flat = tf.reshape(by_step, [-1])
        places = tf.cast(tf.where(flat != PAD)[:, 0], tf.int32)
        return cls(previous, places, places % tf.shape(words)[0], tf.gather(flat, places))

    def real(self, by_step: tf.Tensor) -> tf.Tensor:
        """Maps [T, B, H] to [N, H], so that no later work is spent on padding."""
        return tf.gather(tf.reshape(by_step, [-1, by_step.shape[-1]]), self.places)

    def by_step(self, flat: tf.Tensor) -> tf.Tensor:
        """Maps [T x B, H] to [T, B, H]."""
        return tf.reshape(flat, [*tf.unstack(tf.shape(self.previous)), flat.shape[-1]])

    def total_loss(self, logits: tf.Tensor, weights: tf.Tensor | None = None) -> tf.Tensor:
        """The real words' negative log-likelihood, from [N, V] logits and any [B] weights."""
        losses = cross_entropy(self.targets, logits)
        if weights is not None:
            losses *= tf.gather(weights, self.sentences)
        return tf.reduce_sum(losses)


class DecodingNetwork(Layer, abc.ABC):
    """Predicts a caption's next word from a photo's features, a style and the words so far."""

    @abc.abstractmethod
    def start(self, features: tf.Tensor, styles: tf.Tensor) -> Any:
        """Returns the state before the first word: a nest of tensors, one row a sentence."""

    @abc.abstractmethod
    def step(self, words: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        """Reads one word for each sentence, [B], and returns the next word's [B, V] logits."""

    def style_salience(self) -> tf.Tensor | None:
        """Returns [S, V], above 0 for the words that are a style's own, if the model knows them."""
        return None


class CaptionNetwork(DecodingNetwork):
    """A network that can also be trained."""

    @abc.abstractmethod
    def adapt(self, features: np.ndarray, word_counts: np.ndarray) -> None:
        """Starts from some training photos, [N, F], and the factual captions' word counts, [V]."""

    @abc.abstractmethod
    def teacher_force(self, batch: Batch, noise: Noise) -> Prediction:
        """Predicts every real word of the batch, in the order of `TeacherForcing.targets`."""


def embedding_table(owner: Layer, name: str, rows: int, width: int) -> keras.Variable:
    return owner.weight(
        name, (rows, width), keras.initializers.RandomUniform(-_EMBEDDING_RANGE, _EMBEDDING_RANGE)
    )


class InjectState(NamedTuple):
    lstm: LSTMState
    styles: tf.Tensor


class InjectDecoder(CaptionNetwork):
    """Reads the photo as if it were a first word. For text with no photo, noise takes its place."""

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
