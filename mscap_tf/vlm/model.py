"""SmolVLM with an adapter, as a `Model`."""

import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from mscap_tf.model import Caption, Controls, ServingGraph
from mscap_tf.vlm.adapter import Adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.describer import Describer
from mscap_tf.vlm.runtime import Runtime
from mscap_tf.vlm.writer import Writer

SEED_SQUARES = 5


class Photo(NamedTuple):
    tokens: np.ndarray
    seed: int


class VisionLanguageModel:
    """It decodes one photo at a time, so that rounding cannot make a caption depend on a batch."""

    batch_size = 1

    def __init__(self, backbone: Backbone, adapter: Adapter, runtime: Runtime) -> None:
        self._backbone, self._adapter, self._runtime = backbone, adapter, runtime
        self._describer = Describer(backbone, adapter, runtime)
        self._writer = Writer(backbone, adapter, runtime)
        self._lock = threading.Lock()  # One photo already keeps every core busy.

    @property
    def styles(self) -> tuple[str, ...]:
        return self._adapter.styles

    def prepare(self, frames: Iterable[np.ndarray]) -> np.ndarray:
        return prepare(frames, self._backbone.sizes.image_size)[None]

    def encode(self, prepared: Sequence[np.ndarray]) -> list[Photo]:
        with self._lock:
            return [Photo(self._runtime.see(each), photo_seed(each)) for (each,) in prepared]

    def generate(self, encodings: Sequence[Photo], controls: Controls) -> list[list[Caption]]:
        return [self._captions(photo, controls) for photo in encodings]

    def save(self, folder: Path) -> None:
        self._adapter.save(folder)

    def serving_graph(self) -> ServingGraph:
        from mscap_tf.vlm.served.graph import serving_graph  # It imports TensorFlow.

        return serving_graph(self._backbone, self._adapter)

    def _captions(self, photo: Photo, controls: Controls) -> list[Caption]:
        with self._lock:
            scene, factual = self._describer.describe(photo.tokens, photo.seed, controls)
            return self._writer.restyle(scene, photo.seed, controls, factual) if scene else []


def prepare(frames: Iterable[np.ndarray], side: int) -> np.ndarray:
    """Returns uint8 [side, side, 3], squashed as in the model's own training.

    Of a clip it is the most typical frame, so neither a fade nor a title card.
    """
    resized = [
        Image.fromarray(each).resize((side, side), Image.Resampling.LANCZOS) for each in frames
    ]
    small = np.array([np.asarray(each.reduce(8)) for each in resized], np.float32)
    distances = np.abs(small - np.median(small, axis=0)).mean(axis=(1, 2, 3))
    return np.asarray(resized[distances.argmin()])


def photo_seed(pixels: np.ndarray) -> int:
    """Which of a grid's squares are the brighter: a number that resaving a photo seldom changes."""
    count, side = SEED_SQUARES, len(pixels) // SEED_SQUARES
    grid = pixels[: count * side, : count * side].reshape(count, side, count, -1)
    squares = grid.mean(axis=(1, 3)).ravel()
    return int((squares > squares.mean()) @ 2 ** np.arange(count**2))
