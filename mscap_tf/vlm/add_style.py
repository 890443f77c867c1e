"""Learns one more S from a user's sentences. U, V and every other S stay as they are.

As in MSCap's back-translation, each sentence is first paired with the scene behind it.
"""

import hashlib
import math
import random
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np

from mscap_tf.model import AddedStyle, Controls
from mscap_tf.support.backend import fast_dtype
from mscap_tf.support.files import cache_dir
from mscap_tf.support.progress import progress_bar
from mscap_tf.training import run_folder
from mscap_tf.training.loop import Phase, Trainer, join_cluster
from mscap_tf.training.optimizer import Adam
from mscap_tf.training.run_folder import RunConfig
from mscap_tf.vlm.adapter import GENERAL, Adapter, read_adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.corpus import Scene
from mscap_tf.vlm.decoder import load_decoder
from mscap_tf.vlm.model import VisionLanguageModel
from mscap_tf.vlm.prompts import Prompts
from mscap_tf.vlm.rules import sentence_digest
from mscap_tf.vlm.runtime import Runtime, open_runtime
from mscap_tf.vlm.search import ROOT, Draft, Tree, write_rows
from mscap_tf.vlm.task import AdapterTask, Example, Row, Span, pack
from mscap_tf.vlm.writer import Writer

MAX_SENTENCES = 400
"""More are sampled down to this, as the steps would not reach them."""

_HELD_OUT_EVERY = 12
_PASSES = 6
_MAX_STEPS = 120
_ROW_LENGTH = 256
_LEARNING_RATE = 0.02
_SWAPPED_SHARE = 0.7
_SAMPLES = 5
_SENTENCES_AT_ONCE = 8


class Pair(NamedTuple):
    """A sentence, the scene behind it, the scene's kind as a token, and what both name."""

    sentence: str
    scene: str
    kind: int
    subject: str


def add_style(
    folder: Path, name: str, sentences: Sequence[str], scenes: Sequence[Scene], seed: int
) -> AddedStyle:
    """`scenes` lend their subjects. A run that was stopped goes on from the cache."""
    adapter, draw = read_adapter(folder), random.Random(seed)
    backbone = Backbone(adapter.base)
    runtime, prompts = open_runtime(backbone, adapter), Prompts(backbone)
    sentences = draw.sample(sentences, min(len(sentences), MAX_SENTENCES))
    pairs = back_translate(sentences, backbone, adapter, runtime)
    alike: dict[int, list[Scene]] = {}
    for scene in scenes:
        alike.setdefault(prompts.answer(scene.kind)[0], []).append(scene)
    learned = [pair for number, pair in enumerate(pairs) if number % _HELD_OUT_EVERY]
    varied = [
        with_other_subject(pair, alike.get(pair.kind, ()), draw)
        if draw.random() < _SWAPPED_SHARE
        else pair
        for _ in range(_PASSES)
        for pair in draw.sample(learned, len(learned))
    ]
    rows, held_out = (_rows(each, name, prompts) for each in (varied, pairs[::_HELD_OUT_EVERY]))
    identity = hashlib.sha256(repr((adapter.digest, name, varied)).encode()).hexdigest()[:16]
    work = cache_dir() / "add_style" / identity
    with run_folder.exclusive_use(work):
        s, before, after = _train(backbone, adapter, name, rows[:_MAX_STEPS], held_out, work)
    shutil.rmtree(work)

    adapter = adapter.with_style(name, s, set(map(sentence_digest, sentences)), folder)
    writer, shown = Writer(backbone, adapter, runtime), draw.sample(scenes, _SAMPLES)
    samples = [
        (scene.scene, caption)
        for number, scene in enumerate(shown)
        for caption in writer.write(scene.scene, number, name, Controls())[:1]
    ]
    return AddedStyle(VisionLanguageModel(backbone, adapter, runtime), before, after, samples)


def _rows(pairs: Iterable[Pair], name: str, prompts: Prompts) -> list[Row]:
    examples = (
        Example(
            [Span([*prompts.scene(pair.scene), pair.kind, *prompts.after_kind], GENERAL)],
            [Span(prompts.voice(name), name, prompts.answer(pair.sentence))],
        )
        for pair in pairs
    )
    return pack(examples, _ROW_LENGTH)


def _train(
    backbone: Backbone,
    adapter: Adapter,
    name: str,
    rows: list[Row],
    held_out: list[Row],
    work: Path,
) -> tuple[np.ndarray, float, float]:
    """Returns the new S, and the held-out perplexity before and after."""
    start = adapter.s[GENERAL].astype(np.float32)
    s = {each: keras.Variable(start, dtype="float32") for each in (GENERAL, name)}
    weights = {"s": s[name]}
    adam = Adam(weights, _LEARNING_RATE, clip_norm=1.0, final_rate_share=0.1)
    decoder = load_decoder(backbone, adapter, fast_dtype())
    task = AdapterTask(backbone, decoder, s, adam, rows, (1, _ROW_LENGTH))
    before = task.mean_loss(held_out)
    phases, run = [Phase(f"Learning {name}", [(task, len(rows))])], RunConfig(str(work), 20)
    Trainer(weights, lambda _: None, phases, run, join_cluster("off"), seed=0).train(
        lambda *_: 0, 1
    )
    return s[name].numpy(), math.exp(before), math.exp(task.mean_loss(held_out))


def back_translate(
    sentences: Sequence[str], backbone: Backbone, adapter: Adapter, runtime: Runtime
) -> list[Pair]:
    pairs: list[Pair] = []
    with progress_bar("Imagining photos", len(sentences), unit="sentence") as bar:
        for start in range(0, len(sentences), _SENTENCES_AT_ONCE):
            group = sentences[start : start + _SENTENCES_AT_ONCE]
            pairs += _pairs(group, backbone, Tree(backbone, runtime, {GENERAL: adapter.s[GENERAL]}))
            bar.update(len(group))
    return pairs


def _pairs(sentences: Sequence[str], backbone: Backbone, tree: Tree) -> Iterator[Pair]:
    prompts = Prompts(backbone)
    read = tree.read_all([(ROOT, [(prompts.sentence(each), GENERAL)]) for each in sentences])
    questions = prompts.to_scene, prompts.to_subject
    asked = tree.read_all([(node, [(each, GENERAL)]) for node in read for each in questions])
    written = write_rows(tree, [Draft(n, GENERAL) for n in asked], prompts.end, prompts.full_stop)
    answers = [backbone.decode(each.tokens).strip().partition("\n")[0] for each in written]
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
