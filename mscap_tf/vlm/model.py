"""SmolVLM with an adapter and a memory, as a `Model`."""

import threading
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from mscap_tf.album import Album
from mscap_tf.data.words import has, words_of
from mscap_tf.errors import InputError
from mscap_tf.memory import tact
from mscap_tf.memory.added.style import Style
from mscap_tf.memory.composer import NOTHING_SEEN, Composer, Reading
from mscap_tf.memory.encoder import PhotoEncoder, square_picture
from mscap_tf.memory.matching import Matcher
from mscap_tf.memory.model import MemoryModel
from mscap_tf.memory.store import read_memory
from mscap_tf.model import Caption, Controls, ServingGraph
from mscap_tf.vlm.adapter import FACTUAL, Adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.describer import (
    CHECKED_SCENES,
    MIN_PRINT_SHARE,
    PRINT,
    Describer,
    Look,
    with_words,
)
from mscap_tf.vlm.detail import details
from mscap_tf.vlm.runtime import Runtime
from mscap_tf.vlm.writer import Writer

SEED_SQUARES = 5


class VisionLanguageModel:
    """It decodes one photo at a time, so that rounding cannot make a caption depend on a batch.

    An adapter with no memory, as training makes it, writes every caption itself, unchecked.
    """

    batch_size = 1

    def __init__(
        self,
        backbone: Backbone,
        adapter: Adapter,
        runtime: Runtime,
        runtime_name: str = "",
        added: Mapping[str, Style] | None = None,
    ) -> None:
        self._backbone, self._adapter, self._runtime = backbone, adapter, runtime
        self._describer = Describer(backbone, adapter, runtime)
        self._memory = read_memory(adapter.memory) if adapter.memory else None
        self._added, recall = added or {}, None
        if self._memory:
            self._encoder = PhotoEncoder(self._memory.siglip, runtime_name)
            self._matcher = Matcher(self._memory.scenes, self._memory.weights)
            recall = self._memory.scenes, self._matcher
        self._composer = Composer(recall, Writer(backbone, adapter, runtime), self._added)
        self._lock = threading.Lock()  # One photo already keeps every core busy.

    @property
    def styles(self) -> tuple[str, ...]:
        return (*self._adapter.styles, *self._added)

    def memory_alone(self) -> MemoryModel | None:
        return MemoryModel(self._memory, added=self._added) if self._memory else None

    def prepare(self, frames: Iterable[np.ndarray]) -> np.ndarray:
        return square_picture(frames, self._backbone.sizes.image_size)[None]

    def encode(self, prepared: Sequence[np.ndarray]) -> list[Reading]:
        with self._lock:
            return [self._read(each) for (each,) in prepared]

    def generate(
        self, encodings: Sequence[Reading], controls: Controls, album: Album | None = None
    ) -> list[list[Caption]]:
        if controls.keywords and not self._memory:
            raise InputError("this model has no memory, and so no keywords: the default model does")
        album = album or Album()
        with self._lock:
            if controls.detail and FACTUAL in controls.wanted(self.styles):
                encodings = list(map(self._with_details, encodings))
            return [self._composer.captions(e, self.styles, controls, album) for e in encodings]

    def serving_graph(self) -> ServingGraph:
        from mscap_tf.vlm.served.graph import serving_graph  # It imports TensorFlow.

        recall = (self._memory, self._encoder) if self._memory else None
        return serving_graph(self._backbone, self._adapter, recall, self._added)

    def _read(self, pixels: np.ndarray) -> Reading:
        tokens, seed = self._runtime.see(pixels), photo_seed(pixels)
        look = self._describer.look(tokens)
        if not self._memory:
            texts = self._describer.offer(look, ()).texts
            return Reading(dict.fromkeys(filter(None, texts)), None, seed, tokens=tokens)
        scenes, matcher = self._memory.scenes, self._matcher
        features = self._encoder(square_picture([pixels], self._encoder.image_size))
        near = matcher.nearby(features)
        match = matcher.match(near, CHECKED_SCENES)
        offer = self._describer.offer(look, [scenes.sentences[each] for each in match.scenes])
        match, chances = matcher.checked(near, match, offer, scenes.word_ids(offer.texts))
        descriptions = self._composer.reading(match, offer.texts, chances).descriptions
        share = near.shares @ [has(scenes.texts[each], PRINT) for each in near.scenes]
        if share > MIN_PRINT_SHARE or has(" ".join(descriptions), PRINT):
            descriptions = self._with_print(descriptions, look)
        return Reading(descriptions, match, seed, features, tokens)

    def _with_details(self, reading: Reading) -> Reading:
        if reading.tokens is None or not reading.descriptions:
            return reading
        # The best description may not name the people in the photo, as in "A family picnic."
        seen = self._matcher.evidence(reading.match) if reading.match else NOTHING_SEEN
        people = bool(tact.shows_anyone(seen, " ".join(reading.descriptions), has))
        best = next(iter(reading.descriptions))
        return reading._replace(details=details(self._describer, reading.tokens, best, people))

    def _with_print(
        self, descriptions: dict[str, float | None], look: Look
    ) -> dict[str, float | None]:
        """The best one stays too, for when the words are blocked or too many."""
        words, (best, chance) = self._describer.main_words(look), next(iter(descriptions.items()))
        is_news = set(words_of(words)) - set(words_of(best))
        return {with_words(best, words): chance} | descriptions if is_news else descriptions


def photo_seed(pixels: np.ndarray) -> int:
    """Which of a grid's squares are the brighter: a number that resaving a photo seldom changes."""
    count, side = SEED_SQUARES, len(pixels) // SEED_SQUARES
    grid = pixels[: count * side, : count * side].reshape(count, side, count, -1)
    squares = grid.mean(axis=(1, 3)).ravel()
    return int((squares > squares.mean()) @ 2 ** np.arange(count**2))
