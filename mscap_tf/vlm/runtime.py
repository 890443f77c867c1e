"""What runs the towers: LiteRT in int8, or Keras in float. Needs no TensorFlow."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

STYLES_AT_ONCE = 8
"""How many different S one step of the decoder can use."""

UNSEEN = -1e4
"""Added to an attention score, this leaves it no weight."""


class Runtime(Protocol):
    """One thread at a time may use it."""

    def see(self, pixels: np.ndarray) -> np.ndarray:
        """Maps a photo, [S, S, 3] in 0..255, to its tokens, [photo_tokens, width]."""

    def step(
        self, inputs: Mapping[str, np.ndarray], s: np.ndarray, cache: np.ndarray, changed: slice
    ) -> tuple[np.ndarray, np.ndarray]:
        """Runs `network.step`.

        Args:
            inputs: All its inputs but the next two.
            s: From `side_by_side`.
            cache: [2 x layers, key_value_heads, C, head_width].
            changed: The only slots of the cache that may differ from the last call's.
        """


def side_by_side(s: Sequence[np.ndarray]) -> np.ndarray:
    """Maps up to `STYLES_AT_ONCE` of [matrices, rank, rank] to [matrices, rank, styles x rank]."""
    unused = [np.zeros_like(s[0])] * (STYLES_AT_ONCE - len(s))
    return np.concatenate([*s, *unused], axis=2).astype(np.float32)
