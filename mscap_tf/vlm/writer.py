"""Restyle: from a description to its captions, in any voices at once."""

import itertools
import logging
import math
from collections.abc import Generator, Sequence
from typing import NamedTuple

from mscap_tf.model import Caption, Controls
from mscap_tf.vlm.adapter import FACTUAL, GENERAL, Adapter
from mscap_tf.vlm.base import Base
from mscap_tf.vlm.hashing import mixed
from mscap_tf.vlm.prompts import CHILD_KIND, MILD, SHORT, SHORTEST, STRONG, WORD_LIMITS, Prompts
from mscap_tf.vlm.rules import Rules, has_child, is_new, names_in, repeats, sentence_digest
from mscap_tf.vlm.runtime import STYLES_AT_ONCE, Runtime
from mscap_tf.vlm.search import Hypothesis, Search, Searcher
from mscap_tf.vlm.tree import ROOT, Node, Tree

_log = logging.getLogger(__name__)

MILD_UP_TO, STRONG_FROM = 0.6, 1.4

DOUBT = math.log(0.05)
"""A token less likely than this means that a rule forced a detour."""

PATTERN_DOUBT = math.log(0.6)
"""A built-in style knows its patterns by heart. Below this it has lost one, or that fits badly."""

ROUNDS = 3
"""Openings that may be tried, in each form, for each caption wanted."""


class _Wish(NamedTuple):
    """One voice's captions of one scene."""

    voice: str
    s: str
    rules: Rules
    seed: int


# A job asks for a prompt to be read, or for searches to be run, and returns its captions. All jobs
# take each step together, since a step costs little more for many rows than for one.
_Prompt = tuple[list[int], str]
_Job = Generator[_Prompt | list[Search], Node | None, list[str]]


class Writer:
    def __init__(self, base: Base, adapter: Adapter, runtime: Runtime) -> None:
        self._base, self._adapter, self._runtime = base, adapter, runtime
        self._prompts = Prompts(base)
        self._searcher = Searcher(base, self._prompts.end)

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
        wishes = [
            _Wish(
                voice,
                voice if voice in self._adapter.styles[1:] else GENERAL,
                Rules.for_scene(f"{scene} {controls.context}", controls.blocked, voice != FACTUAL),
                mixed(seed, controls.seed, *voice.encode()),
            )
            for voice in voices
        ]
        s = {name: self._adapter.s[name] for name in (GENERAL, *(wish.s for wish in wishes))}
        tree = Tree(self._base, self._runtime, s)
        node = tree.read(ROOT, (self._prompts.scene(scene, controls.context), GENERAL))
        kind = [int(node.log_probabilities.argmax())]
        if has_child(scene):
            kind = self._prompts.answer(CHILD_KIND)[:1]
        node = tree.read(node, ([*kind, *self._prompts.after_kind], GENERAL))
        return self._run(tree, node, [self._job(wish, scene, controls) for wish in wishes])

    def _run(self, tree: Tree, scene: Node, jobs: list[_Job]) -> list[list[str]]:
        results: list[list[str]] = [[] for _ in jobs]
        replies: dict[int, Node | None] = dict.fromkeys(range(len(jobs)))
        while replies:
            asks = {}
            for number, reply in replies.items():
                try:
                    asks[number] = jobs[number].send(reply)
                except StopIteration as stop:
                    results[number] = stop.value
            prompts = {number: ask for number, ask in asks.items() if isinstance(ask, tuple)}
            nodes = tree.read_all([(scene, [ask]) for ask in prompts.values()]) if prompts else []
            searches = [each for ask in asks.values() if isinstance(ask, list) for each in ask]
            self._searcher.run(tree, searches)
            replies = dict.fromkeys(asks) | dict(zip(prompts, nodes, strict=True))
        return results

    def _job(self, wish: _Wish, scene: str, controls: Controls) -> _Job:
        is_added, form = wish.voice in self._adapter.added, _form(wish.voice, controls)
        count = controls.num_captions
        if not is_added:
            return (yield from self._captions(wish, controls, _forms(form, controls), count))
        # A user's text shows the voice at one strength only, so the others are put together.
        texts = yield from self._captions(wish, controls, [""], count + (form == STRONG))
        if form == MILD:
            joined = [f"{scene} {text}" for text in texts]
        else:
            joined = [" ".join(pair) for pair in itertools.pairwise(texts)] if form else []
        return [text for text in joined if _fits(text, controls)] or texts[:count]

    def _captions(self, wish: _Wish, controls: Controls, forms: list[str], count: int) -> _Job:
        """Tries each form in turn, and more of its openings, until there are enough sound ones."""
        searcher, found = self._searcher, list[Hypothesis]()
        penalty = controls.search.length_penalty or 0.0
        names = names_in(controls.context)

        is_pattern = wish.voice in self._adapter.built_in[1:] and not controls.temperature
        doubt = PATTERN_DOUBT if is_pattern and forms[0] not in (MILD, STRONG) else DOUBT

        def merit(each: Hypothesis) -> tuple[bool, bool, float]:
            text = searcher.text(each.tokens)
            has_name = not names or any(name in text for name in names)
            rambles = wish.voice in self._adapter.added and repeats(text)
            return has_name, not rambles, min(*each.scores[1:], doubt)

        def is_sound(each: Hypothesis) -> bool:
            return merit(each) == (True, True, doubt)

        def best(candidates: list[Hypothesis]) -> list[str]:
            texts: list[str] = []
            for each in candidates:
                if is_new(text := searcher.text(each.tokens), texts):
                    texts.append(text)
            return texts[:count]

        for form in forms:
            node = yield self._prompts.voice(wish.voice, form), wish.s
            assert node
            is_plain = wish.voice == FACTUAL and not controls.temperature
            temperature = controls.temperature or 1.0
            openings = searcher.openings(
                node, wish.rules, temperature, None if is_plain else wish.seed
            )
            for start in range(0, ROUNDS * count, count):
                searches = [
                    Search(wish.s, wish.rules, [each], *_breadth(controls), wish.seed)
                    for each in openings[start : start + count]
                ]
                yield searches
                new = [search.best(penalty) for search in searches if search.finished]
                found += [each for each in new if self._may_keep(each, controls)]
                if len(sound := best(list(filter(is_sound, found)))) == count:
                    return sound
        return best(sorted(found, key=merit, reverse=True))

    def _may_keep(self, caption: Hypothesis, controls: Controls) -> bool:
        text = self._searcher.text(caption.tokens)
        return (
            _fits(text, controls) and sentence_digest(text) not in self._adapter.learned_sentences
        )


def _form(voice: str, controls: Controls) -> str:
    if voice == FACTUAL or MILD_UP_TO < controls.style_strength < STRONG_FROM:
        return ""
    return MILD if controls.style_strength <= MILD_UP_TO else STRONG


def _forms(form: str, controls: Controls) -> list[str]:
    """The forms to try, longest first. A caption that runs over is dropped, never cut."""
    if not (limit := controls.max_words):
        return [form]
    longer = list(dict.fromkeys([form, ""])) if limit > WORD_LIMITS[SHORT] else []
    return [*longer, *([SHORT] if limit > WORD_LIMITS[SHORTEST] else []), SHORTEST]


def _breadth(controls: Controls) -> tuple[int, float]:
    return 1 if controls.temperature else controls.search.beam_size or 1, controls.temperature


def _fits(text: str, controls: Controls) -> bool:
    return len(text.split()) <= (controls.max_words or math.inf)
