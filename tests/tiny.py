"""Tiny models and data, with weights random enough to show any slip."""

import tempfile
from dataclasses import replace

import numpy as np
import tensorflow as tf

from mscap_tf.cli.flags import CommandLine
from mscap_tf.papers.batches import NO_PHOTO, Examples
from mscap_tf.papers.config import (
    METHODS,
    TrainConfig,
)
from mscap_tf.papers.feature_files import FeatureTable
from mscap_tf.papers.manifest import Manifest
from mscap_tf.papers.model import build_network
from mscap_tf.papers.train import build_phases
from mscap_tf.papers.vocabulary import PAD, Vocabulary

PAPER = CommandLine("", TrainConfig).parse_flags(["--flagfile=paper"])
VOCABULARY = Vocabulary("dog cat runs sits red blue a with love ugly".split())
STYLE_NAMES = ("factual", "happy", "sad")
STYLES, FEATURES = 3, 5


def manifest(architecture, **changes):
    config = replace(PAPER.model, word_size=6, style_size=3, units=7, factors=4, **changes)
    return Manifest(
        architecture, config, PAPER.decoding, "", FEATURES, STYLE_NAMES, VOCABULARY.words
    )


def randomize(layer, seed=0):
    random = np.random.default_rng(seed)
    for weight in layer.weights:
        weight.assign(random.normal(0, 0.5, weight.shape) + (weight.name == "scale") * 3)
    return layer


def model(architecture, **changes):
    return randomize(build_network(manifest(architecture, **changes)))


def feature_table(features):
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(features.astype("<f4").tobytes())
    file.flush()
    count = len(features)
    return FeatureTable(
        [str(row) for row in range(count)], features.shape[1], file, range(count), ""
    )


def examples(count=60, paired_styles=(0,)):
    """Only the styled sentences use the last two words."""
    random = np.random.default_rng(1)
    styles = np.arange(count) % STYLES
    sentences = [
        random.integers(4, len(VOCABULARY) - 2 * (style == 0), random.integers(1, 8)).tolist()
        for style in styles
    ]
    photos = np.where(np.isin(styles, paired_styles), np.arange(count), NO_PHOTO)
    return Examples(sentences, styles, photos, feature_table(random.normal(size=(count, FEATURES))))


def tensors(batch):
    return tf.nest.map_structure(tf.constant, batch)


def sentences(batch):
    return [row[row != PAD] for row in np.asarray(batch.words)]


def time_major(rows):
    """Lays per-sentence results out as teacher forcing does."""
    return np.array([row[t] for t in range(max(map(len, rows))) for row in rows if t < len(row)])


def training(method="mscap", joint=None, sentences=None, **changes):
    """Returns a network, and the phases that train it."""
    settings = {"batch_size": 6, "text_batch_size": 6, "epochs": 1} | changes
    config = TrainConfig(
        method=replace(PAPER.method, method=method, **settings),
        joint=replace(PAPER.joint, translator_units=5, rollout_length=6, **joint or {}),
    )
    network, sizes = model(METHODS[method]), manifest(METHODS[method])
    return network, build_phases(network, sizes, sentences or examples(), config)


def batches(task, number=0):
    return {name: tensors(stream.batch(number)) for name, stream in task.streams.items()}
