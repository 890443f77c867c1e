"""The sentences, features and models that are timed, and the useful work in a batch of them."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from mscap_tf.data.config import DataConfig
from mscap_tf.data.corpus import load_corpus
from mscap_tf.data.tokenizer import tokenize
from mscap_tf.papers.batches import NO_PHOTO, Batch, Examples
from mscap_tf.papers.feature_files import read_features_files
from mscap_tf.papers.manifest import Manifest
from mscap_tf.papers.mscap.generator import Generator
from mscap_tf.papers.vocabulary import END, PAD, START, UNKNOWN, Vocabulary

VOCABULARY = Vocabulary([f"w{number}" for number in range(6000 - 4)])
STYLES, FEATURES, PHOTOS = 5, 2048, 1000
_MAX_LENGTH = 30
_TICK = 0.01


def examples(data_dir: str) -> Examples:
    """Flickr8k's and the styled sentences, or a likeness of them, with generated features."""
    random = np.random.default_rng(0)
    sentences, styles = _real_text(data_dir) if data_dir else _generated_text(random)
    features = random.normal(size=(PHOTOS, FEATURES)).astype(np.float32)
    features[:, 0] = random.choice([len(each) for each in sentences], PHOTOS)  # See `wire_clock`.
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "f.npz"), ids=list(map(str, range(PHOTOS))), features=features)
        table = read_features_files([Path(folder, "f.npz")])
    photos = [NO_PHOTO if style else int(random.integers(PHOTOS)) for style in styles]
    return Examples(sentences, styles, photos, table)


def _real_text(data_dir: str) -> tuple[list[list[int]], list[int]]:
    corpus = load_corpus(DataConfig("flickr8k", data_dir, download=False), need_photos=False)
    captions = [*corpus.train.captions, *corpus.style_text]
    rows = tokenize([caption.text for caption in captions])
    counts = Counter(word for row in rows for word in row)
    vocabulary = Vocabulary([word for word, _ in counts.most_common(len(VOCABULARY.words))])
    sentences = [vocabulary.encode(row[:_MAX_LENGTH]) for row in rows]
    return sentences, [corpus.styles.index(caption.style) for caption in captions]


def _generated_text(random: np.random.Generator) -> tuple[list[list[int]], list[int]]:
    lengths = random.gamma(9, 1.3, 20_000).astype(int).clip(2, _MAX_LENGTH)
    zipf = np.arange(1, len(VOCABULARY.words) + 1) ** -1.15
    words = UNKNOWN + 1 + random.choice(len(zipf), lengths.sum(), p=zipf / zipf.sum())
    sentences = [each.tolist() for each in np.split(words, lengths.cumsum()[:-1])]
    return sentences, [index % STYLES for index in range(len(lengths))]


def wire_clock(model: Generator) -> None:
    """Makes an untrained generator end each caption at the length in its photo's first feature.

    The LSTM's first unit counts steps, and the end token compares the count with that feature.
    """
    units = model.lstm.units
    gates = [0, units, 2 * units, 3 * units]
    for weight, edits in (
        (model.lstm.project.kernel, [(np.s_[:, gates], 0)]),
        (model.lstm.recurrent_kernel, [(np.s_[:, gates], 0)]),
        (model.style_to_lstm.kernel, [(np.s_[:, gates], 0)]),
        (model.lstm.project.bias, [(gates, [12, 12, 12, _TICK])]),
        (model.photo.project.kernel, [(np.s_[0], 0), (np.s_[:, 0], 0), (np.s_[0, 0], _TICK)]),
        (model.gate.from_sentence.bias, [(0, -15)]),
        (model.gate.gate_output.kernel, [(np.s_[:], 0)]),  # The gate is a half.
        (
            model.head.kernel,
            [(np.s_[:, END], 0), (np.s_[[0, units], END], [-12 / _TICK, 6 / _TICK])],
        ),
    ):
        values = weight.numpy()
        for place, value in edits:
            values[place] = value
        weight.assign(values)


def useful_flops(manifest: Manifest, batch: Batch) -> int:
    """The matrix products of one training step, forward and backward, in the best exact form.

    Padding is left out. A word's input products count once however often it occurs in the batch,
    and StyleNet's `U S V` is multiplied out first if that is cheaper.
    """
    config, vocabulary = manifest.config, manifest.vocabulary_size
    embedding, units, factors = config.word_size, config.units, config.factors
    sentences, words = len(batch.words), int(np.count_nonzero(batch.words != PAD))
    distinct = len({START, *batch.words.ravel().tolist()} - {PAD, END})
    photos = int(batch.has_photo.sum()) * manifest.feature_size
    if manifest.architecture == "mscap":
        products = distinct * embedding * 5 * units + sentences * units * (
            units + 5 * config.style_size
        )
        products += (
            words * units * (3 * units + 2 * vocabulary) + (words - sentences) * 4 * units**2
        )
        return 6 * products + 4 * photos * units
    inputs = distinct + sentences
    apart = inputs * factors * (embedding + factors + units)
    multiplied = embedding * (factors * (factors + units) + inputs * units)
    products = 4 * min(apart, multiplied) + words * units * (4 * units + vocabulary)
    return 6 * products + 4 * photos * embedding


def useful_search_flops(manifest: Manifest, photos: int, beam_size: int, steps: int) -> int:
    """MSCap's, with one beam at the first step and every word's input products made once."""
    units, vocabulary = manifest.config.units, manifest.vocabulary_size
    rows = photos * (1 + (steps - 1) * beam_size)
    products = rows * units * (3 * units + 2 * vocabulary) + (rows - photos) * 4 * units**2
    products += photos * units * (manifest.feature_size + units)
    return 2 * (products + vocabulary * manifest.config.word_size * 5 * units)
