"""What every word-level network offers, so that decoding and training are written once."""

import abc
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from mscap_tf.layers.cross_entropy import cross_entropy
from mscap_tf.layers.linear import Layer
from mscap_tf.layers.noise import Noise
from mscap_tf.papers.decoding.tokens import PAD, START
from mscap_tf.papers.examples import Batch

_EMBEDDING_RANGE = 0.3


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
