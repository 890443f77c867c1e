"""Any depth, colour profile, dynamic range and transparency, to 8-bit sRGB."""

import io
import re
from functools import lru_cache

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageFilter

# What is transparent is laid over white, unless too much of the rest would vanish there.
PALE_LEVEL, MAX_PALE_SHARE = 220, 0.1
DARK_BACKDROP = (96, 96, 96)  # Black parts show on it too.

# Colour spaces as ITU-T H.273 numbers them, in the "CICP" of HEIC, AVIF, PNG, ICC and video.
_PQ, _HLG = 16, 18
_TO_SRGB_PRIMARIES = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],  # 2020
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],  # Display P3
}
_CICP_IN_PROFILE = re.compile(rb"cicp\0{4}(..)", re.DOTALL)
_WHITE_NITS = 203  # The white of paper in an HDR picture, by ITU-R BT.2408.
_KNEE = 0.75  # Light above this share of white is compressed, to leave room for highlights.

_PROFILE_MODES = {"RGB": "RGB", "GRAY": "L", "CMYK": "CMYK"}
_SRGB_TOLERANCE = 4  # The many versions of the sRGB profile differ by a few levels.
_OVERSHOOT = 1.5  # Sharpening and highlights take floats a little past white.
_UNSIGNED, _WHITE_IS_ZERO = (1,), 0


def to_srgb(image: Image.Image) -> Image.Image:
    """Returns an opaque picture. With no profile and no `cicp` in its info, it is taken as sRGB."""
    profile = image.info.get("icc_profile")
    primaries, transfer = _cicp(image)
    if image.mode.startswith("I") or image.mode == "F":  # Pillow would clip these, not scale them.
        image = Image.fromarray(_eight_bits(image))
    layer = image.convert("RGBA") if image.has_transparency_data else None
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("L", "LA") else "RGB"
    if transfer in (_PQ, _HLG):
        image = image.convert("RGB").filter(_tone_map(primaries, transfer))
    elif isinstance(profile, bytes) and (transform := _transform(profile, mode)):
        image = transform.apply(image if image.mode == mode else image.convert(mode))
    elif layer:
        image = layer
    if layer:
        colours, image = image, Image.new("RGB", image.size, _backdrop(image, layer))
        image.paste(colours, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def from_16_bits(values: np.ndarray) -> np.ndarray:
    """Returns levels of 0 to 255. Sixteen bits often hold only eight or twelve."""
    return values >> 8 if values.max() >= 2**12 else _scaled(values)


def _backdrop(colours: Image.Image, layer: Image.Image) -> tuple[int, int, int]:
    alpha = np.asarray(layer.getchannel("A"))
    is_pale = np.asarray(colours.convert("L")) >= PALE_LEVEL
    return DARK_BACKDROP if alpha[is_pale].sum() > MAX_PALE_SHARE * alpha.sum() else (255, 255, 255)


def _cicp(image: Image.Image) -> tuple[int, int]:
    """Returns the numbers of the primaries and of the transfer curve, or zeros."""
    if nclx := image.info.get("nclx_profile"):
        return nclx["color_primaries"], nclx["transfer_characteristics"]
    profile = image.info.get("icc_profile")
    tag = _CICP_IN_PROFILE.search(profile) if isinstance(profile, bytes) else None
    return image.info.get("cicp") or ((tag[1][0], tag[1][1]) if tag else (0, 0))


@lru_cache(4)
def _tone_map(primaries: int, transfer: int) -> ImageFilter.Color3DLUT:
    """From an HDR signal to sRGB, with the curves of ITU-R BT.2100."""
    steps = 52  # One to each five levels.
    signal = np.indices((steps,) * 3).reshape(3, -1).T[:, ::-1] / (steps - 1)
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        nits = 10_000 * ratio ** (16384 / 2610)
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, bright)
        nits = 1000 * scene * (scene @ [[0.2627], [0.6780], [0.0593]]) ** 0.2
    matrix = np.array(_TO_SRGB_PRIMARIES.get(primaries, np.eye(3)))
    light = np.maximum(nits / _WHITE_NITS @ matrix.T, 0)
    # One factor for the three channels keeps a highlight's hue.
    peak = np.maximum(light.max(axis=1, keepdims=True), _KNEE)
    light *= (_KNEE + (1 - _KNEE) * np.tanh((peak - _KNEE) / (1 - _KNEE))) / peak
    levels = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return ImageFilter.Color3DLUT(steps, levels.astype(np.float32))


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
        has_12_bits = tags.get(ExifTags.Base.BitsPerSample) == (12,)
        levels = values >> 4 if has_12_bits else from_16_bits(values)
    else:
        if tags and image.mode == "I":
            unsigned = tags.get(ExifTags.Base.SampleFormat, _UNSIGNED) == _UNSIGNED
            values = values.view(np.uint32) if unsigned else values
        levels = _scaled(values)
    inverted = tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO
    return (255 - levels if inverted else levels).astype(np.uint8)


def _scaled(values: np.ndarray) -> np.ndarray:
    """The bits say nothing of the range in use: it is a usual one that fits, or else their own."""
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
