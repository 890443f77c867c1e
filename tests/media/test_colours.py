import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms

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
