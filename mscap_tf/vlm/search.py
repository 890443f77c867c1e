"""Beam search and sampling for many captions at once, as a tree of tokens over one cache.

A continuation only names the slots that it may see. So a prefix is read once for all that follow,
beams never copy the cache, and a finished caption costs nothing more.
"""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mscap_tf.support.hashing import PRIME, mixed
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
MIN_SHARE = 0.1
"""A token is not drawn if it is less than this share as likely as the best allowed one."""

TOKENS_CONSIDERED = 48

Allowed = Callable[[str, bool], bool]
"""Whether a caption may start with this text, or, if the second argument is true, be just that."""


@dataclass(frozen=True)
class Hypothesis:
    """Tokens, each with its log-probability and the node at which it was chosen."""

    tokens: tuple[int, ...] = ()
    scores: tuple[float, ...] = ()
    nodes: tuple[Node, ...] = ()

    def then(self, token: int, node: Node) -> "Hypothesis":
        score = float(node.log_probabilities[token])
        return Hypothesis((*self.tokens, token), (*self.scores, score), (*self.nodes, node))


@dataclass
class Search:
    """The writing of one caption.

    Attributes:
        s: Whose S writes it.
        allowed: Its rules.
        beams: Unfinished captions, whose last tokens have not been read yet.
        beam_size: How many are kept.
        temperature: Above 0, tokens are drawn.
        seed: Decides what is drawn.
        only_likeliest: Whether to stop once no beam can pass a finished caption.
        finished: The results.
    """

    s: str | None
    allowed: Allowed
    beams: list[Hypothesis]
    beam_size: int = 1
    temperature: float = 0.0
    seed: int = 0
    only_likeliest: bool = False
    finished: list[Hypothesis] = field(default_factory=list)

    def best(self, length_penalty: float = 0.0) -> Hypothesis:
        """If none finished, the best that was cut off."""
        found = self.finished or self.beams or [Hypothesis(scores=(0.0,))]
        return max(found, key=lambda each: sum(each.scores) / len(each.scores) ** length_penalty)


Job = Generator[tuple[list[int], str] | list[Search], Node | None, list[str]]
"""Asks for a prompt to be read or for searches to be run, again and again, and returns texts."""


class Searcher:
    def __init__(self, backbone: Backbone, end: int) -> None:
        self._backbone, self._end = backbone, end

    def text(self, tokens: Sequence[int]) -> str:
        return self._backbone.decode(tokens).strip()

    def openings(
        self, node: Node, allowed: Allowed, temperature: float = 1.0, seed: int | None = None
    ) -> list[Hypothesis]:
        """Returns first tokens, best first, or with a seed the likely ones in a drawn order."""
        options = list(self._options(Hypothesis(), node, allowed))
        return options if seed is None else _drawn(options, temperature, seed)

    def run(self, tree: Tree, searches: Sequence[Search]) -> None:
        """Fills each search's `finished`, which stays empty if its rules leave it no way to end."""
        for _ in range(MAX_TOKENS):
            if not (going := [each for each in searches if each.beams]):
                return
            branches = [(b.nodes[-1], [(b.tokens[-1:], e.s)]) for e in going for b in e.beams]
            nodes = iter(tree.read_all(branches))
            for search in going:
                self._advance(search, [next(nodes) for _ in search.beams])

    def run_jobs(self, tree: Tree, prefix: Node, jobs: list[Job]) -> list[list[str]]:
        """All jobs take each step together, since many rows cost little more than one."""
        results: list[list[str]] = [[] for _ in jobs]
        replies: dict[int, Node | None] = dict.fromkeys(range(len(jobs)))
        while replies:
            asks = {}
            for number, reply in replies.items():
                try:
                    asks[number] = jobs[number].send(reply)
                except StopIteration as stop:
                    results[number] = stop.value
            prompts = {number: ask for number, ask in asks.items() if isinstance(ask, tuple)}
            nodes = tree.read_all([(prefix, [ask]) for ask in prompts.values()]) if prompts else []
            searches = [each for ask in asks.values() if isinstance(ask, list) for each in ask]
            self.run(tree, searches)
            replies = dict.fromkeys(asks) | dict(zip(prompts, nodes, strict=True))
        return results

    def _advance(self, search: Search, nodes: Sequence[Node]) -> None:
        options = []
        wanted = TOKENS_CONSIDERED if search.temperature else search.beam_size
        for beam, node in zip(search.beams, nodes, strict=True):
            own = self._options(beam, node, search.allowed)
            options += [each for _, each in zip(range(wanted), own, strict=False)]
        options.sort(key=lambda each: -sum(each.scores))
        if search.temperature:
            options = _drawn(options, search.temperature, search.seed)
        kept = options[: search.beam_size - len(search.finished)]
        search.finished += [each for each in kept if each.tokens[-1] == self._end]
        search.beams = [each for each in kept if each.tokens[-1] != self._end]
        to_pass = max((sum(each.scores) for each in search.finished), default=-np.inf)
        if search.only_likeliest and all(sum(each.scores) < to_pass for each in search.beams):
            search.beams = []

    def _options(self, beam: Hypothesis, node: Node, allowed: Allowed) -> Iterator[Hypothesis]:
        """Yields the allowed continuations, best first."""
        scores = node.log_probabilities
        count = min(TOKENS_CONSIDERED, len(scores) - 1)
        best = np.argpartition(-scores, count)[:count]
        for token in best[np.argsort(-scores[best])].tolist():
            is_end = token == self._end
            if not (beam.tokens if is_end else self._backbone.decode([token])):
                continue  # an empty caption, or a special token
            if allowed(self._backbone.decode([*beam.tokens, token]).lstrip(" "), is_end):
                yield beam.then(token, node)


def _drawn(options: list[Hypothesis], temperature: float, seed: int) -> list[Hypothesis]:
    """Draws without replacement from the likely ones of `options`, which are best first."""
    if not options:
        return []
    scores = np.array([each.scores[-1] for each in options])
    noise = np.array([_gumbel(mixed(seed, *each.tokens)) for each in options])
    order = np.argsort(-(scores / temperature + noise))
    is_likely = scores[order] >= scores[0] + np.log(MIN_SHARE)
    unlikely = [each for each in options if each.scores[-1] < scores[0] + np.log(MIN_SHARE)]
    return [options[number] for number in order[is_likely]] + unlikely


def _gumbel(state: int) -> float:
    return -np.log(-np.log((state + 0.5) / PRIME))
