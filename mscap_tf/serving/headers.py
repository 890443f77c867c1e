"""What a photo's bytes say of it before it is decoded. A decoder's failure would fail the batch."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

_EXIF_ORIENTATION = 0x0112
_MAX_EXIF_TAGS = 512
_NO_EXIF = -1
_GIF_PALETTE = 13


class Header(NamedTuple):
    """Scalars. `pixels` counts every frame, and `size` is how many bytes the decoder should get."""

    pixels: tf.Tensor
    is_whole: tf.Tensor
    orientation: tf.Tensor
    size: tf.Tensor


class Bytes:
    """Reads a string's bytes as int64. Past either end it repeats the last byte there."""

    def __init__(self, content: tf.Tensor) -> None:
        self._values = tf.io.decode_raw(content, tf.uint8)
        self.size = tf.size(self._values, tf.int64)

    def number(
        self, at: tf.Tensor | int, width: int, big_endian: tf.Tensor | bool = True
    ) -> tf.Tensor:
        """`at` may be a scalar or a vector."""
        places = tf.cast(at, tf.int64)[..., None] + tf.range(width, dtype=tf.int64)
        digits = tf.cast(
            tf.gather(self._values, tf.clip_by_value(places, 0, self.size - 1)), tf.int64
        )
        powers = tf.constant([256**place for place in range(width)], tf.int64)
        return tf.reduce_sum(digits * tf.where(big_endian, powers[::-1], powers), axis=-1)

    def has(self, text: bytes, at: tf.Tensor | int = 0) -> tf.Tensor:
        return self.number(at, len(text)) == int.from_bytes(text)

    def count(self, text: Sequence[int], start: tf.Tensor | int = 0) -> tf.Tensor:
        values = tf.pad(self._values[start:], [[0, len(text)]])
        matches = [values[place : place - len(text)] == byte for place, byte in enumerate(text)]
        return tf.math.count_nonzero(tf.reduce_all(matches, axis=0))

    def next_marker(self, start: tf.Tensor) -> tf.Tensor:
        """The kind of JPEG marker that ends a scan. Damage makes ones that stop the decoder."""
        values = tf.pad(self._values[start:], [[0, 1]])
        kinds = tf.cast(tf.boolean_mask(values[1:], values[:-1] == 0xFF), tf.int32)
        is_data = (kinds == 0) | (kinds == 0xFF) | (kinds // 8 == 0xD0 // 8)  # or a restart
        return tf.reduce_sum(tf.boolean_mask(kinds, ~is_data)[:1])


def jpeg_header(data: Bytes) -> Header:
    def before_scan(at: tf.Tensor, *_: tf.Tensor) -> tf.Tensor:
        return (at < data.size) & data.has(b"\xff", at) & ~data.has(b"\xff\xda", at)

    def next_segment(at: tf.Tensor, frame: tf.Tensor, exif: tf.Tensor) -> list[tf.Tensor]:
        kind = data.number(at + 1, 1)
        is_frame = (kind >= 0xC0) & (kind <= 0xC2)  # Baseline, extended or progressive.
        is_exif = (kind == 0xE1) & data.has(b"Exif", at + 4) & (exif == _NO_EXIF)
        length = tf.where(kind == 0xFF, tf.ones_like(at), 2 + data.number(at + 2, 2))  # 0xFF pads.
        return [at + length, tf.where(is_frame, at, frame), tf.where(is_exif, at + 10, exif)]

    scan, frame, exif = tf.while_loop(before_scan, next_segment, _int64(2, 0, _NO_EXIF))
    is_one_scan = ~data.has(b"\xff\xc2", frame) & (
        data.number(scan + 4, 1) == data.number(frame + 9, 1)  # It has all the channels.
    )
    is_whole = (
        (~is_one_scan | (data.next_marker(scan + 2) == 0xD9))
        & (frame > 0)
        & (data.number(frame + 4, 1) == 8)  # bits a sample
        & data.has(b"\xff\xda", scan)
        & (data.count(b"\xff\xd9", scan) > 0)
    )
    pixels = data.number(frame + 5, 2) * data.number(frame + 7, 2)
    return Header(pixels, is_whole, _orientation(data, exif), data.size)


def png_header(data: Bytes) -> Header:
    def before_end(at: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
        return (at < data.size) & ~data.has(b"IEND", at + 4)

    def next_chunk(at: tf.Tensor, exif: tf.Tensor) -> list[tf.Tensor]:
        return [at + 12 + data.number(at, 4), tf.where(data.has(b"eXIf", at + 4), at + 8, exif)]

    end, exif = tf.while_loop(before_end, next_chunk, _int64(8, _NO_EXIF))
    is_whole = data.has(b"IHDR", 12) & (end + 12 <= data.size)
    return Header(
        _area(data.number(16, 4), data.number(20, 4)), is_whole, _orientation(data, exif), data.size
    )


def gif_header(data: Bytes) -> Header:
    frames = tf.maximum(data.count(b"\x00\x21\xf9\x04"), 1)  # Each frame's timing starts so.
    pixels = data.number(6, 2, False) * data.number(8, 2, False) * frames
    return Header(pixels, data.has(b"\x00;", data.size - 2), _int64(1)[0], data.size)


def gif_transparency(data: Bytes) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Whether the first frame has a clear colour, and where its flag and that colour are."""

    def in_extensions(at: tf.Tensor, inside: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
        return (at < data.size) & (inside | data.has(b"!", at))

    def next_block(at: tf.Tensor, inside: tf.Tensor, flag: tf.Tensor) -> list[tf.Tensor]:
        length, is_control = data.number(at, 1), ~inside & data.has(b"!\xf9", at)
        after = tf.where(inside, at + 1 + length, at + 2)
        return [after, ~inside | (length > 0), tf.where(is_control, at + 3, flag)]

    flags = data.number(10, 1)
    start = _GIF_PALETTE + flags // 128 * 3 * 2 ** (flags % 8 + 1)
    frame, _, flag = tf.while_loop(in_extensions, next_block, [start, False, *_int64(0)])
    palette = tf.where(data.number(frame + 9, 1) >= 128, frame + 10, _GIF_PALETTE)
    flags = tf.where(palette == _GIF_PALETTE, flags, data.number(frame + 9, 1))
    number = data.number(flag + 3, 1)
    is_clear = (flag > 0) & (data.number(flag, 1) % 2 == 1) & (number < 2 ** (flags % 8 + 1))
    return is_clear & (palette + 3 * number + 3 < data.size), flag, palette + 3 * number


def bmp_header(data: Bytes) -> Header:
    start, width, height, compression = (data.number(at, 4, False) for at in (10, 18, 22, 30))
    height = tf.minimum(height, 2**32 - height)  # It is negative if the top row comes first.
    bits = data.number(28, 2, False)
    end = start + _area((width * bits + 31) // 32 * 4, height)
    is_whole = ((bits == 24) | (bits == 32)) & (compression == 0) & (end <= data.size)
    return Header(_area(width, height), is_whole, _int64(1)[0], end)


def _orientation(data: Bytes, exif: tf.Tensor) -> tf.Tensor:
    """Looks through the first directory of the TIFF structure that starts at `exif`."""
    big_endian = data.has(b"MM", exif)
    directory = exif + data.number(exif + 4, 4, big_endian)
    count = tf.minimum(data.number(directory, 2, big_endian), _MAX_EXIF_TAGS)
    tags = directory + 2 + 12 * tf.range(count)
    values = data.number(tags + 8, 2, big_endian)
    fits = (
        (data.number(tags, 2, big_endian) == _EXIF_ORIENTATION) & (values <= 8) & (exif != _NO_EXIF)
    )
    return tf.maximum(tf.reduce_max(values * tf.cast(fits, tf.int64)), 1)


def _area(width: tf.Tensor, height: tf.Tensor) -> tf.Tensor:
    return tf.minimum(width, 2**31) * tf.minimum(height, 2**31)  # It cannot overflow.


def _int64(*values: int) -> list[tf.Tensor]:
    return [tf.constant(value, tf.int64) for value in values]
