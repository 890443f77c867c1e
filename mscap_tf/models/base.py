"""What every captioning model offers, so that decoding and training are written once."""

import abc
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from mscap_tf.data.vocabulary import PAD, START
from mscap_tf.layers.cross_entropy import cross_entropy
from mscap_tf.layers.linear import Layer
from mscap_tf.layers.noise import Noise
from mscap_tf.pipelines.examples import Batch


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


class CaptionModel(Layer, abc.ABC):
    """Predicts a caption's next word from a photo's features, a style and the words so far."""

    @abc.abstractmethod
    def adapt(self, features: np.ndarray, word_counts: np.ndarray) -> None:
        """Starts from some training photos, [N, F], and the factual captions' word counts, [V]."""

    @abc.abstractmethod
    def teacher_force(self, batch: Batch, noise: Noise) -> Prediction:
        """Predicts every real word of the batch, in the order of `TeacherForcing.targets`."""

    @abc.abstractmethod
    def start(self, features: tf.Tensor, styles: tf.Tensor) -> Any:
        """Returns the state before the first word: a nest of tensors, one row a sentence."""

    @abc.abstractmethod
    def step(self, words: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        """Reads one word for each sentence, [B], and returns the next word's [B, V] logits."""

    def style_marks(self) -> tf.Tensor | None:
        """Returns [S, V], above 0 for the words that are a style's own, if the model knows them."""
        return None


class SoftText(NamedTuple):
    """Sentences as the critic, classifier and translator read them, real and generated alike.

    Attributes:
        words: [B, T, E] embeddings, the end token's included.
        present: [B, T], the probability that the sentence has not ended before this word.
    """

    words: tf.Tensor
    present: tf.Tensor

    def padded(self, steps: tf.Tensor) -> "SoftText":
        extra = steps - tf.shape(self.present)[1]
        words = tf.pad(self.words, [[0, 0], [0, extra], [0, 0]])
        return SoftText(words, tf.pad(self.present, [[0, 0], [0, extra]]))
