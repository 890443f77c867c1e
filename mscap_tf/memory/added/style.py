"""What every added style offers: for each line of the memory, some wordings."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from mscap_tf.memory.critic import Array, Ops
from mscap_tf.memory.matching import Matcher
from mscap_tf.memory.scenes import Scenes

PLACE_COST, PLAIN_COST = 60, 150
"""The merit that a wording loses for each line that fits the photo better, and for being plain."""

ANYTHING, LAST_RESORT_COST = "anything", 15_000
"""The scene of the captions for a photo that no other scene fits, and the merit that they lose."""

_OWN_SCENES, _OWN_MARGIN = 3, 1.5
"""A user's scene fits if its logit is within the margin of the nearest built-in scene's."""


class Wording(NamedTuple):
    """A caption, the same with no pet phrase, hashtag or emoji, and how well it suits the style."""

    text: str
    plain: str
    merit: int


class Style(Protocol):
    """Its lines are the memory's, then one for any photo, then one for each scene of its own."""

    @property
    def is_a_lovers(self) -> bool: ...

    @property
    def embeddings(self) -> np.ndarray:
        """Of its own scenes."""

    def wordings(self, scenes: Scenes, line: int) -> list[Wording]: ...


def fitting_lines(
    ops: Ops,
    matcher: Matcher,
    embeddings: Array,
    features: Array,
    recalled: Array,
    is_sad: Array,
    line_count: int,
) -> Array:
    """The style's own scenes that fit, the `recalled` lines, and the one for any photo, or -1."""
    lines = [recalled, ops.where(is_sad, np.array([-1], np.int32), line_count)]
    if count := min(_OWN_SCENES, embeddings.shape[0]):
        logits = ops.sum(embeddings * features, 1) / ops.sum(features**2) ** 0.5
        best = ops.top(logits, count)
        fits = ops.take(logits, best) > ops.max(matcher.nearby(features).logits) - _OWN_MARGIN
        lines.insert(0, ops.where(fits & ~is_sad, line_count + 1 + best, -1))
    return ops.concat(lines, 0)


def best_wordings(
    style: Style, scenes: Scenes, lines: np.ndarray, is_allowed: Callable[[str], bool]
) -> dict[str, str]:
    """Maps each caption, best first, to its plain wording, which stands in if it is not allowed."""
    found = []
    for place, line in enumerate(lines):
        for text, plain, merit in style.wordings(scenes, line):
            if is_allowed(text):
                found.append((PLACE_COST * place - merit, text, plain))
            elif is_allowed(plain):
                found.append((PLACE_COST * place - merit + PLAIN_COST, plain, plain))
    return {text: plain for _, text, plain in sorted(found, key=lambda each: each[0])}
