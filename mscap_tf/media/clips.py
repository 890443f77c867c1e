"""Evenly spaced, upright frames of a video clip."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from PIL import Image

from mscap_tf.errors import InputError
from mscap_tf.media.photos import MAX_PIXELS, read_photo

FRAMES = 8
_SEEK_BEYOND_SECONDS = 5
# Playlists and the like are left out: they make the decoder open other files and addresses.
_OPTIONS = {
    "format_whitelist": "mov,avi,matroska,mpeg,mpegts,asf,flv",
    "protocol_whitelist": "none",
}


def read_clip(file: BinaryIO, name: str, unknown: InputError) -> Iterator[np.ndarray]:
    """Yields up to `FRAMES` frames. Raises `unknown` if the file is no clip."""
    try:
        times = _frame_times(file)
    except (av.FFmpegError, OSError, ValueError) as error:
        raise unknown from error
    if not times:
        raise InputError(f"{name}: has no video frames")
    # The middle of each of `FRAMES` equal stretches.
    wanted = sorted({(2 * n + 1) * len(times) // (2 * FRAMES) for n in range(FRAMES)})
    try:
        count = 0
        for frame in _decode(file, wanted, times):
            count += 1
            yield read_photo(_upright(frame))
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
                image = Image.fromarray(_upright(frame))
                image.thumbnail((side, side))
                if not index:
                    stream.width, stream.height = image.size
                copy.mux(stream.encode(av.VideoFrame.from_image(image)))
            copy.mux(stream.encode())
    except (av.FFmpegError, IndexError, OSError, ValueError) as error:
        raise InputError(f"{path}: is a damaged clip ({error})") from error
    return content.getvalue()


def _upright(frame: av.VideoFrame) -> np.ndarray:
    return np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))


def _open(file: BinaryIO) -> av.container.InputContainer:
    file.seek(0)
    return av.open(file, "r", container_options=_OPTIONS, metadata_errors="ignore")


def _frame_times(file: BinaryIO) -> list[int | None]:
    """Reads the packets without decoding them, as a header's frame count is often wrong."""
    with _open(file) as container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            return []
        if stream.codec_context is None or stream.width * stream.height > MAX_PIXELS:
            raise ValueError("no decoder, or too many pixels")
        times = [packet.pts for packet in container.demux(stream) if packet.size]
        is_indexed = container.format.name.startswith(("mov", "matroska"))
    known = sorted(time for time in times if time is not None)
    return [*known] if is_indexed and len(known) == len(times) else [None] * len(times)


def _decode(file: BinaryIO, wanted: list[int], times: list[int | None]) -> Iterator[av.VideoFrame]:
    with _open(file) as container:
        stream = container.streams.best("video")
        assert isinstance(stream, av.VideoStream)
        frames = container.decode(stream)
        if times[0] is None:  # Without reliable times, there is only counting.
            counted = zip(range(wanted[-1] + 1), frames, strict=False)
            yield from (frame for index, frame in counted if index in wanted)
            return
        now = times[0]
        for target in (times[index] or 0 for index in wanted):
            if (target - now) * (stream.time_base or 0) > _SEEK_BEYOND_SECONDS:
                container.seek(target, stream=stream)
                frames = container.decode(stream)
            if frame := next((each for each in frames if (each.pts or 0) >= target), None):
                yield frame
            now = target
