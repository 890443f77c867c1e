"""What a photo's bytes say of it before it is decoded."""

from functools import partial
from typing import NamedTuple

import tensorflow as tf

from mscap_tf.serving import strings
from mscap_tf.serving.binary import Bytes, attempt, first
from mscap_tf.serving.colours import is_hdr

_EXIF_ORIENTATION, _EXIF_LONG = 0x0112, 4
_MAX_EXIF_TAGS = 512
_MAX_COMPRESSED = 2**18  # It may grow a thousandfold.
_GIF_PALETTE = 13


class Header(NamedTuple):
    """Scalars.

    Attributes:
        pixels: In all the frames.
        is_served: Whether it is whole, and of a kind that the ops decode as Pillow does.
        size: How many bytes the decoder should get.
        channels: Of colour: 1 for grey, 3 or 4. An ICC `profile` for any other number is ignored.
    """

    pixels: tf.Tensor
    is_served: tf.Tensor
    size: tf.Tensor
    channels: tf.Tensor | int = 3
    profile: tf.Tensor | str = ""
    exif: tf.Tensor | str = ""
    xmp: tf.Tensor | str = ""
    is_animated: tf.Tensor | bool = False


def jpeg_header(data: Bytes) -> Header:
    def length(at: tf.Tensor) -> tf.Tensor:
        return tf.where(data.has(b"\xff\xff", at), tf.ones_like(at), 2 + data.number(at + 2, 2))

    starts = data.segments(2, length, lambda at: ~data.has(b"\xff", at) | data.has(b"\xda", at + 1))
    kinds, scan = data.number(starts + 1, 1), starts[-1]

    def content(kind: int, label: bytes, skipped: int = 0) -> tf.Tensor:
        at = first(starts, (kinds == kind) & data.has(label, starts + 4))
        return tf.where(at > 0, data.text(at + 4 + len(label) + skipped, at + length(at)), "")

    frame = first(starts, (kinds >= 0xC0) & (kinds <= 0xC2))  # Baseline, extended or progressive.
    channels = data.number(frame + 9, 1)
    is_served = (
        (frame > 0)
        & (data.number(frame + 4, 1) == 8)  # bits a sample
        & data.has(b"\xff\xda", scan)
        & (data.count(b"\xff\xd9", scan) > 0)
        & ((channels < 4) | (content(0xEE, b"Adobe") != ""))  # Other CMYK may be inverted or not.
    )
    return Header(
        data.number(frame + 5, 2) * data.number(frame + 7, 2),
        is_served,
        data.size,
        channels,
        profile=content(0xE2, b"ICC_PROFILE\0", 2),
        exif=content(0xE1, b"Exif\0\0"),
        xmp=content(0xE1, b"http://ns.adobe.com/xap/1.0/\0"),
    )


def png_header(data: Bytes) -> Header:
    starts = data.segments(
        8, lambda at: 12 + data.number(at, 4), lambda at: data.has(b"IEND", at + 4)
    )

    def content(label: bytes) -> tf.Tensor:
        """`label` is a chunk's type, and how its content starts."""
        at = first(starts, data.has(label, starts + 4))
        return tf.where(at > 0, data.text(at + 4 + len(label), at + 8 + data.number(at, 4)), "")

    def text(key: bytes) -> tf.Tensor:
        plain = content(b"tEXt%b\0" % key) + content(b"iTXt%b\0\0" % key)
        return plain + _inflated(content(b"zTXt%b\0\0" % key) + content(b"iTXt%b\0\1\0\0\0" % key))

    depth, is_grey = data.number(24, 1), data.number(25, 1) % 4 == 0
    named_profile, exif = Bytes(content(b"iCCP")), content(b"eXIf")
    profile_start = tf.argmin(tf.minimum(named_profile.values(0, 80), 1)) + 2  # after its name
    is_served = (
        data.has(b"IHDR", 12)
        & data.has(b"IEND", starts[-1] + 4)
        & (starts[-1] + 12 <= data.size)
        & ~is_hdr(Bytes(content(b"cICP")).number(1, 1))
        & ((content(b"tRNS") == "") | (depth == 8) | (data.number(25, 1) == 3))  # a palette
    )
    return Header(
        _area(data.number(16, 4), data.number(20, 4)),
        is_served,
        data.size,
        tf.where(is_grey, 1, 3),
        profile=_inflated(named_profile.text(profile_start, named_profile.size)),
        exif=tf.where(exif == "", _from_hexadecimal(text(b"Raw profile type exif")), exif),
        xmp=text(b"XML:com.adobe.xmp"),
        is_animated=Bytes(content(b"acTL")).number(0, 4) > 0,
    )


def gif_header(data: Bytes) -> Header:
    frames = tf.maximum(data.count(b"\x00\x21\xf9\x04"), 1)  # Each frame's timing starts so.
    pixels = data.number(6, 2, False) * data.number(8, 2, False) * frames
    frame, _ = _first_gif_frame(data)
    fills_picture = data.number(frame + 1, 4) == 0
    fills_picture &= data.number(frame + 5, 4) == data.number(6, 4)
    is_served = data.has(b"\x00;", data.size - 2) & fills_picture
    return Header(pixels, is_served, data.size, is_animated=frames > 1)


def gif_transparency(data: Bytes) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Whether the first frame has a clear colour, and where its flag and that colour are."""
    frame, flag = _first_gif_frame(data)
    has_own_palette = data.number(frame + 9, 1) >= 128
    palette = tf.where(has_own_palette, frame + 10, _GIF_PALETTE)
    flags = data.number(tf.where(has_own_palette, frame + 9, 10), 1)
    number = data.number(flag + 3, 1)
    is_clear = (flag > 0) & (data.number(flag, 1) % 2 == 1) & (number < 2 ** (flags % 8 + 1))
    return is_clear, flag, palette + 3 * number


def _first_gif_frame(data: Bytes) -> tuple[tf.Tensor, tf.Tensor]:
    """Where it starts, and where its flags are, if it has any."""

    def in_extensions(at: tf.Tensor, inside: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
        return (at < data.size) & (inside | data.has(b"!", at))

    def next_block(at: tf.Tensor, inside: tf.Tensor, flag: tf.Tensor) -> list[tf.Tensor]:
        length, is_control = data.number(at, 1), ~inside & data.has(b"!\xf9", at)
        after = tf.where(inside, at + 1 + length, at + 2)
        return [after, ~inside | (length > 0), tf.where(is_control, at + 3, flag)]

    flags = data.number(10, 1)
    start = _GIF_PALETTE + flags // 128 * 3 * 2 ** (flags % 8 + 1)
    frame, _, flag = tf.while_loop(in_extensions, next_block, [start, False, tf.zeros_like(start)])
    return frame, flag


def bmp_header(data: Bytes) -> Header:
    start, width, height, compression = (data.number(at, 4, False) for at in (10, 18, 22, 30))
    height = tf.minimum(height, 2**32 - height)  # It is negative if the top row comes first.
    bits = data.number(28, 2, False)
    end = start + _area((width * bits + 31) // 32 * 4, height)
    is_served = ((bits == 24) | (bits == 32)) & (compression == 0) & (end <= data.size)
    return Header(_area(width, height), is_served, end)


def orientation(header: Header) -> tf.Tensor:
    """From 0 to 8: that in EXIF's first directory, or else that in XMP."""
    exif = Bytes(header.exif)
    exif = Bytes(exif.text(tf.where(exif.has(b"Exif\0\0"), 6, 0), exif.size))
    number = partial(exif.number, big_endian=exif.has(b"MM"))
    directory = number(4, 4)
    tags = directory + 2 + 12 * tf.range(tf.minimum(number(directory, 2), _MAX_EXIF_TAGS))
    tag = first(tags, number(tags, 2) == _EXIF_ORIENTATION)
    value = tf.where(number(tag + 2, 2) == _EXIF_LONG, number(tag + 8, 4), number(tag + 8, 2))
    pattern = r'(?s)^.*?tiff:Orientation(?:="|>)([0-9]).*$'
    digit = tf.strings.regex_replace(strings.valid(header.xmp), pattern, r"\1")
    in_xmp = tf.cast(strings.place_of(digit, list("012345678")), tf.int64)
    return tf.where(tag > 0, tf.where(value <= 8, value, 0), in_xmp)


def _inflated(compressed: tf.Tensor) -> tf.Tensor:
    """What cannot be inflated comes back as it is, so that it does not pass for absent."""
    inflate = partial(tf.io.decode_compressed, compression_type="ZLIB")
    size = tf.strings.length(compressed)
    return tf.cond(
        (size > 0) & (size <= _MAX_COMPRESSED),
        lambda: attempt(inflate, compressed, compressed),
        lambda: compressed,
    )


def _from_hexadecimal(text: tf.Tensor) -> tf.Tensor:
    """As ImageMagick and GIMP store EXIF, after lines with its name and its length."""
    text = tf.strings.regex_replace(strings.valid(text), r"^[^\n]*\n.*\n.*\n|\s", "")
    codes = tf.cast(tf.io.decode_raw(text + "00", tf.uint8), tf.int32)
    digits = (codes % 16 + 9 * (codes // 64)) % 16
    values = 16 * digits[:-1:2] + digits[1::2]
    return tf.strings.reduce_join(tf.gather([bytes([each]) for each in range(256)], values))


def _area(width: tf.Tensor, height: tf.Tensor) -> tf.Tensor:
    return tf.minimum(width, 2**31) * tf.minimum(height, 2**31)  # It cannot overflow.
