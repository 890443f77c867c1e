"""Small pictures of photos and clips, for pages and TensorBoard."""

import base64
import io
from pathlib import Path

from PIL import Image

from mscap_tf.errors import InputError
from mscap_tf.media.clips import small_copy
from mscap_tf.media.frames import read_frames

SIDE = 320


def thumbnail(path: Path | None, side: int = SIDE) -> Image.Image | None:
    """Returns the upright photo or a clip's early frame, or None if there is none to be had."""
    if path is None:
        return None
    try:
        image = Image.fromarray(next(read_frames(path)))
    except InputError:  # Whoever needed the photo itself has said why.
        return None
    image.thumbnail((side, side))
    return image


def thumbnail_address(path: Path | None, side: int = SIDE) -> str:
    """Returns the thumbnail as a `data:` address, or an empty string."""
    if (image := thumbnail(path, side)) is None:
        return ""
    content = io.BytesIO()
    image.save(content, "JPEG", quality=80)
    return _address("image/jpeg", content.getvalue())


def clip_address(path: Path) -> str:
    """Returns a small copy of a clip, which any browser plays, as a `data:` address."""
    return _address("video/webm", small_copy(path, SIDE))


def _address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
