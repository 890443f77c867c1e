"""Decoding as a tree of tokens over one cache.

A continuation only names the slots that it may see. So a prefix is read once for all that follow,
beams never copy the cache, and a finished caption costs nothing more.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mscap_tf.vlm.base import Base
from mscap_tf.vlm.runtime import STYLES_AT_ONCE, UNSEEN, Runtime, side_by_side

# Shapes change only in these steps, as each change costs the runtime a new plan.
_SLOTS_STEP = 64
_MAX_TOKENS_PER_STEP = 256


class Node(NamedTuple):
    """A sequence that has been read: its slots in the cache, and what may come next."""

    slots: tuple[int, ...] = ()
    log_probabilities: np.ndarray = np.empty(0)


ROOT = Node()

Part = tuple[Sequence[int] | np.ndarray, str | None]
"""Token ids or embedded tokens, and whose S reads them."""


class Tree:
    """`s` has each S that may be asked for, by name."""

    def __init__(self, base: Base, runtime: Runtime, s: Mapping[str, np.ndarray]) -> None:
        self._base, self._runtime = base, runtime
        self._names, self._s = list(s), side_by_side(list(s.values()))
        sizes = base.sizes
        shape = 2 * sizes.layers, sizes.key_value_heads, _SLOTS_STEP, sizes.head_width
        self._cache = np.zeros(shape, np.float32)
        self._used, self._changed = 0, slice(None)

    def read(self, parent: Node, *parts: Part) -> Node:
        return self.read_all([(parent, parts)])[0]

    def read_all(self, branches: Sequence[tuple[Node, Sequence[Part]]]) -> list[Node]:
        """Continues each parent with its parts, all in one step of the decoder."""
        lengths = [sum(len(tokens) for tokens, _ in parts) for _, parts in branches]
        if sum(lengths) > _MAX_TOKENS_PER_STEP and (half := len(branches) // 2):
            return self.read_all(branches[:half]) + self.read_all(branches[half:])
        ends, room = np.cumsum(lengths), self._cache.shape[2]
        unseen = np.full((ends[-1], room + ends[-1]), UNSEEN, np.float32)
        positions, slots = list[int](), []
        for (parent, _), length, end in zip(branches, lengths, ends, strict=True):
            start = end - length
            unseen[start:end, parent.slots] = 0
            unseen[start:end, room + start : room + end] *= 1 - np.tri(length)
            positions += range(len(parent.slots), len(parent.slots) + length)
            slots.append((*parent.slots, *range(self._used + start, self._used + end)))
        parts = [part for _, own in branches for part in own]
        inputs = {
            "tokens": np.concatenate([self._embedded(tokens) for tokens, _ in parts]),
            "angles": self._base.sizes.rotary_angles(np.array([positions])),
            "unseen": unseen[None],
            "mix": np.concatenate([self._mix(name, len(tokens)) for tokens, name in parts]),
            "wanted": (ends - 1).astype(np.int32),
        }
        logits, added = self._runtime.step(inputs, self._s, self._cache, self._changed)
        self._keep(added)
        logits = logits - logits.max(axis=1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
        return list(map(Node, slots, logits))

    def _embedded(self, tokens: Sequence[int] | np.ndarray) -> np.ndarray:
        return tokens if isinstance(tokens, np.ndarray) else self._base.embed(tokens)

    def _mix(self, name: str | None, count: int) -> np.ndarray:
        mix = np.zeros((count, STYLES_AT_ONCE), np.float32)
        if name:
            mix[:, self._names.index(name)] = 1
        return mix

    def _keep(self, added: np.ndarray) -> None:
        self._changed = slice(self._used, self._used + added.shape[2])
        self._used = self._changed.stop
        if (lacking := self._used - self._cache.shape[2]) > 0:
            more = lacking + -lacking % _SLOTS_STEP
            self._cache = np.pad(self._cache, [(0, 0), (0, 0), (0, more), (0, 0)])
        self._cache[:, :, self._changed] = added
