"""The photos on which the describer is tuned, as the decoder's tokens."""

import functools
import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from PIL import ImageColor

from mscap_tf.arrays import read_arrays, write_arrays
from mscap_tf.files import cache_dir
from mscap_tf.media.photos import read_photo
from mscap_tf.progress import progress_bar
from mscap_tf.vlm.base import Base
from mscap_tf.vlm.litert import Vision
from mscap_tf.vlm.pixels import prepare

_BLANK_COLOURS = "black white black white black gray gray blue red green black white".split()


def described_photos(
    base: Base, folder: Path, descriptions: Mapping[str, str]
) -> list[tuple[np.ndarray, str]]:
    """Returns each photo's tokens from the int8 tower, as in use, with its description."""
    vision = functools.cache(lambda: Vision(base))
    side, results = base.sizes.image_size, []
    with progress_bar("Encoding photos", len(descriptions) + len(_BLANK_COLOURS)) as bar:
        for pixels, description in _pictures(folder, descriptions, side):
            name = hashlib.sha256(pixels.tobytes()).hexdigest()[:32]
            path = cache_dir() / "photo_tokens" / base.fingerprint / f"{name}.npz"
            if not path.exists():
                write_arrays(path, {"tokens": vision()(pixels)})
            results.append((read_arrays(path)["tokens"], description))
            bar.update()
    return results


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
