"""Photos as people have them, to upright RGB arrays."""

import io
import logging
import os
import warnings
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from mscap_tf.errors import InputError

Source = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

MAX_PIXELS = 128_000_000
MAX_PHOTO_BYTES = 2**30
LARGE_SIDE = 2048
"""A longer side is averaged down by a whole factor first, which bounds the resize's memory."""

# Naming them keeps out Pillow's other readers, some of which start programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener()
# Pillow remarks on sizes and odd metadata without naming the file. Real faults are raised here.
warnings.filterwarnings("ignore", module=r"PIL\.")
logging.getLogger("PIL").addHandler(logging.NullHandler())


class NotAPhoto(InputError):
    """The content is in none of the photo formats. It may be a clip."""


def source_name(source: Source) -> str:
    """What to call a source in a message."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return f"the given {'image' if isinstance(source, Image.Image) else type(source).__name__}"


def read_photo(source: Source) -> np.ndarray:
    """Returns uint8 [H, W, 3], with anything transparent laid over white."""
    name = source_name(source)
    try:
        if isinstance(source, np.ndarray):
            return _pixels(_from_array(source))
        if isinstance(source, Image.Image):
            return _pixels(source)
        if not isinstance(source, bytes | str | os.PathLike):
            raise InputError("is not a path, bytes, a PIL image or an array")
        size = len(source) if isinstance(source, bytes) else Path(source).stat().st_size
        if not size:
            raise InputError("is empty")
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        with Image.open(file, formats=_FORMATS) as image:
            if size > MAX_PHOTO_BYTES:
                raise InputError(f"is larger than the limit of {MAX_PHOTO_BYTES:,} bytes")
            return _pixels(image)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except UnidentifiedImageError as error:
        raise NotAPhoto(f"{name}: is not a photo or clip in a known format") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{name}: has more than the limit of {MAX_PIXELS:,} pixels") from error
    except Exception as error:  # Each decoder has its own ways to fail.
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"{name}: cannot be read: {' '.join(cause.split())}") from error


def _pixels(image: Image.Image) -> np.ndarray:
    if image.width * image.height > MAX_PIXELS:
        raise InputError(f"has more than the limit of {MAX_PIXELS:,} pixels")
    image.load()  # A TIFF is turned as it loads, and loses its tag.
    turn = _TO_UPRIGHT.get(_orientation(image))
    image = _to_rgb(image)
    if turn is not None:
        image = image.transpose(turn)
    if max(image.size) > LARGE_SIDE:
        image = image.reduce((-(-image.width // LARGE_SIDE), -(-image.height // LARGE_SIDE)))
    return np.asarray(image)


def _orientation(image: Image.Image) -> int:
    """`ImageOps.exif_transpose` refuses a good photo for any other tag that is malformed."""
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Broken metadata need not cost a good photo.
        return 1


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":  # Pillow would clip these, not scale them.
        image = _from_array(np.asarray(image, np.float32 if image.mode == "F" else np.uint16))
    if image.has_transparency_data:
        layer, image = image.convert("RGBA"), Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(array: np.ndarray) -> Image.Image:
    """Takes [H, W] or [H, W, 1 to 4], in 0..255, in 0..1 if floats, or in uint16."""
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels > 4 or not array.size or array.dtype.kind not in "buif":
        raise InputError(
            f"is {array.dtype}{list(array.shape)}, not numbers of shape [height, width, 3]"
        )
    if array.dtype == np.uint16:
        array = array >> 8
    elif array.dtype.kind in "bf" and array.max() <= 1:
        array = array * 255
    if not 0 <= array.min() <= array.max() <= 255:
        raise InputError("has values outside 0 to 255")
    pixels = (array.round() if array.dtype.kind == "f" else array).astype(np.uint8)
    return Image.fromarray(pixels.reshape(array.shape[:2]) if channels == 1 else pixels)
