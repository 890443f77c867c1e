"""Upright frames of a video clip, evenly spaced in time."""

import bisect
import io
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import av
import numpy as np
from PIL import Image

from mscap_tf.errors import InputError
from mscap_tf.media.colours import to_srgb
from mscap_tf.media.photos import MAX_PIXELS, read_photo

FRAMES = 8
_SEEK_BEYOND_SECONDS = 5
_CLOCK_JUMP_SECONDS = 10
# Playlists and the like are left out: they make the decoder open other files and addresses.
_OPTIONS = {
    "format_whitelist": "mov,avi,matroska,mpeg,mpegts,asf,flv",
    "protocol_whitelist": "none",
    "export_xmp": "1",
    "export_all": "1",
}


class _Timeline(NamedTuple):
    """The frames that play. `times` has each one's start and then the end, if they are reliable."""

    frames: int
    times: list[int]
    can_seek: bool


def read_clip(file: BinaryIO, name: str, unknown: InputError) -> Iterator[np.ndarray]:
    """Yields up to `FRAMES` frames. Raises `unknown` if the file is no clip."""
    try:
        timeline = _timeline(file)
    except (av.FFmpegError, OSError, ValueError) as error:
        raise unknown from error
    if not timeline.frames:
        raise InputError(f"{name}: has no video frames")
    try:
        count = 0
        for frame in _decode(file, timeline):
            count += 1
            yield read_photo(_picture(frame))
    except (av.FFmpegError, OSError, ValueError) as error:
        raise InputError(f"{name}: is a damaged clip ({error})") from error
    if not count:
        raise InputError(f"{name}: has no frame that can be decoded")


def small_copy(path: Path, side: int) -> bytes:
    """Returns a silent, upright WebM of the clip's first minute, no larger than `side`."""
    content = io.BytesIO()
    try:
        with path.open("rb") as file, _open(file) as source, av.open(content, "w", "webm") as copy:
            rate = round(source.streams.video[0].guessed_rate or 25) or 1
            stream = copy.add_stream("libvpx", rate, {"deadline": "realtime"}, bit_rate=300_000)
            assert isinstance(stream, av.VideoStream)
            for index, frame in zip(range(60 * rate), source.decode(video=0), strict=False):
                image = to_srgb(_picture(frame))
                image.thumbnail((side, side))
                if not index:
                    stream.width, stream.height = image.size
                copy.mux(stream.encode(av.VideoFrame.from_image(image)))
            copy.mux(stream.encode())
    except (av.FFmpegError, IndexError, OSError, ValueError) as error:
        raise InputError(f"{path}: is a damaged clip ({error})") from error
    return content.getvalue()


def clip_tags(path: Path) -> dict[str, str]:
    """Returns the clip's metadata, with any XMP packet under "xmp"."""
    with path.open("rb") as file, _open(file) as clip:
        prefix = "com.apple.quicktime."
        return {key.lower().removeprefix(prefix): text for key, text in clip.metadata.items()}


def clip_seconds(path: Path) -> float:
    """Returns the length that the clip's header gives, or 0."""
    try:
        with path.open("rb") as file, _open(file) as clip:
            return (clip.duration or 0) / av.time_base
    except (av.FFmpegError, OSError, ValueError):
        return 0


def _picture(frame: av.VideoFrame) -> Image.Image:
    image = Image.fromarray(_upright(frame))
    image.info["cicp"] = frame.color_primaries, frame.color_trc  # Phones film in HDR.
    return image


def _upright(frame: av.VideoFrame) -> np.ndarray:
    """`frame.rotation` takes a mirror for half a turn, so this reads the matrix itself."""
    pixels = frame.to_ndarray(format="rgb24")
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return pixels
    # A point (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def _open(file: BinaryIO) -> av.container.InputContainer:
    file.seek(0)
    return av.open(file, "r", container_options=_OPTIONS, metadata_errors="ignore")


def _timeline(file: BinaryIO) -> _Timeline:
    """Reads the packets without decoding them, as a header's frame count is often wrong."""
    with _open(file) as container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            return _Timeline(0, [], False)
        if stream.codec_context is None or stream.width * stream.height > MAX_PIXELS:
            raise ValueError("no decoder, or too many pixels")
        kind, tick = container.format.name, stream.time_base or 0
        spans = [
            (packet.dts if kind == "avi" else packet.pts, packet.duration or 0)
            for packet in container.demux(stream)
            if packet.size and not packet.is_discard  # as those that an edit list trims away are
        ]
    durations = {start: duration for start, duration in spans if start is not None}
    times = sorted(durations)
    if len(times) < max(2, len(spans)):
        return _Timeline(len(spans), [], False)
    gaps = np.diff(times)
    if kind.startswith("mpeg") and int(gaps.max()) * tick > _CLOCK_JUMP_SECONDS:  # joined streams
        return _Timeline(len(spans), [], False)
    end = times[-1] + max(durations[times[-1]], int(gaps.min()))
    return _Timeline(len(spans), [*times, end], kind.startswith(("mov", "matroska")))


def _wanted(timeline: _Timeline) -> Counter[int]:
    """How often each frame, by number, is on show at the middle of `FRAMES` equal stretches."""
    middles, times = range(1, 2 * FRAMES, 2), timeline.times
    if not times or np.ptp(np.diff(times)) <= np.diff(times).min() / 4:  # a steady rate, rounded
        return Counter({n * timeline.frames // (2 * FRAMES): 1 for n in middles})
    moments = (times[0] + n * (times[-1] - times[0]) // (2 * FRAMES) for n in middles)
    return Counter(bisect.bisect_right(times, moment) - 1 for moment in moments)


def _decode(file: BinaryIO, timeline: _Timeline) -> Iterator[av.VideoFrame]:
    wanted = _wanted(timeline)
    with _open(file) as container:
        stream = container.streams.best("video")
        assert isinstance(stream, av.VideoStream)
        frames = container.decode(stream)
        if not timeline.can_seek:
            for index, each in zip(range(max(wanted) + 1), frames, strict=False):
                yield from [each] * wanted[index]
            return
        now = timeline.times[0]
        for index, repeats in wanted.items():
            target = timeline.times[index]
            if (target - now) * (stream.time_base or 0) > _SEEK_BEYOND_SECONDS:
                container.seek(target, stream=stream)
                frames = container.decode(stream)
            if frame := next((each for each in frames if (each.pts or 0) >= target), None):
                yield from [frame] * repeats
            now = target
