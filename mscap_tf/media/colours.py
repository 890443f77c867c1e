"""Any depth, colour profile and transparency, to 8-bit sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import ExifTags, Image, ImageCms

_PROFILE_MODES = {"RGB": "RGB", "GRAY": "L", "CMYK": "CMYK"}
_SRGB_TOLERANCE = 4  # The many versions of the sRGB profile differ by a few levels.
_OVERSHOOT = 1.5  # Sharpening and highlights take floats a little past white.
_UNSIGNED, _WHITE_IS_ZERO = (1,), 0


def to_srgb(image: Image.Image) -> Image.Image:
    """Lays anything transparent over white. A picture with no profile is taken as sRGB."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I") or image.mode == "F":  # Pillow would clip these, not scale them.
        image = Image.fromarray(_eight_bits(image))
    layer = image.convert("RGBA") if image.has_transparency_data else None
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("L", "LA") else "RGB"
    if isinstance(profile, bytes) and (transform := _transform(profile, mode)):
        image = transform.apply(image if image.mode == mode else image.convert(mode))
    elif layer:
        image = layer
    if layer:
        colours, image = image, Image.new("RGB", image.size, "white")
        image.paste(colours, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB, and for a profile that is damaged or does not fit, which viewers ignore."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if _PROFILE_MODES.get(source.profile.xcolor_space.strip()) != mode:
            return None
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (ImageCms.PyCMSError, OSError, ValueError):
        return None
    # A profile's name proves nothing: "sRGB" is also in the names of linear and wide ones.
    cube = (np.indices((6, 6, 6)).reshape(3, 1, -1).T * 51).astype(np.uint8)
    probe = Image.fromarray(cube).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"), int)
    return transform if np.abs(change).max() > _SRGB_TOLERANCE else None


def _eight_bits(image: Image.Image) -> np.ndarray:
    tags = getattr(image, "tag_v2", {})
    values = np.asarray(image)
    if image.mode.startswith("I;16"):
        levels = values >> (4 if tags.get(ExifTags.Base.BitsPerSample) == (12,) else 8)
    else:
        if tags and image.mode == "I":
            unsigned = tags.get(ExifTags.Base.SampleFormat, _UNSIGNED) == _UNSIGNED
            values = values.view(np.uint32) if unsigned else values
        levels = _scaled(values)
    inverted = tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO
    return (255 - levels if inverted else levels).astype(np.uint8)


def _scaled(values: np.ndarray) -> np.ndarray:
    """32 bits say nothing of the range in use: it is a usual one that fits, or else their own."""
    is_float = values.dtype.kind == "f"
    finite = values[np.isfinite(values)] if is_float else values
    if not finite.size:
        return np.zeros(values.shape)
    low, high = float(finite.min()), float(finite.max())
    if is_float:
        bright = float(np.quantile(finite, 0.99))
        fits = [white for white in (1, 255, 65535) if bright <= _OVERSHOOT * white]
    else:
        fits = [white for white in (255, 65535, np.iinfo(values.dtype).max) if high <= white]
    black, white = 0.0, float(fits[0]) if fits else high
    if low < -0.1 * high or (white > 255 and high < white / 16):
        black, white = min(low, 0), high
    scaled = np.nan_to_num(values.astype(np.float32), copy=False, posinf=white, neginf=black)
    scaled -= black
    scaled *= 255 / ((white - black) or 1)
    return scaled.round().clip(0, 255)
