"""The memory alone, as a `Model`. Its factual caption is the scene."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, Self, runtime_checkable

import numpy as np

from mscap_tf.album import Album
from mscap_tf.errors import InputError
from mscap_tf.memory import voices
from mscap_tf.memory.added.style import Style
from mscap_tf.memory.composer import Composer, Reading
from mscap_tf.memory.encoder import PhotoEncoder, square_picture
from mscap_tf.memory.matching import Matcher
from mscap_tf.memory.store import Memory
from mscap_tf.model import Caption, Controls, ServingGraph


class MemoryModel:
    batch_size = 1

    def __init__(
        self, memory: Memory, runtime: str = "", added: Mapping[str, Style] | None = None
    ) -> None:
        self._memory, self._encoder = memory, PhotoEncoder(memory.siglip, runtime, merging=True)
        self._matcher = Matcher(memory.scenes, memory.weights)
        self._added = added or {}
        self._composer = Composer((memory.scenes, self._matcher), None, self._added)

    @property
    def styles(self) -> tuple[str, ...]:
        return (*self._memory.styles, *self._added)

    @property
    def feature_size(self) -> int:
        return self._memory.weights["embeddings"].shape[1]

    def memory_alone(self) -> Self:
        return self

    def prepare(self, frames: Iterable[np.ndarray]) -> np.ndarray:
        return square_picture(frames, self._encoder.image_size)[None]

    def encode(self, prepared: Sequence[np.ndarray]) -> list[Reading]:
        return [self.read(self._encoder(each)) for (each,) in prepared]

    def read(self, features: np.ndarray) -> Reading:
        match = self._matcher.unchecked(self._matcher.nearby(features))
        return self._composer.reading(match)._replace(features=features)

    def generate(
        self, encodings: Sequence[Reading], controls: Controls, album: Album | None = None
    ) -> list[list[Caption]]:
        if controls.context or controls.detail:
            raise InputError("this model takes no context or detail: the default model does")
        for voice in controls.voice:
            if voice not in self.styles and not voices.library().find(voice):
                raise InputError(
                    f"this model knows no voice like {voice!r}: name a mood, job, character or "
                    "kind of text in other words, or use the default model, which takes any"
                )
        album = album or Album()
        return [self._composer.captions(each, self.styles, controls, album) for each in encodings]

    def serving_graph(self) -> ServingGraph:
        from mscap_tf.memory.served import serving_graph  # It imports TensorFlow.

        return serving_graph(self._memory, self._encoder, self._added)


@runtime_checkable
class RecallingModel(Protocol):
    """A model that may have a memory, which needs only a photo's features to caption it."""

    def memory_alone(self) -> MemoryModel | None:
        """Returns that memory, with the model's added styles."""
