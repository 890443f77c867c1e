"""Examples packed into rows of one length, with a mask that keeps them apart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mscap_tf.vlm.base import Base
from mscap_tf.vlm.runtime import UNSEEN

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
    unseen: np.ndarray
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


def to_batch(rows: Sequence[Row], length: int, base: Base, s_names: Sequence[str]) -> Batch:
    shape = len(rows), length
    tokens = np.zeros((*shape, base.sizes.width), np.float32)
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
                tokens[number, own] = _embedded(span, base)
                positions[number, own] = shared + np.arange(span.length)
                seen[number, own, first : first + shared] = True
                seen[number, own, own] = np.tri(span.length, dtype=bool)
                if span.s:
                    mix[number, own, s_names.index(span.s)] = 1
                targets[number, end - len(span.answer) : end] = span.answer
                weights[number, end - len(span.answer) : end] = span.weight
                shared += span.length if index < len(prefix) else 0
    return Batch(
        tokens.reshape(-1, base.sizes.width),
        base.sizes.rotary_angles(positions),
        np.where(seen, 0, UNSEEN).astype(np.float32),
        mix.reshape(-1, len(s_names)),
        targets.ravel(),
        weights.ravel(),
    )


def _embedded(span: Span, base: Base) -> np.ndarray:
    prompt = span.prompt if isinstance(span.prompt, np.ndarray) else base.embed(span.prompt)
    return np.concatenate([prompt, base.embed(span.answer[:-1])])
