"""Each benchmark task: the contenders, a check that they agree, and the rows of results."""

import copy
import functools
import itertools
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import torch
from PIL import Image

from mscap_tf.cli.flags import CommandLine
from mscap_tf.layers.noise import Noise
from mscap_tf.media.frames import BATCH_SIZE, encode_media
from mscap_tf.papers.batches import Examples, Stream
from mscap_tf.papers.config import (
    TrainConfig,
)
from mscap_tf.papers.encoders import load_encoder
from mscap_tf.papers.manifest import Manifest
from mscap_tf.papers.model import LSTMModel, build_network
from mscap_tf.papers.train import build_phases
from mscap_tf.papers.vocabulary import END, PAD
from mscap_tf.training.checkpoints import named_variables
from mscap_tf.training.loop import Task, step_function
from speed import joint_torch, plain_torch, strong_torch, workload
from speed.timing import Contender, race

Row = dict[str, Any]

_PAPER = CommandLine("", TrainConfig).parse_flags(["--flagfile=paper"])
_BEAM_SIZE, _BEAM_STEPS = 3, 15


def _network(method: str) -> tuple[Any, Manifest]:
    """At the papers' sizes."""
    sizes = _PAPER.model if method == "mscap" else replace(_PAPER.model, word_size=300)
    styles, words = tuple(map(str, range(workload.STYLES))), workload.VOCABULARY.words
    limit = _BEAM_STEPS - 1  # The last step writes the end.
    decoding = replace(_PAPER.decoding, beam_size=_BEAM_SIZE, length_penalty=1.0, max_length=limit)
    manifest = Manifest(method, sizes, decoding, "", workload.FEATURES, styles, words)
    return build_network(manifest), manifest


def _unbucketed(stream: Stream) -> Stream:
    """The same sentences in randomly drawn batches, as plain code has them."""
    other = copy.copy(stream)
    other._bucket, other._pool = False, functools.lru_cache(2)(other._draw_pool)
    return other


def _our_steps(task: Task, dropout: float) -> Callable[[], int]:
    """Returns a function that takes the loop's own next step, input pipeline included."""
    step = tf.function(step_function(task, tf.distribute.get_strategy(), dropout), autograph=False)
    batches = iter(task.dataset(range(10**6), tf.distribute.InputContext()))
    numbers = itertools.count()

    def take() -> int:
        number = next(numbers)
        for value in step(batches, tf.constant([0, number], tf.int64), tf.constant(0.0)).values():
            value.numpy()
        return number

    return take


def _row(task: str, unit: str, rates: dict[str, dict[str, float]], baseline: str) -> Row:
    ours, theirs, peak = rates["ours"][unit], rates[baseline][unit], rates["peak"]["flops"]
    flops = rates["ours"].get("flops")
    return {
        "task": task,
        "unit": f"{unit}/s",
        "ours": ours,
        "baseline": theirs,
        "ratio": ours / theirs,
        "of_peak": flops and flops / peak,
        "peak_gflops": peak / 1e9,
    }


def likelihood(name: str, method: str, examples: Examples, rounds: int) -> Iterator[Row]:
    network, manifest = _network(method)
    settings = replace(_PAPER.method, method=method, batch_size=80 if method == "mscap" else 64)
    config = replace(_PAPER, method=settings, joint=replace(_PAPER.joint, joint_steps=0))
    task: Any = build_phases(network, manifest, examples, config)[0].turns[0][0]
    [stream], dropout = task.streams.values(), settings.dropout
    plain, strong = (getattr(each, f"{method}_logits") for each in (plain_torch, strong_torch))

    batch = _unbucketed(stream).batch(0)
    ours = network.teacher_force(tf.nest.map_structure(tf.constant, batch), Noise()).logits
    with torch.no_grad():
        weights = plain_torch.parameters(named_variables(network))
        theirs = plain(weights, plain_torch.tensors(batch), 0.0)[batch.words.T.ravel() != PAD]
    np.testing.assert_allclose(ours, theirs, atol=1e-4)

    def contender(take: Callable[[], int], source: Stream, steps: int) -> Contender:
        # Counting is kept out of the timing.
        batches = map(source.batch, range(steps * (1 + rounds)))
        work = [(np.count_nonzero(b.words), workload.useful_flops(manifest, b)) for b in batches]
        return lambda: dict(
            zip(("words", "flops"), np.sum([work[take()] for _ in range(steps)], 0), strict=True)
        )

    def torch_steps(logits: plain_torch.Logits, source: Stream, **options: bool) -> Any:
        weights = plain_torch.parameters(named_variables(network))
        adam, numbers = plain_torch.adam(weights, 5e-4, **options), itertools.count()

        def take() -> int:
            batch = plain_torch.tensors(source.batch(number := next(numbers)))
            plain_torch.update(
                plain_torch.likelihood(logits(weights, batch, dropout), batch.words), adam
            )
            return number

        return take

    contenders = {
        "plain": contender(torch_steps(plain, _unbucketed(stream)), _unbucketed(stream), 2),
        "ours": contender(_our_steps(task, dropout), stream, 8),
        "strong": contender(torch_steps(strong, stream, fused=True), stream, 8),
    }
    rates = race(contenders, rounds)
    yield _row(name, "words", rates, "plain")
    yield _row(f"{name}_vs_strong", "words", rates, "strong")


def joint_step(examples: Examples, rounds: int) -> Iterator[Row]:
    # The generator stays still, so that its captions keep their lengths. The work is the same.
    config = replace(_PAPER.joint, joint_learning_rate=0)
    network, manifest = _network("mscap")
    workload.wire_clock(network)
    phases = build_phases(network, manifest, examples, replace(_PAPER, joint=config))
    task: Any = phases[-1].turns[0][0]
    names = ("generator", "critic", "classifier", "translator")
    networks = {
        n: plain_torch.parameters(named_variables(getattr(task.networks, n))) for n in names
    }
    baseline = joint_torch.JointStep(networks, config)
    unbucketed = {name: _unbucketed(stream) for name, stream in task.streams.items()}

    batch = unbucketed["pairs"].batch(0)
    pairs = tf.nest.map_structure(tf.constant, batch)
    fake = task.rollout(pairs, tf.constant(config.temperature), Noise())
    lengths = np.minimum(batch.features[:, 0] + 1, config.rollout_length)
    np.testing.assert_allclose(np.sum(fake.present, axis=1), lengths, atol=1.1)
    ours = task.generator_losses(fake, {"pairs": pairs}, Noise())
    ours["translation"] *= task.streams["pairs"].mean_length / np.mean(
        np.sum(batch.words != PAD, 1)
    )
    with torch.no_grad():
        for name, loss in baseline.generator_losses(plain_torch.tensors(batch)).items():
            np.testing.assert_allclose(ours[name], loss, atol=1e-3, err_msg=name)

    take, numbers = _our_steps(task, 0.0), itertools.count()

    def our_step() -> dict[str, float]:
        take()
        return {"steps": 1}

    def their_step() -> dict[str, float]:
        number = next(numbers)
        baseline(
            {name: plain_torch.tensors(each.batch(number)) for name, each in unbucketed.items()}
        )
        return {"steps": 1}

    yield _row(
        "joint_step", "steps", race({"ours": our_step, "plain": their_step}, rounds), "plain"
    )


def beam(examples: Examples, rounds: int) -> Iterator[Row]:
    network, manifest = _network("mscap")
    network.head.bias.assign(tf.one_hot(END, manifest.vocabulary_size, -1000.0))  # Never end early.
    model = LSTMModel(manifest, network)
    features = examples.features.take(np.arange(workload.PHOTOS))
    weights = plain_torch.parameters(named_variables(network))

    def ours() -> dict[str, float]:
        found = model.search(features, np.zeros(len(features)))
        assert np.all(found != PAD), "a caption ended early, so its work would be overcounted"
        flops = workload.useful_search_flops(manifest, len(features), _BEAM_SIZE, _BEAM_STEPS)
        return {"captions": len(features), "flops": flops}

    def theirs() -> dict[str, float]:
        return {
            "captions": len(
                [
                    plain_torch.beam_search(weights, each, _BEAM_SIZE, _BEAM_STEPS)
                    for each in features[:10]
                ]
            )
        }

    yield _row("beam", "captions", race({"ours": ours, "plain": theirs}, min(rounds, 3)), "plain")


def encode_folder(encoder_name: str, rounds: int) -> Iterator[Row]:
    """The baseline is the encoder alone. The photos are 640x480 JPEGs, as COCO's are."""
    encoder, random = load_encoder(encoder_name), np.random.default_rng(0)
    count, size = 12 * BATCH_SIZE, encoder.image_size
    pixels = tf.random.uniform([BATCH_SIZE, size, size, 3], 0, 255)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.jpg") for number in range(count)]
        for path in paths:
            coarse = Image.fromarray(random.integers(0, 256, (120, 160, 3), np.uint8))
            coarse.resize((640, 480)).save(path, quality=90)
        contenders: dict[str, Contender] = {
            "ours": lambda: {"photos": len(list(encode_media(encoder, paths)))},
            "in memory": lambda: {"photos": sum(len(encoder(pixels).numpy()) for _ in range(6))},
        }
        yield _row("encode_folder", "photos", race(contenders, min(rounds, 3)), "in memory")
