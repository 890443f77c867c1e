"""`media/photos.py` again, in core ops: from a photo's bytes to what the encoder reads."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import tensorflow as tf

from mscap_tf.media.colours import DARK_BACKDROP, MAX_PALE_SHARE, PALE_LEVEL
from mscap_tf.media.photos import LARGE_SIDE
from mscap_tf.serving import headers

MAX_PIXELS = 64_000_000
MAX_BYTES = 64_000_000
_PNG_COLOUR_TYPE_AT = 25
_LUMA = (0.299, 0.587, 0.114)  # How Pillow makes grey of red, green and blue.


class _Format(NamedTuple):
    name: str
    magic: bytes
    header: Callable[[headers.Bytes], headers.Header]
    decode: Callable[[tf.Tensor], tf.Tensor]


def _decode_png(content: tf.Tensor) -> tf.Tensor:
    def over_backdrop() -> tf.Tensor:
        colour, alpha = tf.split(tf.cast(tf.io.decode_png(content, 4), tf.float32), [3, 1], axis=2)
        grey = tf.round(tf.reduce_sum(colour * _LUMA, axis=2, keepdims=True))
        pale = tf.reduce_sum(tf.where(grey >= PALE_LEVEL, alpha, 0))
        is_pale = pale > MAX_PALE_SHARE * tf.reduce_sum(alpha)
        backdrop = tf.where(is_pale, tf.constant(DARK_BACKDROP, tf.float32), 255)
        return tf.cast(tf.round(backdrop + (colour - backdrop) * (alpha / 255)), tf.uint8)

    # Asked for four channels, the op makes an opaque picture of under 8 bits nearly transparent.
    data = headers.Bytes(content)
    has_alpha = (data.number(_PNG_COLOUR_TYPE_AT, 1) >= 4) | (data.count(b"tRNS") > 0)
    return tf.cond(has_alpha, over_backdrop, lambda: tf.io.decode_png(content, 3))


def _decode_gif(content: tf.Tensor) -> tf.Tensor:
    """The op has no alpha, so the clear colour is made an opaque white first."""
    is_clear, flag, colour = headers.gif_transparency(headers.Bytes(content))

    def patched(content: tf.Tensor, at: tf.Tensor, new: bytes) -> tf.Tensor:
        at = tf.cast(at, tf.int32)
        after = tf.strings.substr(content, at + len(new), -1)
        return tf.strings.substr(content, 0, at) + new + after

    opaque = tf.cond(
        is_clear,
        lambda: patched(patched(content, flag, b"\0"), colour, b"\xff\xff\xff"),
        lambda: content,
    )
    return tf.io.decode_gif(opaque)[0]


# WebP's op is too new: it would stop the model from loading in most servers.
_FORMATS = (
    # Pillow's arithmetic, and not the default, so that both give the same pixels.
    _Format(
        "JPEG",
        b"\xff\xd8\xff",
        headers.jpeg_header,
        partial(tf.io.decode_jpeg, channels=3, dct_method="INTEGER_ACCURATE"),
    ),
    _Format("PNG", b"\x89PNG\r\n", headers.png_header, _decode_png),
    _Format("GIF", b"GIF8", headers.gif_header, _decode_gif),
    _Format("BMP", b"BM", headers.bmp_header, partial(tf.io.decode_bmp, channels=3)),
)


def read_photo(
    content: tf.Tensor, side: int, resize: Callable[[tf.Tensor], tf.Tensor]
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns float32 [side, side, 3] and "", or else zeros and the reason."""

    def refuse(reason: str | tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.zeros([side, side, 3]), tf.convert_to_tensor(reason)

    def read(kind: _Format) -> tuple[tf.Tensor, tf.Tensor]:
        header = kind.header(headers.Bytes(content))
        too_large = header.pixels > MAX_PIXELS
        reason = tf.where(
            too_large,
            f"the photo has more than the limit of {MAX_PIXELS:,} pixels",
            f"the photo is damaged, cut short, or a kind of {kind.name} that is not served",
        )

        def decode() -> tuple[tf.Tensor, tf.Tensor]:
            photo = kind.decode(tf.strings.substr(content, tf.zeros_like(header.size), header.size))
            photo = _upright(tf.ensure_shape(photo, [None, None, 3]), header.orientation)
            return resize(_reduced(photo)), tf.constant("")

        return tf.cond(
            header.is_whole & (header.pixels > 0) & ~too_large, decode, lambda: refuse(reason)
        )

    size, names = tf.strings.length(content), ", ".join(kind.name for kind in _FORMATS)
    cases = [
        (size == 0, lambda: refuse("the photo is empty")),
        (size > MAX_BYTES, lambda: refuse(f"the photo is over the limit of {MAX_BYTES:,} bytes")),
        *(
            (tf.strings.substr(content, 0, len(kind.magic)) == kind.magic, partial(read, kind))
            for kind in _FORMATS
        ),
    ]
    return tf.case(cases, lambda: refuse(f"the photo is not in a served format: {names}"))


def _upright(photo: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    photo = tf.cond(orientation >= 5, lambda: tf.transpose(photo, [1, 0, 2]), lambda: photo)
    flips = tf.constant([[0, 0], [0, 0], [0, 1], [1, 1], [1, 0], [0, 0], [0, 1], [1, 1], [1, 0]])
    return tf.reverse(photo, tf.where(flips[orientation])[:, 0])


def _reduced(photo: tf.Tensor) -> tf.Tensor:
    """Averages a large photo down by whole factors, as Pillow's `reduce` does."""

    def mean_of_rows(rows: tf.Tensor) -> tf.Tensor:
        factor = -(-tf.shape(rows)[0] // LARGE_SIDE)
        means = tf.math.segment_mean(rows, tf.range(tf.shape(rows)[0]) // factor)
        return tf.transpose(means, [1, 0, 2])

    return tf.cond(
        tf.reduce_max(tf.shape(photo)) > LARGE_SIDE,
        lambda: tf.floor(mean_of_rows(mean_of_rows(tf.cast(photo, tf.float32))) + 0.5),
        lambda: tf.cast(photo, tf.float32),
    )
