"""MSCap's back-translation: each of a user's sentences is paired with the scene behind it."""

import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mscap_tf.support.progress import progress_bar
from mscap_tf.vlm.adapter import GENERAL, Adapter
from mscap_tf.vlm.base import Base
from mscap_tf.vlm.corpus import Scene
from mscap_tf.vlm.prompts import Prompts
from mscap_tf.vlm.runtime import Runtime
from mscap_tf.vlm.search import Search, Searcher
from mscap_tf.vlm.tree import ROOT, Tree

_SENTENCES_AT_ONCE = 8


class Pair(NamedTuple):
    """A sentence, the scene behind it, the scene's kind as a token, and what both name."""

    sentence: str
    scene: str
    kind: int
    subject: str


def back_translate(
    sentences: Sequence[str], base: Base, adapter: Adapter, runtime: Runtime
) -> list[Pair]:
    pairs: list[Pair] = []
    with progress_bar("Imagining photos", len(sentences), unit="sentence") as bar:
        for start in range(0, len(sentences), _SENTENCES_AT_ONCE):
            group = sentences[start : start + _SENTENCES_AT_ONCE]
            pairs += _pairs(group, base, Tree(base, runtime, {GENERAL: adapter.s[GENERAL]}))
            bar.update(len(group))
    return pairs


def _pairs(sentences: Sequence[str], base: Base, tree: Tree) -> Iterator[Pair]:
    prompts = Prompts(base)
    searcher = Searcher(base, prompts.end)
    read = tree.read_all([(ROOT, [(prompts.sentence(each), GENERAL)]) for each in sentences])
    questions = prompts.to_scene, prompts.to_subject
    asked = tree.read_all([(node, [(each, GENERAL)]) for node in read for each in questions])
    searches = [Search(GENERAL, _one_line, searcher.openings(n, _one_line)[:1]) for n in asked]
    searcher.run(tree, searches)
    answers = [searcher.text(each.best().tokens) for each in searches]
    scenes, subjects = answers[::2], answers[1::2]
    kinds = tree.read_all([(ROOT, [(prompts.scene(each), GENERAL)]) for each in scenes])
    for sentence, scene, kind, subject in zip(sentences, scenes, kinds, subjects, strict=True):
        is_shared = subject and all(_phrase(subject).search(each) for each in (sentence, scene))
        yield Pair(sentence, scene, int(kind.log_probabilities.argmax()), subject * bool(is_shared))


def with_other_subject(pair: Pair, alike: Sequence[Scene], draw: random.Random) -> Pair:
    """Says the sentence of another thing of its kind, so that it is learned as a pattern."""
    is_plural = pair.subject.endswith("s") and not pair.subject.endswith("ss")
    nouns = [each.noun for each in alike if each.noun and (each.number == "many") == is_plural]
    if not (pair.subject and nouns):
        return pair
    noun = draw.choice(nouns)

    def swapped(match: re.Match[str]) -> str:
        article, old = match.groups()
        new = noun.upper() if old.isupper() else noun.capitalize() if old[0].isupper() else noun
        return f"{article[0]}{'n' * (noun[0] in 'aeiou')} {new}" if article else new

    sentence, scene = (_phrase(pair.subject).sub(swapped, text) for text in pair[:2])
    return Pair(sentence, scene, pair.kind, noun)


def _phrase(subject: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w#@])(an? )?({re.escape(subject)})(?!\w)", re.IGNORECASE)


def _one_line(text: str, is_whole: bool) -> bool:
    return "\n" not in text
