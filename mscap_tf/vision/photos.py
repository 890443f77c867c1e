"""Photos as people have them to upright RGB arrays."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mscap_tf.support.errors import InputError


def read_photo(source: str | Path | bytes | Image.Image | np.ndarray) -> np.ndarray:
    """Returns uint8 [H, W, 3]."""
    try:
        if isinstance(source, np.ndarray):
            source = Image.fromarray(source)
        if not isinstance(source, Image.Image):
            source = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source)
        return np.asarray(ImageOps.exif_transpose(source).convert("RGB"))
    except OSError as error:
        raise InputError(f"{source!r:.200}: cannot be read as a photo") from error
