"""From a photo or clip to the one picture that the model looks at."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

SEED_SQUARES = 5


def prepare(frames: Iterable[np.ndarray], side: int) -> np.ndarray:
    """Returns uint8 [side, side, 3], squashed as in the model's own training.

    Of a clip it is the most typical frame, so neither a fade nor a title card.
    """
    resized = [
        Image.fromarray(each).resize((side, side), Image.Resampling.LANCZOS) for each in frames
    ]
    small = np.array([np.asarray(each.reduce(8)) for each in resized], np.float32)
    distances = np.abs(small - np.median(small, axis=0)).mean(axis=(1, 2, 3))
    return np.asarray(resized[distances.argmin()])


def photo_seed(pixels: np.ndarray) -> int:
    """Which of a grid's squares are the brighter: a number that resaving a photo seldom changes."""
    count, side = SEED_SQUARES, len(pixels) // SEED_SQUARES
    grid = pixels[: count * side, : count * side].reshape(count, side, count, -1)
    squares = grid.mean(axis=(1, 3)).ravel()
    return int((squares > squares.mean()) @ 2 ** np.arange(count**2))
