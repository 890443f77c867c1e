"""From the corpus to training examples. Each epoch pairs scenes and patterns anew."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from mscap_tf.vlm.adapter import DESCRIBE, FACTUAL, GENERAL
from mscap_tf.vlm.corpus import Corpus, Scene
from mscap_tf.vlm.packing import Example, Span
from mscap_tf.vlm.prompts import MILD, NO_SUBJECT, SHORT, SHORTEST, STRONG, WORD_LIMITS, Prompts

# How often a scene also gets a caption of each other sort.
_FORM_RATES = {MILD: 0.15, STRONG: 0.15, SHORT: 0.3, SHORTEST: 0.15}
_VOICE_FORM_RATE = 0.04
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
                prompts.voice(voice, form),
                voice if voice in self._corpus.patterns else GENERAL,
                prompts.answer(text),
            )
            for voice, form, text in self._captions(scene, per_style)
        ]
        return Example(prefix, branches)

    def _captions(self, scene: Scene, per_style: int) -> Iterator[tuple[str, str, str]]:
        """Yields a voice, a form and a caption."""
        chance, patterns = self._random.random, self._corpus.patterns
        if scene.context:
            yield FACTUAL, "", scene.in_context
        for style, by_kind in patterns.items():
            for text in self._draw(_filled(scene, by_kind.get(scene.kind, ())), per_style):
                yield style, "", text
        for form, rate in _FORM_RATES.items():
            if chance() < rate:
                style = self._random.choice(list(patterns))
                yield from ((style, form, text) for text in self._in_form(scene, style, form))
        for form, brief in (SHORT, scene.short), (SHORTEST, _bare(scene).fill("{a}.")):
            if not scene.context and brief and chance() < _FORM_RATES[form] / 2:
                yield FACTUAL, form, brief
        for _ in range(self._voices_per_scene):
            yield from self._in_any_voice(scene)

    def _in_form(self, scene: Scene, style: str, form: str) -> list[str]:
        patterns = self._corpus.patterns[style]
        plain, extra = _filled(scene, patterns.get(scene.kind, ())), patterns.get(form, [])
        if form == MILD:
            texts = [f"{_description(scene)} {ending}" for ending in extra]
        elif form == STRONG:
            texts = [f"{text} {ending}" for text in plain for ending in extra]
        else:
            brief = replace(_bare(scene) if form == SHORTEST else scene, note="")
            texts = plain + _filled(brief, patterns.get(SHORT, ()))
            texts = [text for text in texts if len(text.split()) <= WORD_LIMITS[form]]
        return self._draw(texts, 1)

    def _in_any_voice(self, scene: Scene) -> Iterator[tuple[str, str, str]]:
        voice = self._random.choice(self._voices)
        texts = self._draw(_filled(scene, self._corpus.voices[voice]), 2)
        chance = self._random.random()
        if len(texts) == 2 and chance < _VOICE_FORM_RATE:
            yield voice, STRONG, " ".join(texts)
        elif texts and chance < 2 * _VOICE_FORM_RATE:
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
