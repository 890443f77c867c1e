"""Restyle: the decoder's captions of a description, for what the memory cannot say."""

import functools
import math
from dataclasses import replace

import numpy as np

from mscap_tf.data.words import distinct, has, has_a_name
from mscap_tf.memory import tact
from mscap_tf.memory.composer import MILD_UP_TO, STRONG_FROM, within
from mscap_tf.model import Controls
from mscap_tf.support.hashing import mixed
from mscap_tf.vlm import prompts
from mscap_tf.vlm.adapter import GENERAL, Adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.prompts import MILD, SHORT, SHORTEST, STRONG, WORD_LIMITS, Probe
from mscap_tf.vlm.rules import is_allowed, repeats, sentence_digest
from mscap_tf.vlm.runtime import Runtime
from mscap_tf.vlm.search import ROOT, Draft, Node, Tree, drawn_tokens, log_odds, write_rows

MIN_LOG_PROBABILITY = math.log(0.05)
"""A less likely token means that the decoder has lost its sentence."""

MIN_PATTERN_LOG_PROBABILITY = math.log(0.6)
"""Built-in styles memorised their patterns, so a less likely token means that one fits badly."""

MIN_OPENING = math.log(0.001)
"""A less likely first token begins no sentence that the voice knows."""

NO_NAME, RAMBLES = -1000, -100
"""These outweigh any log-probability in a caption's merit."""

OPENINGS, MORE_PER_CAPTION = 4, 2
"""The first token chooses the pattern. This many are tried, and the rest is the likeliest text."""

_ORDINARY = tact.Situation(*[False] * 5)


class Writer:
    """Each voice is written by itself, so that none depends on which others are asked for."""

    def __init__(self, backbone: Backbone, adapter: Adapter, runtime: Runtime) -> None:
        self._backbone, self._adapter, self._runtime = backbone, adapter, runtime
        self._prompts = prompts.Prompts(backbone)
        self._ask = functools.lru_cache(32)(self._probe)  # An album often has one context.

    def sounds_sad(self, context: str) -> bool:
        is_listed = bool(has(context, tact.SORROW_TOLD))
        if not (sorrow := self._prompts.sorrow):
            return is_listed
        total = np.sum(self._ask(prompts.SAD, context)[1] * sorrow[0])
        return total + prompts.LISTED_SORROW * is_listed > sorrow[1]

    def sounds_flirtatious(self, voice: str) -> bool:
        if not self._adapter.memory:  # The probe suits the built-in SmolVLM, which has one.
            return False
        node, _ = self._ask(prompts.FLIRTATIOUS, voice)
        return log_odds(node, *self._prompts.flirting_or_not) > prompts.MIN_FLIRTING_ODDS

    def knows_strength(self, voice: str) -> bool:
        """A user's text shows their style at one strength only."""
        return voice not in self._adapter.added

    def write(
        self,
        scene: str,
        seed: int,
        voice: str,
        controls: Controls,
        situation: tact.Situation = _ORDINARY,
    ) -> list[str]:
        """Tries each variant until enough captions are confident. Returns the best first."""
        s = voice if voice in self._adapter.styles else GENERAL
        tree = Tree(self._backbone, self._runtime, {n: self._adapter.s[n] for n in (GENERAL, s)})
        read, seed = (
            self._read_scene(tree, scene, controls),
            mixed(seed, controls.seed, *voice.encode()),
        )
        variants = _variants(controls) if self.knows_strength(voice) else [""]
        is_pattern = voice in self._adapter.built_in and variants[0] not in (MILD, STRONG)
        enough = MIN_PATTERN_LOG_PROBABILITY if is_pattern else MIN_LOG_PROBABILITY
        wanted, found = controls.num_captions, list[tuple[str, float]]()
        for variant in variants:
            node = tree.read(read, (self._prompts.voice(voice, variant), s))
            openings = drawn_tokens(node, controls.temperature or 1.0, seed)
            drafts = [
                Draft(node, s, [each], controls.temperature, seed)
                for each in openings[: OPENINGS + MORE_PER_CAPTION * wanted]
            ]
            for each in write_rows(tree, drafts, self._prompts.end, self._prompts.full_stop):
                text = self._backbone.decode(each.tokens).strip()
                is_whole = each.tokens[-1] == self._prompts.end and each.scores[0] > MIN_OPENING
                if is_whole and self._may_keep(text, scene, controls, situation):
                    merit = min(*each.scores[1:], enough) + self._faults(text, voice, controls)
                    found.append((text, merit))
            if len(best := distinct(text for text, merit in found if merit == enough)) >= wanted:
                return best
        return distinct(text for text, _ in sorted(found, key=lambda each: -each[1]))[: wanted + 1]

    def _faults(self, text: str, voice: str, controls: Controls) -> float:
        context = controls.context
        lacks_name = has_a_name(context, context) and not has_a_name(text, context)
        return NO_NAME * lacks_name + RAMBLES * (voice in self._adapter.added and repeats(text))

    def _read_scene(self, tree: Tree, scene: str, controls: Controls) -> Node:
        node = tree.read(ROOT, (self._prompts.scene(scene, controls.context), GENERAL))
        kind = [int(node.log_probabilities.argmax())]
        if has(scene, tact.CHILD):
            kind = self._prompts.answer(prompts.CHILD_KIND)[:1]
        return tree.read(node, ([*kind, *self._prompts.after_kind], GENERAL))

    def _may_keep(
        self, text: str, scene: str, controls: Controls, situation: tact.Situation
    ) -> bool:
        unsaid = replace(controls, block_words=(*controls.block_words, *tact.AIDS))
        return (
            any(within([text], unsaid))
            and is_allowed(
                text, f"{scene} {controls.context}", situation.people, situation.innocent
            )
            and sentence_digest(text) not in self._adapter.learned_sentences
        )

    def _probe(self, probe: Probe, text: str) -> tuple[Node, np.ndarray]:
        tree = Tree(self._backbone, self._runtime, {GENERAL: self._adapter.s[GENERAL]})
        tokens = [self._prompts.start, *self._backbone.encode(probe.before + text + probe.after)]
        node = tree.read(ROOT, (tokens, None))
        return node, tree.mean_values(node, self._prompts.reply_length)


def _variants(controls: Controls) -> list[str]:
    """The variants to try, longest first. A caption that runs over is dropped, never cut."""
    strength = controls.style_strength
    variant = MILD if strength <= MILD_UP_TO else STRONG if strength >= STRONG_FROM else ""
    if not (limit := controls.max_words):
        return [variant]
    longer = list(dict.fromkeys([variant, ""])) if limit > WORD_LIMITS[SHORT] else []
    return [*longer, *([SHORT] if limit > WORD_LIMITS[SHORTEST] else []), SHORTEST]
