"""SmolVLM with an adapter, as a `Model`."""

import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mscap_tf.model import Caption, Controls, ServingGraph
from mscap_tf.vlm.adapter import Adapter
from mscap_tf.vlm.base import Base
from mscap_tf.vlm.describer import Describer
from mscap_tf.vlm.pixels import photo_seed, prepare
from mscap_tf.vlm.runtime import Runtime
from mscap_tf.vlm.writer import Writer


class Photo(NamedTuple):
    tokens: np.ndarray
    seed: int


class VisionLanguageModel:
    """It decodes one photo at a time, so that rounding cannot make a caption depend on a batch."""

    batch_size = 1

    def __init__(self, base: Base, adapter: Adapter, runtime: Runtime) -> None:
        self._base, self._adapter, self._runtime = base, adapter, runtime
        self._describer = Describer(base, adapter, runtime)
        self._writer = Writer(base, adapter, runtime)
        self._lock = threading.Lock()  # One photo already keeps every core busy.

    @property
    def styles(self) -> tuple[str, ...]:
        return self._adapter.styles

    def prepare(self, frames: Iterable[np.ndarray]) -> np.ndarray:
        return prepare(frames, self._base.sizes.image_size)[None]

    def encode(self, prepared: Sequence[np.ndarray]) -> list[Photo]:
        with self._lock:
            return [Photo(self._runtime.see(each), photo_seed(each)) for (each,) in prepared]

    def generate(self, encodings: Sequence[Photo], controls: Controls) -> list[list[Caption]]:
        return [self._captions(photo, controls) for photo in encodings]

    def save(self, folder: Path) -> None:
        self._adapter.save(folder)

    def serving_graph(self) -> ServingGraph:
        from mscap_tf.vlm.served.graph import serving_graph  # It imports TensorFlow.

        return serving_graph(self._base, self._adapter)

    def _captions(self, photo: Photo, controls: Controls) -> list[Caption]:
        with self._lock:
            scene, factual = self._describer.describe(photo.tokens, photo.seed, controls)
            return self._writer.restyle(scene, photo.seed, controls, factual) if scene else []
