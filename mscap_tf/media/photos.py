"""Photos as people have them, to upright RGB arrays."""

import contextlib
import io
import logging
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, UnidentifiedImageError

from mscap_tf.errors import InputError
from mscap_tf.media.colours import to_srgb
from mscap_tf.media.folders import RAW_SUFFIXES

Source = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

MAX_PIXELS = 128_000_000
MAX_JPEG_PIXELS = 256_000_000
"""A JPEG of more than `MAX_PIXELS` is decoded at a fraction of its size."""
MAX_PHOTO_BYTES = 2**30
MAX_PNG_METADATA_BYTES = 2**27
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
_JPEG_START, _JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# Arbitrary picture data, around each of the restart markers that a decoder may be waiting for.
_JPEG_FILLER = b"".join(bytes([*range(1, 255), 0xFF, 0xD0 + n % 8]) for n in range(9))

pillow_heif.register_heif_opener()
# Editors leave many megabytes of history in a PNG, and Pillow's own limit is one.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY = MAX_PNG_METADATA_BYTES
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
    """Returns uint8 [H, W, 3] in sRGB, with anything transparent laid over white."""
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
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            return _read_file(file, size, Path(name).suffix.lower() in RAW_SUFFIXES)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except UnidentifiedImageError as error:
        raise NotAPhoto(f"{name}: is not a photo or clip in a known format") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{name}: has more than the limit of {MAX_PIXELS:,} pixels") from error
    except Exception as error:  # Each decoder has its own ways to fail.
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"{name}: cannot be read: {' '.join(cause.split())}") from error


@contextlib.contextmanager
def open_photo(path: Path) -> Iterator[Image.Image]:
    """Opens a photo for its metadata. Raises `NotAPhoto`, or what its decoder does."""
    with path.open("rb") as file:
        try:
            image = _open(file, file.peek(4)[:4])
        except UnidentifiedImageError as error:
            raise NotAPhoto(f"{path}: is not a photo in a known format") from error
        with image:
            yield image


def _read_file(file: BinaryIO, size: int, is_raw: bool) -> np.ndarray:
    start = file.read(4)
    file.seek(0)
    try:
        with _open(file, start) as image:
            if size > MAX_PHOTO_BYTES:
                raise InputError(f"is larger than the limit of {MAX_PHOTO_BYTES:,} bytes")
            return _pixels(image)
    except (OSError, SyntaxError, ValueError) as error:
        if start.startswith(_JPEG_START) and size <= MAX_PHOTO_BYTES:
            file.seek(0)
            return _with_end_marker(file.read())
        if is_raw:
            raise InputError("is a camera RAW file: export it as JPEG") from error
        if start in _TIFF_STARTS and isinstance(error, UnidentifiedImageError):
            raise InputError(
                "is a damaged TIFF, or a kind that is not read: save it with 8 or 16 bits a channel"
            ) from error
        if "MAX_TEXT" in str(error):
            raise InputError(
                f"has more than the limit of {MAX_PNG_METADATA_BYTES:,} bytes of metadata"
            ) from error
        raise


def _open(file: BinaryIO, start: bytes) -> Image.Image:
    if not start.startswith(_JPEG_START):
        return Image.open(file, formats=_FORMATS)
    image = JpegImagePlugin.JpegImageFile(file)  # `Image.open` refuses a phone's largest.
    if image.width * image.height > MAX_JPEG_PIXELS:
        raise InputError(f"has more than the limit of {MAX_JPEG_PIXELS:,} pixels")
    if image.width * image.height > MAX_PIXELS:
        image.draft(None, (-(-image.width // 8), -(-image.height // 8)))
    return image


def _with_end_marker(jpeg: bytes) -> np.ndarray:
    """Given the marker, the decoder makes up what is missing. If nothing is, filler is unread."""
    plain, filled = (
        _pixels(_open(io.BytesIO(jpeg.rstrip(b"\xff") + filler + _JPEG_END), _JPEG_START))
        for filler in (b"", _JPEG_FILLER)
    )
    if not np.array_equal(plain, filled):
        raise InputError("cannot be read: it is damaged or cut short")
    return plain


def _pixels(image: Image.Image) -> np.ndarray:
    if image.width * image.height > MAX_PIXELS:
        raise InputError(f"has more than the limit of {MAX_PIXELS:,} pixels")
    image.load()  # A TIFF is turned as it loads, and loses its tag.
    turn = _TO_UPRIGHT.get(_orientation(image))
    image = to_srgb(image)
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
