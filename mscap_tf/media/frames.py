"""The frames of photos and clips: streamed to a model, or as thumbnails for a page."""

import base64
import collections
import io
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from PIL import Image

from mscap_tf.errors import InputError
from mscap_tf.media.photos import NotAPhoto, Source, read_photo, source_name
from mscap_tf.support.backend import thread_count

BATCH_SIZE = 8
THUMBNAIL_SIDE = 320

_MOST_READERS = 4

_Prepared = np.ndarray | InputError  # Frames, [N, S, S, 3]; a photo has one.


class Encodes(Protocol):
    """The half of a `Model` that sees pixels."""

    def prepare(self, frames: Iterable[np.ndarray]) -> np.ndarray: ...

    def encode(self, prepared: Sequence[np.ndarray]) -> Sequence[Any]: ...


def read_frames(source: Source) -> Iterator[np.ndarray]:
    """Yields a photo, or a few frames of a clip, one at a time, as uint8 [H, W, 3]."""
    try:
        yield read_photo(source)
    except NotAPhoto as not_a_photo:
        from mscap_tf.media.clips import read_clip  # FFmpeg is slow to load.

        name = source_name(source)
        with io.BytesIO(source) if isinstance(source, bytes) else Path(name).open("rb") as file:
            yield from read_clip(file, name, not_a_photo)


def encode_media(
    model: Encodes, sources: Iterable[Source | InputError], batch_size: int = BATCH_SIZE
) -> Iterator[Any | InputError]:
    """Yields each source's encoding in order, or the reason why there is none."""
    batch: list[_Prepared] = []
    for prepared in _read_ahead(model, sources, 2 * batch_size):
        batch.append(prepared)
        if sum(1 if isinstance(each, InputError) else len(each) for each in batch) >= batch_size:
            yield from _encode_batch(model, batch)
            batch = []
    yield from _encode_batch(model, batch)


def _read_ahead(
    model: Encodes, sources: Iterable[Source | InputError], count: int
) -> Iterator[_Prepared]:
    """Prepares the next sources on other threads while the caller runs the model."""

    def prepare(source: Source | InputError) -> _Prepared:
        if isinstance(source, InputError):
            return source
        try:
            return model.prepare(read_frames(source))
        except InputError as error:
            return error

    pool = ThreadPoolExecutor(min(thread_count(), _MOST_READERS), thread_name_prefix="read")
    pending: collections.deque[Future[_Prepared]] = collections.deque()
    try:
        for source in sources:
            pending.append(pool.submit(prepare, source))
            if len(pending) > count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _encode_batch(model: Encodes, batch: list[_Prepared]) -> Iterator[Any | InputError]:
    prepared = [each for each in batch if not isinstance(each, InputError)]
    encodings = iter(model.encode(prepared) if prepared else ())
    return (each if isinstance(each, InputError) else next(encodings) for each in batch)


def thumbnail(path: Path | None, side: int = THUMBNAIL_SIDE) -> Image.Image | None:
    """Returns the upright photo or a clip's early frame, or None if there is none to be had."""
    if path is None:
        return None
    try:
        image = Image.fromarray(next(read_frames(path)))
    except InputError:  # Whoever needed the photo itself has said why.
        return None
    image.thumbnail((side, side))
    return image


def thumbnail_address(path: Path | None, side: int = THUMBNAIL_SIDE) -> str:
    """Returns the thumbnail as a `data:` address, or an empty string."""
    if (image := thumbnail(path, side)) is None:
        return ""
    content = io.BytesIO()
    image.save(content, "JPEG", quality=80)
    return _address("image/jpeg", content.getvalue())


def clip_address(path: Path) -> str:
    """Returns a small copy of a clip, which any browser plays, as a `data:` address."""
    from mscap_tf.media.clips import small_copy

    return _address("video/webm", small_copy(path, THUMBNAIL_SIDE))


def _address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
