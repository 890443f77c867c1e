"""Maximum likelihood: MSCap's Eq. 4, and every step of StyleNet and the baselines."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from mscap_tf.layers.noise import Noise
from mscap_tf.models.base import CaptionModel, TeacherForcing
from mscap_tf.pipelines.examples import Batch
from mscap_tf.pipelines.streams import Stream
from mscap_tf.training.optimizer import Adam
from mscap_tf.training.task import Metrics


def per_word(total: tf.Tensor, batch: Batch, stream: Stream) -> tf.Tensor:
    """Divides by the number of words in a typical batch.

    Dividing by this batch's own would, under length buckets, favour the words of short sentences.
    """
    return total / (tf.cast(tf.size(batch.styles), tf.float32) * stream.mean_length)


def likelihood_loss(
    model: CaptionModel,
    batch: Batch,
    stream: Stream,
    noise: Noise,
    weights: tf.Tensor | None = None,
) -> tf.Tensor:
    logits = model.teacher_force(batch, noise).logits
    return per_word(TeacherForcing.of(batch.words).total_loss(logits, weights), batch, stream)


class LikelihoodTask:
    """Trains the weights that its optimizer holds, and no others."""

    def __init__(self, name: str, model: CaptionModel, stream: Stream, optimizer: Adam) -> None:
        self.name = name
        self.streams: Mapping[str, Stream] = {"sentences": stream}
        self.state: Mapping[str, Any] = optimizer.state
        self._model, self._optimizer = model, optimizer

    def step(self, batches: Mapping[str, Batch], noise: Noise, progress: tf.Tensor) -> Metrics:
        with tf.GradientTape() as tape:
            loss = likelihood_loss(
                self._model, batches["sentences"], self.streams["sentences"], noise
            )
        norm = self._optimizer.apply(tape.gradient(loss, self._optimizer.variables), progress)
        return {"likelihood_loss": loss, "gradient_norm": norm}
