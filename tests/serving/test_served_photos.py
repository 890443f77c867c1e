"""The graph's reading of photos, against Pillow's."""

import io
from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from mscap_tf.media.photos import read_photo
from mscap_tf.papers.encoders import resize_photo
from mscap_tf.serving import photos as served

SIDE = 24
PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (5, 8, 4), np.uint8)).resize(
    (61, 40), Image.Resampling.BICUBIC
)


@pytest.fixture(scope="module")
def read():
    resize = partial(resize_photo, size=SIDE)
    spec = [tf.TensorSpec([], tf.string)]
    return tf.function(
        lambda content: served.read_photo(content, SIDE, resize), spec, autograph=False
    )


def saved(kind, mode="RGB", size=None, **options):
    file = io.BytesIO()
    PICTURE.convert(mode).resize(size or PICTURE.size).save(file, kind, **options)
    return file.getvalue()


def exif(orientation, endian=">"):
    tags = Image.Exif()
    tags.endian, tags[0x010F], tags[0x0112] = endian, "maker", orientation
    return tags.tobytes()


ORDINARY = {
    "jpeg": saved("JPEG"),
    "progressive": saved("JPEG", progressive=True),
    "grey jpeg": saved("JPEG", "L"),
    "cmyk": saved("JPEG", "CMYK"),
    "jpeg with a trailer": saved("JPEG") + b"a motion photo's clip",
    "large": saved("JPEG", size=(4501, 2103)),
    **{f"png {mode}": saved("PNG", mode) for mode in ("RGB", "RGBA", "LA", "P", "1")},
    "png of 16 colours": saved("PNG", "P", bits=4),
    "png with a clear colour": saved("PNG", "P", bits=4, transparency=0),
    "one pixel": saved("PNG", size=(1, 1)),
    "turned png": saved("PNG", exif=exif(6)),
    "gif": saved("GIF"),
    "gif with a clear colour": saved("GIF", "P", transparency=3, comment="a note", loop=0),
    "jpeg with restarts": saved("JPEG", restart_marker_blocks=2),
    "bmp": saved("BMP"),
    "bmp 32": saved("BMP", "RGBA"),
    **{f"exif {n}": saved("JPEG", exif=exif(n, "<>"[n % 2])) for n in range(10)},
}


@pytest.mark.parametrize("name", ORDINARY)
def test_the_graph_sees_what_the_command_sees(read, name):
    pixels, error = read(ORDINARY[name])
    assert error == ""
    exact = name not in ("cmyk", "large", "png RGBA", "png LA")
    np.testing.assert_allclose(
        pixels, resize_photo(read_photo(ORDINARY[name]), SIDE), atol=1e-3 if exact else 1
    )


@pytest.mark.parametrize("name", ["jpeg", "progressive", "exif 6", "png RGB", "gif", "bmp"])
def test_a_file_cut_anywhere_gets_a_message_and_not_an_exception(read, name):
    content = ORDINARY[name]
    for size in (*range(40), *range(40, len(content), 97), len(content) - 1):
        assert read(content[:size])[1] != "", size


@pytest.mark.parametrize("name", ["jpeg", "jpeg with restarts"])
def test_a_jpeg_damaged_in_the_middle_fails_no_request(read, name):
    content, random, refused = ORDINARY[name], np.random.default_rng(0), 0
    for at in random.integers(content.index(b"\xff\xda") + 14, len(content) - 70, 200):
        refused += read(content[:at] + random.bytes(64) + content[at + 64 :])[1].numpy() != b""
    assert refused > 10


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (saved("WEBP"), "not in a served format: JPEG, PNG, GIF, BMP"),
        (saved("BMP", "P"), "a kind of BMP that is not served"),
        (saved("PNG")[:16] + b"\xff" * 8 + saved("PNG")[24:], "limit of 64,000,000 pixels"),
        (saved("JPEG").replace(b"\x00\x28\x00\x3d", b"\xff" * 4), "limit of 64,000,000 pixels"),
    ],
    ids=["webp", "palette bmp", "huge png", "huge jpeg"],
)
def test_what_is_not_served_is_named(read, content, message):
    assert message in read(content)[1].numpy().decode()
