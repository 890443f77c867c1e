"""From what was seen in a photo to its captions, by the controls, with tact and without repeats."""

import functools
import itertools
import logging
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from mscap_tf.album import Album
from mscap_tf.data.records import FACTUAL
from mscap_tf.data.words import any_of, distinct, has, has_a_name
from mscap_tf.memory import tact, voices
from mscap_tf.memory.added.style import Style, best_wordings, fitting_lines
from mscap_tf.memory.critic import FACTUAL_WORTH, NUMPY, TRUE
from mscap_tf.memory.keywords import keywords
from mscap_tf.memory.matching import FITS, Match, Matcher
from mscap_tf.memory.scenes import NONE, Scenes
from mscap_tf.memory.store import in_tone
from mscap_tf.model import Caption, Controls
from mscap_tf.support.hashing import gumbel

_log = logging.getLogger(__name__)

MILD_UP_TO, STRONG_FROM = 0.6, 1.4
NOTHING_SEEN = tact.Evidence(*[np.False_] * 4)

BEFORE_ANOTHER = (r"( (#\S+|x+|[^ -~]+))+$", ""), ("([a-zA-Z0-9])$", r"\1.")
"""What a caption needs if another follows it: no hashtags or emoji, and a full stop."""

_SHORTLIST = 6
_NO_FIT = "none fits the photo and keeps to the limits"
_DECLINED = "a flirtatious voice is declined where a child may be pictured or named"
_NO_GENTLE_WORDS = "the subject may be a sad one, and no gentle caption keeps to the limits"


class Reading(NamedTuple):
    """What was seen in a photo, whatever is then asked of it.

    Attributes:
        descriptions: Factual captions, best first, each with its chance of being true, if known.
        match: Its scenes, if the model has a memory.
        seed: Decides what is drawn for this photo.
        features: SigLIP's, for the scenes that an added style brings.
        tokens: SmolVLM's, for more questions about the photo.
        details: Sentences to follow a description, best first.
    """

    descriptions: dict[str, float | None]
    match: Match | None
    seed: int
    features: np.ndarray | None = None
    tokens: np.ndarray | None = None
    details: Sequence[str] = ()


class _Photo(NamedTuple):
    """`lines` gives the memory's lines that fit, for a lover's style or for any other."""

    reading: Reading
    situation: tact.Situation
    lines: Callable[[bool], np.ndarray]

    @property
    def is_sad(self) -> bool:
        return bool(self.situation.sad_photo or self.situation.sad_context)


class Decoder(Protocol):
    """What a language model adds to the memory."""

    def sounds_sad(self, context: str) -> bool: ...

    def sounds_flirtatious(self, voice: str) -> bool: ...

    def knows_strength(self, voice: str) -> bool: ...

    def write(
        self, scene: str, seed: int, voice: str, controls: Controls, situation: tact.Situation
    ) -> list[str]:
        """Returns captions of a description, best first."""


class Composer:
    def __init__(
        self,
        memory: tuple[Scenes, Matcher] | None,
        decoder: Decoder | None,
        added: Mapping[str, Style] | None = None,
    ) -> None:
        self._memory, self._decoder, self._added = memory, decoder, added or {}

    def reading(
        self, match: Match, texts: Sequence[str] = (), chances: np.ndarray | None = None
    ) -> Reading:
        """Ranks the scenes as descriptions, together with any other `texts` and their chances."""
        assert self._memory
        scenes, matcher = self._memory
        numbers, own = matcher.widened(match)
        texts = [*texts, *(scenes.sentences[each] for each in numbers)]
        chances = own if chances is None else np.concatenate([chances, own])
        descriptions: dict[str, float | None] = {}
        for place in np.argsort(-chances @ FACTUAL_WORTH, kind="stable"):
            if texts[place] and (chances[place, TRUE] >= FITS or not descriptions):
                descriptions.setdefault(texts[place], round(float(chances[place, TRUE]), 2))
        return Reading(descriptions, match, int(match.scenes[0]))

    def captions(
        self, reading: Reading, styles: Sequence[str], controls: Controls, album: Album
    ) -> list[Caption]:
        best, context = next(iter(reading.descriptions), ""), controls.context
        seen = NOTHING_SEEN
        if self._memory and reading.match:
            seen = self._memory[1].evidence(reading.match, unchecked=not self._decoder)
        sounds_sad = np.bool_(context and self._decoder and self._decoder.sounds_sad(context))
        situation = tact.situation(seen, best, context, sounds_sad, has)
        if tact.names_someone_absent(
            context, " ".join(reading.descriptions), situation.people, has
        ):
            _log.warning(
                "The context %r was left out of %r, which lacks its subject.", context, best
            )
            controls = replace(controls, context="")

        lines = functools.cache(functools.partial(self._lines, reading, situation))
        photo, captions = _Photo(reading, situation, lines), []
        for style in controls.wanted(styles):
            if style == FACTUAL or not controls.style_strength:
                own = self._factual(reading, style, controls)
            else:
                own = self._styled(photo, style, styles, controls, album)
                for each in own:
                    album.add(style, each.text)
            captions += own
        words = self._keywords(reading, controls) if controls.keywords else ()
        return [replace(each, keywords=words) for each in captions]

    def _factual(self, reading: Reading, style: str, controls: Controls) -> list[Caption]:
        texts = within(list(reading.descriptions), controls)
        texts = distinct(_drawn(texts, reading.seed, controls) if controls.temperature else texts)
        captions = []
        for whole, text in _with_context(texts, controls).items():
            caption = Caption(style, whole, confidence=reading.descriptions[text])
            for detail in reading.details:
                for longer in within([f"{caption} {detail}"], controls):
                    caption = Caption(style, longer)  # The critic has judged only one sentence.
            captions.append(caption)
        return captions or [Caption(style, "", _NO_FIT)]

    def _styled(
        self, photo: _Photo, style: str, styles: Sequence[str], controls: Controls, album: Album
    ) -> list[Caption]:
        reading, situation, strength = photo.reading, photo.situation, controls.style_strength
        is_words = style not in styles and not photo.is_sad
        named = voices.library().find(style) if is_words and self._memory else None
        if is_words and self._is_declined(photo, style, named or ()):
            return [Caption(style, "", _DECLINED)]
        ideas = self._in_added_style(photo, style, controls) if style in self._added else {}
        if named:
            ideas = self._in_voice(photo, style, named, controls, album)
        texts = list(ideas) or within(self._recalled(photo, style), controls)
        texts = _drawn(texts, reading.seed, controls)
        if not texts and photo.is_sad:
            return [Caption(style, "", _NO_GENTLE_WORDS)]
        if not texts and style not in self._added and (decoder := self._decoder):
            if situation.innocent and has(style, tact.FLIRTING):
                return [Caption(style, "", _DECLINED)]
            # The decoder copies from its scene, so that must lack the blocked words too.
            for scene in _mentionable(list(reading.descriptions), controls)[:1]:
                texts = decoder.write(scene, reading.seed, style, controls, situation)
            strength = 1 if decoder.knows_strength(style) else strength
        texts = distinct(album.freshest_first(style, texts, lambda text: ideas.get(text, text)))
        if strength <= MILD_UP_TO:
            plain = within(list(reading.descriptions), controls)[:1]
            joined = [f"{each} {text}" for each in plain for text in texts]
        else:
            pairs = itertools.pairwise(texts) if strength >= STRONG_FROM else ()
            joined = [f"{_before_another(first)} {second}" for first, second in pairs]
        texts = within(joined, controls) or texts
        captions = [Caption(style, each) for each in _with_context(texts, controls)]
        return captions or [Caption(style, "", _NO_FIT)]

    def _is_declined(self, photo: _Photo, words: str, named: Sequence[voices.Voice]) -> bool:
        """The decoder is asked only about a voice that it would have to write itself."""
        return bool(photo.situation.innocent) and bool(
            any(each.flirts for each in named)
            or has(words, tact.FLIRTING)
            or (not named and self._decoder and self._decoder.sounds_flirtatious(words))
        )

    def _lines(self, reading: Reading, situation: tact.Situation, for_a_lover: bool) -> np.ndarray:
        assert self._memory and reading.match
        lines = self._memory[1].lines(reading.match, situation, np.bool_(for_a_lover))
        return lines[lines >= 0]

    def _recalled(self, photo: _Photo, style: str) -> list[str]:
        """In sorrow, a voice that the memory lacks gets the gentle words of its first style."""
        if not self._memory:
            return []
        by_style = self._memory[0].captions
        if style not in by_style and not photo.is_sad:
            return []
        captions = by_style.get(style) or next(iter(by_style.values()))
        return [captions[line] for line in photo.lines(bool(has(style, tact.FLIRTING)))]

    def _in_added_style(self, photo: _Photo, name: str, controls: Controls) -> dict[str, str]:
        assert self._memory
        (scenes, matcher), style = self._memory, self._added[name]
        lines = fitting_lines(
            NUMPY,
            matcher,
            style.embeddings,
            photo.reading.features,
            photo.lines(style.is_a_lovers or bool(has(name, tact.FLIRTING))),
            np.bool_(photo.is_sad),
            len(scenes.line_scenes),
        )
        return best_wordings(style, scenes, lines[lines >= 0], _allowing(photo, controls))

    def _in_voice(
        self, photo: _Photo, words: str, named: voices.Named, controls: Controls, album: Album
    ) -> dict[str, str]:
        assert self._memory
        scenes, tone = self._memory[0], named.role.tone
        lines = photo.lines(bool(has(tone, tact.FLIRTING))) if tone != NONE else ()
        shown = dict.fromkeys(scenes.line_scenes[photo.lines(False)])
        subjects = (voices.subject_of(scenes, each) for each in shown)
        mentionable = (each for each in subjects if _mentionable([each.thing], controls))
        return voices.captions(
            named,
            list(filter(None, (in_tone(scenes, tone, line) for line in lines))),
            list(itertools.islice(mentionable, voices.SUBJECTS)),
            turn=photo.reading.seed,
            freshest_first=functools.partial(album.freshest_first, words),
            is_allowed=_allowing(photo, controls),
        )

    def _keywords(self, reading: Reading, controls: Controls) -> tuple[str, ...]:
        assert self._memory
        found = keywords(reading.descriptions, self._memory[0])
        return tuple(within(found, replace(controls, max_words=None)))


def within(texts: Sequence[str], controls: Controls) -> list[str]:
    return list(filter(_keeping_to(controls), texts))


def _keeping_to(controls: Controls) -> Callable[[str], bool]:
    blocked, limit = any_of(controls.blocked), controls.max_words or math.inf
    return lambda text: len(text.split()) <= limit and not blocked.search(text.casefold())


def _allowing(photo: _Photo, controls: Controls) -> Callable[[str], bool]:
    is_within, innocent = _keeping_to(controls), photo.situation.innocent
    return lambda text: is_within(text) and not (innocent and has(text, tact.NOT_BESIDE_A_CHILD))


def _mentionable(scenes: Sequence[str], controls: Controls) -> list[str]:
    """Those that a caption may copy from."""
    return within(scenes, Controls(block_words=(*controls.block_words, *tact.AIDS)))


def _before_another(text: str) -> str:
    for pattern, replacement in BEFORE_ANOTHER:
        text = re.sub(pattern, replacement, text)
    return text


def _drawn(texts: list[str], seed: int, controls: Controls) -> list[str]:
    """Reorders the best few: by chance at a temperature, and otherwise as the seed says."""
    best, rest = texts[:_SHORTLIST], texts[_SHORTLIST:]
    if controls.temperature:
        places = np.arange(len(best))
        noise = 2 * controls.temperature * gumbel(seed, controls.seed, places)
        return [*(best[place] for place in np.argsort(places - noise)), *rest]
    first = 1 + (controls.seed - 1) % (len(best) - 1) if controls.seed and len(best) > 1 else 0
    return [*best[first:], *best[:first], *rest]


def _with_context(texts: Sequence[str], controls: Controls) -> dict[str, str]:
    """Maps each caption to the text in it. The context comes first, unless it would not fit."""
    lead = re.sub(r"^[a-z]+(?= |$)", lambda word: word[0].capitalize(), controls.context)
    lead = re.sub(r"([^.!?])$", r"\1.", lead)
    wholes = {t if has_a_name(t, controls.context) else f"{lead} {t}".strip(): t for t in texts}
    fitting = {each: wholes[each] for each in within(list(wholes), controls)}
    chosen = fitting or {each: each for each in texts}
    return dict(itertools.islice(chosen.items(), controls.num_captions))
