"""Photos and clips to feature vectors, as a stream."""

import collections
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from mscap_tf.support.errors import InputError
from mscap_tf.vision.clips import read_frames
from mscap_tf.vision.encoders import Encoder
from mscap_tf.vision.photos import Source
from mscap_tf.vision.resizing import resize_photo

BATCH_SIZE = 8
_READ_AHEAD = 2 * BATCH_SIZE
_DECODING_THREADS = min(4, os.cpu_count() or 1)

_Decoded = np.ndarray | InputError  # Frames, float32 [N, S, S, 3]; a photo has one.


def encode_media(encoder: Encoder, sources: Iterable[Source]) -> Iterator[np.ndarray | InputError]:
    """Yields one float32 [F] for each source, in order, or the reason why there is none."""
    batch: list[_Decoded] = []
    for decoded in _decode_ahead(sources, encoder.image_size):
        batch.append(decoded)
        if sum(len(item) if isinstance(item, np.ndarray) else 1 for item in batch) >= BATCH_SIZE:
            yield from _encode_batch(encoder, batch)
            batch = []
    yield from _encode_batch(encoder, batch)


def _decode_ahead(sources: Iterable[Source], size: int) -> Iterator[_Decoded]:
    """Decodes the next sources on other threads while the caller runs the encoder."""
    pool = ThreadPoolExecutor(_DECODING_THREADS, thread_name_prefix="decode")
    pending: collections.deque[Future[_Decoded]] = collections.deque()
    try:
        for source in sources:
            pending.append(pool.submit(_decode, source, size))
            if len(pending) > _READ_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _decode(source: Source, size: int) -> _Decoded:
    try:
        with tf.device("CPU"):
            return np.stack([resize_photo(frame, size) for frame in read_frames(source)])
    except InputError as error:
        return error


def _encode_batch(encoder: Encoder, batch: list[_Decoded]) -> Iterator[np.ndarray | InputError]:
    frames = [item for item in batch if isinstance(item, np.ndarray)]
    features = np.asarray(encoder(np.concatenate(frames))) if frames else np.empty(0)
    for item in batch:
        if isinstance(item, InputError):
            yield item
        else:
            yield features[: len(item)].mean(axis=0)
            features = features[len(item) :]
