"""Maximum likelihood: MSCap's Eq. 4, and every step of StyleNet and the baselines."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from mscap_tf.data.records import FACTUAL_NUMBER
from mscap_tf.layers.noise import Noise
from mscap_tf.papers.batches import Batch, Examples, Stream, dataset
from mscap_tf.papers.config import MethodConfig
from mscap_tf.papers.network import CaptionNetwork, TeacherForcing
from mscap_tf.training.checkpoints import named_variables
from mscap_tf.training.loop import Metrics, Task
from mscap_tf.training.optimizer import Adam


def per_word(total: tf.Tensor, batch: Batch, stream: Stream) -> tf.Tensor:
    """Divides by the number of words in a typical batch.

    Dividing by this batch's own would, under length buckets, favour the words of short sentences.
    """
    return total / (tf.cast(tf.size(batch.styles), tf.float32) * stream.mean_length)


def likelihood_loss(
    model: CaptionNetwork,
    batch: Batch,
    stream: Stream,
    noise: Noise,
    weights: tf.Tensor | None = None,
) -> tf.Tensor:
    logits = model.teacher_force(batch, noise).logits
    return per_word(TeacherForcing.of(batch.words).total_loss(logits, weights), batch, stream)


class LikelihoodTask:
    """Trains the weights that its optimizer holds, and no others."""

    def __init__(self, name: str, model: CaptionNetwork, stream: Stream, optimizer: Adam) -> None:
        self.name, self.batch_size = name, stream.batch_size
        self.streams: Mapping[str, Stream] = {"sentences": stream}
        self.state: Mapping[str, Any] = optimizer.state
        self._model, self._optimizer = model, optimizer

    def dataset(self, numbers: range, context: tf.distribute.InputContext) -> tf.data.Dataset:
        return dataset(self.streams, numbers, context)

    def step(self, batches: Mapping[str, Batch], noise: Noise, progress: tf.Tensor) -> Metrics:
        with tf.GradientTape() as tape:
            loss = likelihood_loss(
                self._model, batches["sentences"], self.streams["sentences"], noise
            )
        norm = self._optimizer.apply(tape.gradient(loss, self._optimizer.variables), progress)
        return {"likelihood_loss": loss, "gradient_norm": norm}


def style_task(
    name: str,
    network: CaptionNetwork,
    examples: Examples,
    config: MethodConfig,
    style: int,
    weights: Mapping[str, Any] | None = None,
    rate_shares: Mapping[str, float] | None = None,
    masks: Mapping[str, np.ndarray] | None = None,
) -> LikelihoodTask:
    """Likelihood training on one style, of `weights` or else of the whole network."""
    size, rate = config.batch_size, config.learning_rate
    if style != FACTUAL_NUMBER:
        size, rate = config.text_batch_size, config.text_learning_rate
    stream = Stream(examples, [(examples.of_style(style), 1)], size, (config.seed, name))
    optimizer = Adam(
        weights or named_variables(network),
        rate,
        config.clip_norm,
        config.final_rate_share,
        masks=masks,
        rate_shares={"photo/project/kernel": config.photo_rate_share, **(rate_shares or {})},
    )
    return LikelihoodTask(name, network, stream, optimizer)


def turn(task: LikelihoodTask, epochs: float) -> tuple[Task, int]:
    """The task, with the steps of that many passes over its sentences."""
    return task, math.ceil(epochs * task.streams["sentences"].sentences / task.batch_size)


def alternate(tasks: Sequence[LikelihoodTask], epochs: float) -> list[tuple[Task, int]]:
    """An epoch of each task in turn, `epochs` times."""
    return [
        turn(task, min(1, epochs - done)) for done in range(math.ceil(epochs)) for task in tasks
    ]
