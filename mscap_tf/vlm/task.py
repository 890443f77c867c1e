"""The adapter's training step: cross-entropy on the answers in packed rows."""

from collections.abc import Iterator, Mapping, Sequence

import keras
import numpy as np
import tensorflow as tf

from mscap_tf.layers.noise import Noise
from mscap_tf.training.loop import Metrics
from mscap_tf.training.optimizer import Adam
from mscap_tf.vlm.base import Base
from mscap_tf.vlm.decoder import Decoder, Styling
from mscap_tf.vlm.packing import Batch, Row, to_batch


class AdapterTask:
    """Goes through `rows` in order, `batch_size` at a time.

    `s` has each style's S, [matrices, rank, rank]. Only what `optimizer` holds is changed.
    """

    name = "adapter"

    def __init__(
        self,
        base: Base,
        decoder: Decoder,
        s: Mapping[str, keras.Variable],
        optimizer: Adam,
        rows: Sequence[Row],
        shape: tuple[int, int],
    ) -> None:
        self._base, self._decoder, self._s, self._optimizer = base, decoder, s, optimizer
        self._rows, (self.batch_size, self._length) = rows, shape
        self.state: Mapping[str, keras.Variable] = optimizer.state
        self._summed_loss = tf.function(self._loss, autograph=False)

    def dataset(self, numbers: range, context: tf.distribute.InputContext) -> tf.data.Dataset:
        size = context.get_per_replica_batch_size(self.batch_size)
        own = self.batch_size // context.num_input_pipelines

        def batches() -> Iterator[Batch]:
            for number in numbers:
                start = number * self.batch_size + context.input_pipeline_id * own
                for first in range(start, start + own, size):
                    yield self._batch(self._rows[first : first + size])

        specs = Batch(*(tf.TensorSpec(each.shape, each.dtype) for each in next(batches())))
        return tf.data.Dataset.from_generator(batches, output_signature=specs).prefetch(1)

    def step(self, batches: Batch, noise: Noise, progress: tf.Tensor) -> Metrics:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(self._optimizer.variables)
            loss = self._loss(batches) / tf.reduce_sum(batches.weights)
        gradients = tape.gradient(loss, self._optimizer.variables)
        return {"loss": loss, "gradient_norm": self._optimizer.apply(gradients, progress)}

    def mean_loss(self, rows: Sequence[Row]) -> float:
        total = weight = 0.0
        for batch in (self._batch([row]) for row in rows):
            total += float(self._summed_loss(batch))
            weight += float(np.sum(batch.weights))
        return total / weight

    def _batch(self, rows: Sequence[Row]) -> Batch:
        return to_batch(rows, self._length, self._base, list(self._s))

    def _loss(self, batch: Batch) -> tf.Tensor:
        s = tf.unstack(tf.concat([each.value for each in self._s.values()], axis=2))
        styling = Styling(s, batch.mix)
        hidden, _ = self._decoder.call(batch.tokens, batch.angles, batch.unseen, styling)
        answers = tf.where(batch.weights > 0)[:, 0]  # The head is a seventh of a token's cost.
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(
            tf.gather(batch.targets, answers), self._decoder.logits(tf.gather(hidden, answers))
        )
        return tf.reduce_sum(losses * tf.gather(batch.weights, answers))
