"""Learns one more S from a user's sentences. U, V and every other S stay as they are."""

import hashlib
import math
import random
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import keras
import numpy as np

from mscap_tf.model import AddedStyle, Controls
from mscap_tf.support.backend import fast_dtype
from mscap_tf.support.files import cache_dir
from mscap_tf.training import run_folder
from mscap_tf.training.loop import Phase, Trainer, join_cluster
from mscap_tf.training.optimizer import Adam
from mscap_tf.training.run_folder import RunConfig
from mscap_tf.vlm.adapter import GENERAL, Adapter, read_adapter
from mscap_tf.vlm.back_translation import Pair, back_translate, with_other_subject
from mscap_tf.vlm.base import Base
from mscap_tf.vlm.corpus import Scene
from mscap_tf.vlm.devices import open_runtime
from mscap_tf.vlm.model import VisionLanguageModel
from mscap_tf.vlm.network import load_decoder
from mscap_tf.vlm.packing import Example, Row, Span, pack
from mscap_tf.vlm.prompts import Prompts
from mscap_tf.vlm.rules import sentence_digest
from mscap_tf.vlm.task import AdapterTask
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


def add_style(
    folder: Path, name: str, sentences: Sequence[str], scenes: Sequence[Scene], seed: int
) -> AddedStyle:
    """`scenes` lend their subjects. A run that was stopped goes on from the cache."""
    adapter, draw = read_adapter(folder), random.Random(seed)
    base = Base(adapter.base)
    runtime, prompts = open_runtime(base, adapter), Prompts(base)
    sentences = draw.sample(sentences, min(len(sentences), MAX_SENTENCES))
    pairs = back_translate(sentences, base, adapter, runtime)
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
        s, before, after = _train(base, adapter, name, rows[:_MAX_STEPS], held_out, work)
    shutil.rmtree(work)

    adapter = adapter.with_style(name, s, set(map(sentence_digest, sentences)), folder)
    writer, shown = Writer(base, adapter, runtime), draw.sample(scenes, _SAMPLES)
    samples = [
        (scene.scene, caption.text)
        for number, scene in enumerate(shown)
        for caption in writer.restyle(scene.scene, number, Controls((name,)))
    ]
    return AddedStyle(VisionLanguageModel(base, adapter, runtime), before, after, samples)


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
    base: Base, adapter: Adapter, name: str, rows: list[Row], held_out: list[Row], work: Path
) -> tuple[np.ndarray, float, float]:
    """Returns the new S, and the held-out perplexity before and after."""
    start = adapter.s[GENERAL].astype(np.float32)
    s = {each: keras.Variable(start, dtype="float32") for each in (GENERAL, name)}
    weights = {"s": s[name]}
    adam = Adam(weights, _LEARNING_RATE, clip_norm=1.0, final_rate_share=0.1)
    decoder = load_decoder(base, adapter, fast_dtype())
    task = AdapterTask(base, decoder, s, adam, rows, (1, _ROW_LENGTH))
    before = task.mean_loss(held_out)
    phases, run = [Phase(f"Learning {name}", [(task, len(rows))])], RunConfig(str(work), 20)
    Trainer(weights, lambda _: None, phases, run, join_cluster("off"), seed=0).train(
        lambda *_: 0, 1
    )
    return s[name].numpy(), math.exp(before), math.exp(task.mean_loss(held_out))
