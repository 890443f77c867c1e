"""Restyle: from a description to its captions, in any voices at once."""

import itertools
import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

from mscap_tf.model import Caption, Controls
from mscap_tf.support.hashing import mixed
from mscap_tf.vlm.adapter import FACTUAL, GENERAL, Adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.prompts import CHILD_KIND, MILD, SHORT, SHORTEST, STRONG, WORD_LIMITS, Prompts
from mscap_tf.vlm.rules import Rules, has_child, is_new, names_in, repeats, sentence_digest
from mscap_tf.vlm.runtime import STYLES_AT_ONCE, Runtime
from mscap_tf.vlm.search import ROOT, Hypothesis, Job, Search, Searcher, Tree

_log = logging.getLogger(__name__)

MILD_UP_TO, STRONG_FROM = 0.6, 1.4

MIN_LOG_PROBABILITY = math.log(0.05)
"""A less likely token means that a rule pushed the decoder off its sentence."""

MIN_PATTERN_LOG_PROBABILITY = math.log(0.6)
"""Built-in styles memorised their patterns, so a less likely token means that one fits badly."""

ROUNDS = 3
"""Openings that may be tried, in each variant, for each caption wanted."""


class Request(NamedTuple):
    """One voice's captions of one scene."""

    voice: str
    s: str
    rules: Rules
    seed: int


class Writer:
    def __init__(self, backbone: Backbone, adapter: Adapter, runtime: Runtime) -> None:
        self._backbone, self._adapter, self._runtime = backbone, adapter, runtime
        self._prompts = Prompts(backbone)
        self._searcher = Searcher(backbone, self._prompts.end)

    def restyle(
        self, scene: str, seed: int, controls: Controls, factual: Sequence[str] = ()
    ) -> list[Caption]:
        """`factual` has the descriptions to offer as factual captions, if not just `scene`.

        A styled caption that cannot be written within the limits gives way to the factual one.
        """
        asked = controls.wanted(self._adapter.styles)
        voices = [name if controls.style_strength else FACTUAL for name in asked]
        plain = list(factual or [scene])
        texts: dict[str, list[str]] = {FACTUAL: []}
        if not controls.context:
            texts[FACTUAL] = [text for text in plain if _fits(text, controls)]
        names = iter([name for name in dict.fromkeys(voices) if not texts.get(name)])
        while group := list(itertools.islice(names, STYLES_AT_ONCE - 1)):
            texts |= zip(group, self._write(scene, seed, controls, group), strict=True)
        if lacking := [name for name in voices if not texts[name]]:
            _log.warning("No %s caption of %r keeps to the limits.", " or ".join(lacking), scene)
            texts[FACTUAL] = texts[FACTUAL] or self._write(scene, seed, controls, [FACTUAL])[0]
        return [
            Caption(name, text)
            for name, voice in zip(asked, voices, strict=True)
            for text in texts[voice] or texts[FACTUAL][:1]
        ]

    def _write(
        self, scene: str, seed: int, controls: Controls, voices: list[str]
    ) -> list[list[str]]:
        requests = [
            Request(
                voice,
                voice if voice in self._adapter.styles[1:] else GENERAL,
                Rules.for_scene(f"{scene} {controls.context}", controls.blocked, voice != FACTUAL),
                mixed(seed, controls.seed, *voice.encode()),
            )
            for voice in voices
        ]
        s = {
            name: self._adapter.s[name] for name in (GENERAL, *(request.s for request in requests))
        }
        tree = Tree(self._backbone, self._runtime, s)
        node = tree.read(ROOT, (self._prompts.scene(scene, controls.context), GENERAL))
        kind = [int(node.log_probabilities.argmax())]
        if has_child(scene):
            kind = self._prompts.answer(CHILD_KIND)[:1]
        node = tree.read(node, ([*kind, *self._prompts.after_kind], GENERAL))
        return self._searcher.run_jobs(
            tree, node, [self._job(request, scene, controls) for request in requests]
        )

    def _job(self, request: Request, scene: str, controls: Controls) -> Job:
        is_added, variant = request.voice in self._adapter.added, _variant(request.voice, controls)
        count = controls.num_captions
        if not is_added:
            return (
                yield from self._captions(request, controls, _variants(variant, controls), count)
            )
        # A user's text shows the voice at one strength only, so the others are put together.
        texts = yield from self._captions(request, controls, [""], count + (variant == STRONG))
        if variant == MILD:
            joined = [f"{scene} {text}" for text in texts]
        else:
            joined = [" ".join(pair) for pair in itertools.pairwise(texts)] if variant else []
        return [text for text in joined if _fits(text, controls)] or texts[:count]

    def _captions(
        self, request: Request, controls: Controls, variants: list[str], count: int
    ) -> Job:
        """Tries each variant in turn, and more openings, until enough are confident."""
        searcher, found = self._searcher, list[Hypothesis]()
        penalty = controls.search.length_penalty or 0.0
        names = names_in(controls.context)

        is_pattern = request.voice in self._adapter.built_in[1:] and not controls.temperature
        threshold = (
            MIN_PATTERN_LOG_PROBABILITY
            if is_pattern and variants[0] not in (MILD, STRONG)
            else MIN_LOG_PROBABILITY
        )

        def merit(each: Hypothesis) -> tuple[bool, bool, float]:
            text = searcher.text(each.tokens)
            has_name = not names or any(name in text for name in names)
            rambles = request.voice in self._adapter.added and repeats(text)
            return has_name, not rambles, min(*each.scores[1:], threshold)

        def is_confident(each: Hypothesis) -> bool:
            return merit(each) == (True, True, threshold)

        def best(candidates: list[Hypothesis]) -> list[str]:
            texts: list[str] = []
            for each in candidates:
                if is_new(text := searcher.text(each.tokens), texts):
                    texts.append(text)
            return texts[:count]

        for variant in variants:
            node = yield self._prompts.voice(request.voice, variant), request.s
            assert node
            is_plain = request.voice == FACTUAL and not controls.temperature
            temperature = controls.temperature or 1.0
            openings = searcher.openings(
                node, request.rules, temperature, None if is_plain else request.seed
            )
            for start in range(0, ROUNDS * count, count):
                searches = [
                    Search(request.s, request.rules, [each], *_breadth(controls), request.seed)
                    for each in openings[start : start + count]
                ]
                yield searches
                new = [search.best(penalty) for search in searches if search.finished]
                found += [each for each in new if self._may_keep(each, controls)]
                if len(confident := best(list(filter(is_confident, found)))) == count:
                    return confident
        return best(sorted(found, key=merit, reverse=True))

    def _may_keep(self, caption: Hypothesis, controls: Controls) -> bool:
        text = self._searcher.text(caption.tokens)
        return (
            _fits(text, controls) and sentence_digest(text) not in self._adapter.learned_sentences
        )


def _variant(voice: str, controls: Controls) -> str:
    if voice == FACTUAL or MILD_UP_TO < controls.style_strength < STRONG_FROM:
        return ""
    return MILD if controls.style_strength <= MILD_UP_TO else STRONG


def _variants(variant: str, controls: Controls) -> list[str]:
    """The variants to try, longest first. A caption that runs over is dropped, never cut."""
    if not (limit := controls.max_words):
        return [variant]
    longer = list(dict.fromkeys([variant, ""])) if limit > WORD_LIMITS[SHORT] else []
    return [*longer, *([SHORT] if limit > WORD_LIMITS[SHORTEST] else []), SHORTEST]


def _breadth(controls: Controls) -> tuple[int, float]:
    return 1 if controls.temperature else controls.search.beam_size or 1, controls.temperature


def _fits(text: str, controls: Controls) -> bool:
    return len(text.split()) <= (controls.max_words or math.inf)
