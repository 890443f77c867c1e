"""Beam search and sampling in a `Tree`, for many captions at once, under rules about their text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from mscap_tf.vlm.base import Base
from mscap_tf.vlm.hashing import PRIME, mixed
from mscap_tf.vlm.tree import Node, Tree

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


class Searcher:
    def __init__(self, base: Base, end: int) -> None:
        self._base, self._end = base, end

    def text(self, tokens: Sequence[int]) -> str:
        return self._base.decode(tokens).strip()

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
            if not (beam.tokens if is_end else self._base.decode([token])):
                continue  # an empty caption, or a special token
            if allowed(self._base.decode([*beam.tokens, token]).lstrip(" "), is_end):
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
