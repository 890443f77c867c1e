"""The photos on which the describer is tuned, as the decoder's tokens."""

import functools
import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from PIL import ImageColor

from mscap_tf.media.photos import read_photo
from mscap_tf.support.arrays import read_arrays, write_arrays
from mscap_tf.support.files import cache_dir
from mscap_tf.support.progress import progress_bar
from mscap_tf.vlm.base import Base
from mscap_tf.vlm.litert import Vision
from mscap_tf.vlm.pixels import prepare

_BLANK_COLOURS = "black white black white black gray gray blue red green black white".split()


class CachedVision:
    """The int8 tower, as in use, for photos that are seen again and again."""

    def __init__(self, base: Base) -> None:
        self._folder = cache_dir() / "photo_tokens" / base.fingerprint
        self._vision = functools.cache(lambda: Vision(base))

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        path = self._folder / f"{hashlib.sha256(pixels.tobytes()).hexdigest()[:32]}.npz"
        if not path.exists():
            write_arrays(path, {"tokens": self._vision()(pixels)})
        return read_arrays(path)["tokens"]


def described_photos(
    base: Base, folder: Path, descriptions: Mapping[str, str]
) -> list[tuple[np.ndarray, str]]:
    """Returns each photo's tokens, with its description."""
    vision, count = CachedVision(base), len(descriptions) + len(_BLANK_COLOURS)
    pictures = _pictures(folder, descriptions, base.sizes.image_size)
    return [
        (vision(pixels), description)
        for pixels, description in progress_bar("Encoding photos", count, iterable=pictures)
    ]


def _pictures(
    folder: Path, descriptions: Mapping[str, str], side: int
) -> Iterator[tuple[np.ndarray, str]]:
    for name, description in descriptions.items():
        yield prepare([read_photo(folder / name)], side), description
    # Untuned, the model sees a night sky or a wall in a picture of nothing.
    random = np.random.default_rng(0)
    for number, colour in enumerate(_BLANK_COLOURS):
        grain = random.normal(0, number // 2 % 3 * 2, (side, side, 1))
        pixels = np.clip(ImageColor.getrgb(colour) + grain, 0, 255).astype(np.uint8)
        yield pixels, f"A plain {colour} image."
