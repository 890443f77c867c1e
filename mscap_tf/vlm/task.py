"""The adapter's training step: cross-entropy on the answers in packed rows.

Examples share rows of one length, and an attention mask keeps them apart.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from mscap_tf.layers.noise import Noise
from mscap_tf.training.loop import Metrics
from mscap_tf.training.optimizer import Adam
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.decoder import Decoder, Styling
from mscap_tf.vlm.runtime import MASKED

_OPEN_ROWS = 12


class Span(NamedTuple):
    """A prompt, and the answer to learn.

    Attributes:
        prompt: Token ids, or a photo's embedded tokens.
        s: Whose S reads them. With none, the pretrained model does.
        answer: Token ids. The last is only predicted, and so takes no place in a row.
        weight: Of each of the answer's tokens in the loss.
    """

    prompt: Sequence[int] | np.ndarray
    s: str | None = None
    answer: Sequence[int] = ()
    weight: float = 1.0

    @property
    def length(self) -> int:
        return len(self.prompt) + len(self.answer[:-1])


class Example(NamedTuple):
    """Each branch sees the prefix and itself only."""

    prefix: list[Span]
    branches: list[Span]

    @property
    def length(self) -> int:
        return sum(span.length for span in (*self.prefix, *self.branches))


class Batch(NamedTuple):
    """The decoder's inputs for B rows of T tokens, and [B x T] targets with their weights."""

    tokens: np.ndarray
    angles: np.ndarray
    attention_mask: np.ndarray
    mix: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


@dataclass
class Row:
    room: int
    examples: list[Example] = field(default_factory=list)


def pack(examples: Iterable[Example], length: int) -> list[Row]:
    """Keeps the order, nearly. An example may be split between rows, each with its prefix."""
    rows: list[Row] = []
    for prefix, branches in examples:
        branches = [each for each in branches if Example(prefix, [each]).length <= length]
        while branches:
            # A split costs a second prefix, which one branch alone is not worth.
            least = min(Example(prefix, branches[:2]).length, length)
            if not (row := next((r for r in rows[-_OPEN_ROWS:] if r.room >= least), None)):
                rows.append(row := Row(length))
            count = len(branches)
            while (part := Example(prefix, branches[:count])).length > row.room:
                count -= 1
            row.examples.append(part)
            row.room -= part.length
            branches = branches[count:]
    return rows


def to_batch(rows: Sequence[Row], length: int, backbone: Backbone, s_names: Sequence[str]) -> Batch:
    shape = len(rows), length
    tokens = np.zeros((*shape, backbone.sizes.width), np.float32)
    mix = np.zeros((*shape, len(s_names)), np.float32)
    positions, targets = np.zeros(shape, np.int32), np.zeros(shape, np.int32)
    weights = np.zeros(shape, np.float32)
    seen = np.tile(np.eye(length, dtype=bool), (len(rows), 1, 1))
    for number, row in enumerate(rows):
        end = 0
        for prefix, branches in row.examples:
            first, shared = end, 0
            for index, span in enumerate([*prefix, *branches]):
                own = slice(end, end := end + span.length)
                tokens[number, own] = _embedded(span, backbone)
                positions[number, own] = shared + np.arange(span.length)
                seen[number, own, first : first + shared] = True
                seen[number, own, own] = np.tri(span.length, dtype=bool)
                if span.s:
                    mix[number, own, s_names.index(span.s)] = 1
                targets[number, end - len(span.answer) : end] = span.answer
                weights[number, end - len(span.answer) : end] = span.weight
                shared += span.length if index < len(prefix) else 0
    return Batch(
        tokens.reshape(-1, backbone.sizes.width),
        backbone.sizes.rotary_angles(positions),
        np.where(seen, 0, MASKED).astype(np.float32),
        mix.reshape(-1, len(s_names)),
        targets.ravel(),
        weights.ravel(),
    )


def _embedded(span: Span, backbone: Backbone) -> np.ndarray:
    prompt = span.prompt if isinstance(span.prompt, np.ndarray) else backbone.embed(span.prompt)
    return np.concatenate([prompt, backbone.embed(span.answer[:-1])])


class AdapterTask:
    """Goes through `rows` in order, `batch_size` at a time.

    `s` has each style's S, [matrices, rank, rank]. Only what `optimizer` holds is changed.
    """

    name = "adapter"

    def __init__(
        self,
        backbone: Backbone,
        decoder: Decoder,
        s: Mapping[str, keras.Variable],
        optimizer: Adam,
        rows: Sequence[Row],
        shape: tuple[int, int],
    ) -> None:
        self._backbone, self._decoder, self._s, self._optimizer = backbone, decoder, s, optimizer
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
        return to_batch(rows, self._length, self._backbone, list(self._s))

    def _loss(self, batch: Batch) -> tf.Tensor:
        s = tf.unstack(tf.concat([each.value for each in self._s.values()], axis=2))
        styling = Styling(s, batch.mix)
        hidden, _ = self._decoder.call(batch.tokens, batch.angles, batch.attention_mask, styling)
        answers = tf.where(batch.weights > 0)[:, 0]  # The head is a seventh of a token's cost.
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(
            tf.gather(batch.targets, answers), self._decoder.logits(tf.gather(hidden, answers))
        )
        return tf.reduce_sum(losses * tf.gather(batch.weights, answers))
