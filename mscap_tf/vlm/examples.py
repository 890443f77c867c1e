"""From the corpus to training examples. Each epoch pairs scenes and patterns anew."""

import functools
import hashlib
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import ImageColor

from mscap_tf.media.photos import read_photo
from mscap_tf.memory.encoder import square_picture
from mscap_tf.support.arrays import read_arrays, write_arrays
from mscap_tf.support.files import cache_dir
from mscap_tf.support.litert import run_network
from mscap_tf.support.progress import progress_bar
from mscap_tf.vlm.adapter import DESCRIBE, FACTUAL, GENERAL
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.corpus import Corpus, Scene
from mscap_tf.vlm.prompts import MILD, NO_SUBJECT, SHORT, SHORTEST, STRONG, WORD_LIMITS, Prompts
from mscap_tf.vlm.runtime import open_vision
from mscap_tf.vlm.task import Example, Span

# How often a scene also gets a caption of each other sort.
_VARIANT_RATES = {MILD: 0.15, STRONG: 0.15, SHORT: 0.3, SHORTEST: 0.15}
_VOICE_VARIANT_RATE = 0.04
# These few tokens decide everything after them.
_KIND_WEIGHT = 3.0
_DESCRIPTION_WEIGHT = 1.5


class Examples:
    def __init__(self, corpus: Corpus, prompts: Prompts, voices_per_scene: int, seed: int) -> None:
        self._corpus, self._prompts, self._random = corpus, prompts, random.Random(seed)
        self._voices = list(corpus.voices)
        self._voices_per_scene = voices_per_scene if corpus.voices else 0

    def of_scenes(self, scenes: Iterable[Scene], per_style: int) -> Iterator[Example]:
        """A scene that has a context comes once without it and once with it."""
        for scene in scenes:
            yield self._example(replace(scene, context="", name="", note=""), per_style)
            if scene.context:
                yield self._example(scene, 1)

    def of_photos(self, photos: Iterable[tuple[np.ndarray, str]]) -> Iterator[Example]:
        prompts = self._prompts
        for tokens, description in photos:
            answer = prompts.answer(description)
            branch = Span(prompts.describe, DESCRIBE, answer, _DESCRIPTION_WEIGHT)
            yield Example([Span(prompts.before_photo), Span(tokens)], [branch])

    def reversed(self) -> Iterator[Example]:
        prompts = self._prompts
        for sentence, scene, subject in self._corpus.reverse:
            branches = [
                Span(prompts.to_scene, GENERAL, prompts.answer(scene)),
                Span(prompts.to_subject, GENERAL, prompts.answer(subject or NO_SUBJECT)),
            ]
            yield Example([Span(prompts.sentence(sentence), GENERAL)], branches)

    def _example(self, scene: Scene, per_style: int) -> Example:
        prompts = self._prompts
        kind = prompts.answer(scene.kind)[:1]
        prefix = [
            Span(prompts.scene(scene.scene, scene.context), GENERAL, kind, _KIND_WEIGHT),
            Span([*kind, *prompts.after_kind], GENERAL),
        ]
        branches = [
            Span(
                prompts.voice(voice, variant),
                voice if voice in self._corpus.patterns else GENERAL,
                prompts.answer(text),
            )
            for voice, variant, text in self._captions(scene, per_style)
        ]
        return Example(prefix, branches)

    def _captions(self, scene: Scene, per_style: int) -> Iterator[tuple[str, str, str]]:
        """Yields a voice, a variant and a caption."""
        chance, patterns = self._random.random, self._corpus.patterns
        if scene.context:
            yield FACTUAL, "", scene.in_context
        for style, by_kind in patterns.items():
            for text in self._draw(_filled(scene, by_kind.get(scene.kind, ())), per_style):
                yield style, "", text
        for variant, rate in _VARIANT_RATES.items():
            if chance() < rate:
                style = self._random.choice(list(patterns))
                yield from (
                    (style, variant, text) for text in self._in_variant(scene, style, variant)
                )
        for variant, brief in (SHORT, scene.short), (SHORTEST, _bare(scene).fill("{a}.")):
            if not scene.context and brief and chance() < _VARIANT_RATES[variant] / 2:
                yield FACTUAL, variant, brief
        for _ in range(self._voices_per_scene):
            yield from self._in_any_voice(scene)

    def _in_variant(self, scene: Scene, style: str, variant: str) -> list[str]:
        patterns = self._corpus.patterns[style]
        plain, extra = _filled(scene, patterns.get(scene.kind, ())), patterns.get(variant, [])
        if variant == MILD:
            texts = [f"{_description(scene)} {ending}" for ending in extra]
        elif variant == STRONG:
            texts = [f"{text} {ending}" for text in plain for ending in extra]
        else:
            brief = replace(_bare(scene) if variant == SHORTEST else scene, note="")
            texts = plain + _filled(brief, patterns.get(SHORT, ()))
            texts = [text for text in texts if len(text.split()) <= WORD_LIMITS[variant]]
        return self._draw(texts, 1)

    def _in_any_voice(self, scene: Scene) -> Iterator[tuple[str, str, str]]:
        voice = self._random.choice(self._voices)
        texts = self._draw(_filled(scene, self._corpus.voices[voice]), 2)
        chance = self._random.random()
        if len(texts) == 2 and chance < _VOICE_VARIANT_RATE:
            yield voice, STRONG, " ".join(texts)
        elif texts and chance < 2 * _VOICE_VARIANT_RATE:
            yield voice, MILD, f"{_description(scene)} {texts[0]}"
        elif texts:
            is_short = len(texts[0].split()) <= WORD_LIMITS[SHORT] and chance > 0.3
            yield voice, SHORT if is_short else "", texts[0]

    def _draw(self, texts: Sequence[str], count: int) -> list[str]:
        return self._random.sample(texts, min(count, len(texts)))


def _filled(scene: Scene, patterns: Iterable[str]) -> list[str]:
    return [text for pattern in patterns if (text := scene.fill(pattern))]


def _description(scene: Scene) -> str:
    return scene.in_context if scene.context else scene.scene


def _bare(scene: Scene) -> Scene:
    """The scene with a subject of one word, after any article."""
    noun = scene.subject.rpartition(" ")[2]
    article = "an " if noun.startswith(tuple("aeiou")) else "a "
    return replace(scene, subject=article + noun if scene.noun != scene.subject else noun)


_BLANK_COLOURS = "black white black white black gray gray blue red green black white".split()


class CachedVision:
    """The int8 tower, as in use, for photos that are seen again and again."""

    def __init__(self, backbone: Backbone) -> None:
        self._folder = cache_dir() / "photo_tokens" / backbone.fingerprint
        self._vision = functools.cache(lambda: open_vision(backbone))

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        path = self._folder / f"{hashlib.sha256(pixels.tobytes()).hexdigest()[:32]}.npz"
        if not path.exists():
            write_arrays(path, {"tokens": run_network(self._vision(), pixels)})
        return read_arrays(path)["tokens"]


def described_photos(
    backbone: Backbone, folder: Path, descriptions: Mapping[str, str]
) -> list[tuple[np.ndarray, str]]:
    """Returns each photo's tokens, with its description."""
    vision, count = CachedVision(backbone), len(descriptions) + len(_BLANK_COLOURS)
    pictures = _pictures(folder, descriptions, backbone.sizes.image_size)
    return [
        (vision(pixels), description)
        for pixels, description in progress_bar("Encoding photos", count, iterable=pictures)
    ]


def _pictures(
    folder: Path, descriptions: Mapping[str, str], side: int
) -> Iterator[tuple[np.ndarray, str]]:
    for name, description in descriptions.items():
        yield square_picture([read_photo(folder / name)], side), description
    # Untuned, the model sees a night sky or a wall in a picture of nothing.
    random = np.random.default_rng(0)
    for number, colour in enumerate(_BLANK_COLOURS):
        grain = random.normal(0, number // 2 % 3 * 2, (side, side, 1))
        pixels = np.clip(ImageColor.getrgb(colour) + grain, 0, 255).astype(np.uint8)
        yield pixels, f"A plain {colour} image."
