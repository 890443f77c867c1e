"""Writing many sentences at once, as a tree of tokens over one cache.

A continuation only names the slots that it may see. So a prefix is read once for all that follow,
and a finished sentence costs nothing more.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mscap_tf.support.hashing import gumbel
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.runtime import MASKED, STYLES_AT_ONCE, Runtime, side_by_side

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

    def __init__(self, backbone: Backbone, runtime: Runtime, s: Mapping[str, np.ndarray]) -> None:
        self._backbone, self._runtime = backbone, runtime
        self._names, self._s = list(s), side_by_side(list(s.values()))
        sizes = backbone.sizes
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
        attention_mask = np.full((ends[-1], room + ends[-1]), MASKED, np.float32)
        positions, slots = list[int](), []
        for (parent, _), length, end in zip(branches, lengths, ends, strict=True):
            start = end - length
            attention_mask[start:end, parent.slots] = 0
            attention_mask[start:end, room + start : room + end] *= 1 - np.tri(length)
            positions += range(len(parent.slots), len(parent.slots) + length)
            slots.append((*parent.slots, *range(self._used + start, self._used + end)))
        parts = [part for _, own in branches for part in own]
        inputs = {
            "tokens": np.concatenate([self._embedded(tokens) for tokens, _ in parts]),
            "angles": self._backbone.sizes.rotary_angles(np.array([positions])),
            "attention_mask": attention_mask[None],
            "mix": np.concatenate([self._mix(name, len(tokens)) for tokens, name in parts]),
            "wanted": (ends - 1).astype(np.int32),
        }
        logits, added = self._runtime.step(inputs, self._s, self._cache, self._changed)
        self._keep(added)
        logits = logits - logits.max(axis=1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
        return list(map(Node, slots, logits))

    def mean_values(self, node: Node, count: int) -> np.ndarray:
        """Of its last few tokens: [layers, key_value_heads, head_width]."""
        return self._cache[1::2, :, list(node.slots[-count:])].mean(2)

    def _embedded(self, tokens: Sequence[int] | np.ndarray) -> np.ndarray:
        return tokens if isinstance(tokens, np.ndarray) else self._backbone.embed(tokens)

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


MAX_TOKENS = 64
TOKENS_CONSIDERED = 48
UNLIKELY = math.log(0.1)
"""A token is not drawn if it is this much less likely than the best one."""


class Draft(NamedTuple):
    """One sentence to write.

    Attributes:
        node: What it follows.
        s: Whose S writes it.
        opening: Its first tokens, which are given.
        temperature: Above 0, the other tokens are drawn. At 0, each is the likeliest.
        seed: Decides what is drawn.
        max_tokens: Where it is cut off.
    """

    node: Node
    s: str | None
    opening: Sequence[int] = ()
    temperature: float = 0.0
    seed: int = 0
    max_tokens: int = MAX_TOKENS


class Sentence(NamedTuple):
    """For each token, `scores` has its log-probability, and `stops` that of a full stop instead."""

    tokens: list[int]
    scores: list[float]
    stops: list[float]


def write_rows(tree: Tree, rows: Sequence[Draft], end: int, full_stop: int) -> list[Sentence]:
    """All rows take each step together, since a few cost little more than one.

    A sentence's last token is `end`, unless it was cut off.
    """
    sentences = [Sentence([], [], []) for _ in rows]
    nodes = {number: row.node for number, row in enumerate(rows)}
    while nodes:
        branches: dict[int, tuple[Node, list[Part]]] = {}
        for number, node in nodes.items():
            row, (tokens, scores, stops) = rows[number], sentences[number]
            if len(tokens) < len(row.opening):
                token = row.opening[len(tokens)]
            else:
                token = drawn_tokens(node, row.temperature, row.seed, len(tokens))[0]
            tokens.append(token)
            scores.append(float(node.log_probabilities[token]))
            stops.append(float(node.log_probabilities[full_stop]))
            if token != end and len(tokens) < row.max_tokens:
                branches[number] = node, [([token], row.s)]
        read = tree.read_all(list(branches.values())) if branches else []
        nodes = dict(zip(branches, read, strict=True))
    return sentences


def log_odds(node: Node, yes: Sequence[int], no: Sequence[int]) -> float:
    """Of one of these tokens coming next, against one of those."""
    first, second = (np.logaddexp.reduce(node.log_probabilities[list(e)]) for e in (yes, no))
    return float(first - second)


def drawn_tokens(node: Node, temperature: float, seed: int, place: int = 0) -> list[int]:
    """The likely next tokens in a drawn order, and then the less likely ones, best first."""
    tokens = np.argpartition(-node.log_probabilities, TOKENS_CONSIDERED)[:TOKENS_CONSIDERED]
    scores = np.float64(node.log_probabilities[tokens])
    noise = temperature * gumbel(seed, place, tokens)
    merit = scores + np.where(scores >= scores.max() + UNLIKELY, noise, MASKED)
    return tokens[np.argsort(-merit)].tolist()
