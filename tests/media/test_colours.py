import io
import struct

import av
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from mscap_tf.media.frames import read_frames
from mscap_tf.media.photos import read_photo

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# The same curves, with the names of the red and blue primaries exchanged.
BGR = SRGB.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
RED = np.full((16, 16, 3), (200, 90, 30), np.uint8)
RAMP = np.arange(256).reshape(16, 16)


def saved(pixels, kind, **options):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, kind, **options)
    return content.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_a_colour_profile_is_applied(kind):
    np.testing.assert_allclose(
        read_photo(saved(RED, kind, icc_profile=BGR)), RED[..., ::-1], atol=4
    )


def test_a_profile_keeps_what_is_transparent_white():
    pixels = np.array([[(200, 90, 30, 255), (0, 0, 0, 0)]], np.uint8)
    read = read_photo(saved(pixels, "PNG", icc_profile=BGR))
    np.testing.assert_allclose(read, [[(30, 90, 200), (255, 255, 255)]], atol=1)


@pytest.mark.parametrize("profile", [SRGB, b"damaged", BGR[:200]], ids=["sRGB", "damaged", "cut"])
def test_an_srgb_or_damaged_profile_changes_no_pixel(profile):
    np.testing.assert_array_equal(read_photo(saved(RED, "PNG", icc_profile=profile)), RED)


@pytest.mark.parametrize(
    ("dtype", "white"),
    [(np.int32, 255), (np.int32, 65535), (np.int32, 2**31 - 1), (np.int32, 10**6)]
    + [(np.float32, white) for white in (1, 255, 65535)],
)
def test_a_32_bit_tiff_is_scaled_from_the_range_in_use(dtype, white):
    pixels = read_photo(saved((RAMP * white / 255).astype(dtype), "TIFF"))
    np.testing.assert_allclose(pixels[..., 0], RAMP, atol=1)


def test_an_unsigned_32_bit_tiff_uses_its_top_bit():
    content = saved((RAMP * 0x01010101).astype(np.uint32).view(np.int32), "TIFF")
    signed, unsigned = (struct.pack("<HHIH", 339, 3, 1, kind) for kind in (2, 1))  # SampleFormat
    np.testing.assert_array_equal(read_photo(content.replace(signed, unsigned))[..., 0], RAMP)


def test_a_float_tiff_may_have_gaps_and_highlights():
    values = (RAMP / 255).astype(np.float32)
    values[0, 0], values[-1, -1] = np.nan, 40
    np.testing.assert_array_equal(read_photo(saved(values, "TIFF"))[..., 0], RAMP)


@pytest.mark.parametrize("ink", [(255, 255, 255), (235, 235, 225), (0, 0, 0), (0, 0, 128)])
@pytest.mark.parametrize(("kind", "mode"), [("PNG", "RGBA"), ("PNG", "LA"), ("GIF", "RGBA")])
def test_a_logo_of_any_colour_stands_out_from_its_transparency(ink, kind, mode):
    logo = Image.new("RGBA", (16, 16))
    logo.paste((*ink, 255), (4, 4, 12, 12))
    grey = read_photo(saved(np.asarray(logo.convert(mode)), kind)).mean(axis=2)
    assert abs(grey[8, 8] - grey[0, 0]) > 100


@pytest.mark.parametrize("white", [255, 1023, 4095, 65535])
def test_a_16_bit_array_is_scaled_from_the_range_in_use(white):
    pixels = (np.dstack([RAMP] * 3) * white / 255).round().astype(np.uint16)
    np.testing.assert_allclose(read_photo(pixels)[..., 0], RAMP, atol=1)


PQ, HLG = 16, 18


def hdr_signal(transfer):
    """`RED` in BT.2020's primaries, from 0 to 1, by the equations of ITU-R BT.2100."""
    to_2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    nits = 203 * ((RED / 255 + 0.055) / 1.055) ** 2.4 @ np.transpose(to_2020)
    if transfer == PQ:
        power = (nits / 10_000) ** (2610 / 16384)
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    scene = nits / 1000 * (nits / 1000 @ [[0.2627], [0.6780], [0.0593]]) ** (-1 / 6)
    bright = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


def hdr_file(kind, transfer):
    signal, content = hdr_signal(transfer), io.BytesIO()
    pixels = (signal * 255).round().astype(np.uint8)
    if kind == "PNG":
        chunks = PngImagePlugin.PngInfo()
        chunks.add(b"cICP", bytes([9, transfer, 0, 1]))
        return saved(pixels, kind, pnginfo=chunks)
    if kind == "AVIF":
        plain = saved(pixels, kind, quality=100)
        at = plain.index(b"colrnclx") + 8
        return plain[:at] + struct.pack(">HH", 9, transfer) + plain[at + 4 :]
    if kind == "HEIF":
        deep = pillow_heif.from_bytes("RGB;16", (16, 16), (signal * 65535).astype("<u2").tobytes())
        deep.save(content, quality=100, color_primaries=9, transfer_characteristics=transfer)
        return content.getvalue()
    with av.open(content, "w", "matroska") as clip:
        stream = clip.add_stream("ffv1", 8, width=16, height=16, pix_fmt="bgr0")
        stream.codec_context.color_primaries, stream.codec_context.color_trc = 9, transfer
        clip.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)) + stream.encode())
    return content.getvalue()


@pytest.mark.parametrize("transfer", [PQ, HLG])
@pytest.mark.parametrize("kind", ["HEIF", "AVIF", "PNG", "clip"])
def test_hdr_keeps_its_colours(kind, transfer):
    np.testing.assert_allclose(next(read_frames(hdr_file(kind, transfer))), RED, atol=10)
