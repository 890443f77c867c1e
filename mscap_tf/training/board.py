"""A run's TensorBoard log."""

import contextlib
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean

import numpy as np
import tensorflow as tf
from PIL import Image

from mscap_tf.errors import InputError

STEPS_PER_POINT = 20
_MARKUP = re.compile(r"[^\w ,.]|_")


class Board:
    """Writes to `folder`, or nowhere if that is None."""

    def __init__(self, folder: Path | None) -> None:
        self._writer = (
            tf.summary.create_file_writer(str(folder))
            if folder
            else tf.summary.create_noop_writer()
        )
        self._folder = folder
        self._pending: dict[str, list[float]] = defaultdict(list)
        self._sentences = 0
        self._since = time.perf_counter()

    def record_step(self, step: int, metrics: Mapping[str, float], sentences: int) -> None:
        """Collects one step's metrics, and now and then writes their means."""
        for name, value in metrics.items():
            self._pending[name].append(value)
        self._sentences += sentences
        if step % STEPS_PER_POINT == 0:
            rate = self._sentences / (time.perf_counter() - self._since)
            means = {name: fmean(values) for name, values in self._pending.items()}
            self._pending.clear()
            self._sentences, self._since = 0, time.perf_counter()
            self.scalars(step, {**means, "throughput/sentences_per_second": rate})

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        with self._writing(step):
            for name, value in values.items():
                tf.summary.scalar(name, value)

    def sample(
        self, step: int, number: int, photo: Image.Image | None, captions: Mapping[str, str]
    ) -> None:
        """Shows a photo under the same name as its caption in each style."""
        rows = [[_literal(style), _literal(text)] for style, text in captions.items()]
        with self._writing(step):
            tf.summary.text(f"samples/{number}/captions", rows)
            if photo is not None:
                tf.summary.image(f"samples/{number}/photo", np.asarray(photo)[None])

    def close(self) -> None:
        with contextlib.suppress(tf.errors.OpError):  # `_writing` has reported it.
            self._writer.close()

    @contextlib.contextmanager
    def _writing(self, step: int) -> Iterator[None]:
        try:
            with self._writer.as_default(step):  # Leaving it flushes.
                yield
        except tf.errors.OpError as error:
            raise InputError(f"{self._folder}: cannot be written: is the disk full?") from error


def _literal(text: str) -> str:
    """TensorBoard reads text as Markdown with HTML, in which a numbered entity is never markup."""
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", text)
