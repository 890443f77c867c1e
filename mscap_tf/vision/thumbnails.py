"""Small pictures of photos and clips, for pages and TensorBoard."""

from pathlib import Path

from PIL import Image

from mscap_tf.vision.photos import read_photo

SIDE = 320


def thumbnail(path: Path) -> Image.Image:
    """Returns the upright photo, no larger than `SIDE` either way."""
    image = Image.fromarray(read_photo(path))
    image.thumbnail((SIDE, SIDE))
    return image
