"""The two style classifiers that give the cls2 and cls5 columns."""

import hashlib
import json
import logging
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol, Self

import keras
import numpy as np
from keras import ops
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from mscap_tf.errors import InputError
from mscap_tf.evaluation.words import TrainingText, Words, words_and_pairs
from mscap_tf.support.arrays import read_arrays, write_arrays
from mscap_tf.support.files import cache_dir
from mscap_tf.support.progress import progress_bar

_log = logging.getLogger(__name__)

RECIPE_VERSION = 1
"""Part of the cache key: raise it when a judge's training changes."""
HOLD_OUT_ONE_IN = 10

# The logistic judge
MAX_FEATURES = 50_000

# The TextCNN
EMBEDDING_SIZE = 64
FILTERS = 64
WIDTHS = (1, 2, 3, 4)
MIN_WORD_COUNT = 2
MAX_VOCABULARY = 20_000
BATCH_PER_STYLE = 32
EPOCHS, MIN_STEPS, MAX_STEPS = 3, 100, 1000
MAX_TRAINING_WORDS = 32
_PAD, _UNKNOWN, _FIRST_WORD = range(3)
_SEED = 0


class Judge(Protocol):
    """A classifier of S styles, the first being factual, with 2S - 1 outputs.

    The first S logits choose among all styles. Each later one sets a style against factual.
    """

    def __init__(self, vocabulary: Sequence[str], weights: Mapping[str, np.ndarray]) -> None: ...

    @property
    def vocabulary(self) -> Sequence[str]: ...

    @property
    def weights(self) -> Mapping[str, np.ndarray]: ...

    @classmethod
    def train(cls, classes: Sequence[Sequence[Words]]) -> Self:
        """Learns from each style's sentences, giving the styles equal weight."""

    def logits(self, sentences: Sequence[Words]) -> np.ndarray:
        """Returns [sentences, 2S - 1]."""


class LogisticJudge:
    """TF-IDF, then one regression over all styles and one for each style against factual."""

    def __init__(self, vocabulary: Sequence[str], weights: Mapping[str, np.ndarray]) -> None:
        self.vocabulary = vocabulary
        self.weights = weights
        self._vectorizer = TfidfVectorizer(analyzer=words_and_pairs, vocabulary=vocabulary)
        self._vectorizer.idf_ = weights["idf"]

    @classmethod
    def train(cls, classes: Sequence[Sequence[Words]]) -> Self:
        vectorizer = TfidfVectorizer(analyzer=words_and_pairs, max_features=MAX_FEATURES)
        features = vectorizer.fit_transform(words for texts in classes for words in texts)
        labels = np.repeat(np.arange(len(classes)), [len(texts) for texts in classes])
        pairs = [np.isin(labels, (0, style)) for style in range(1, len(classes))]
        against_factual = [_fit(features[rows], labels[rows]) for rows in pairs]
        if len(classes) > 2:
            all_styles = _fit(features, labels)
        else:  # scikit-learn gives two classes a single logit.
            all_styles = np.vstack([np.zeros_like(against_factual[0]), against_factual[0]])
        outputs = np.vstack([all_styles, *against_factual])
        weights = {"idf": vectorizer.idf_, "kernel": outputs[:, :-1].T, "bias": outputs[:, -1]}
        return cls(vectorizer.get_feature_names_out().tolist(), weights)

    def logits(self, sentences: Sequence[Words]) -> np.ndarray:
        features = self._vectorizer.transform(sentences)
        return features @ self.weights["kernel"] + self.weights["bias"]


def _fit(features: csr_matrix, labels: np.ndarray) -> np.ndarray:
    """Returns a row for each logit: its weights, then its bias."""
    model = LogisticRegression(class_weight="balanced", max_iter=1000).fit(features, labels)
    return np.column_stack([model.coef_, model.intercept_])


class TextCnnJudge:
    """Kim (2014): embeddings, convolutions, the maximum over positions, and a linear layer."""

    def __init__(self, vocabulary: Sequence[str], weights: Mapping[str, np.ndarray]) -> None:
        self.vocabulary = vocabulary
        self.weights = weights
        self._model = _network(len(vocabulary), len(weights["logits/bias"]))
        for name, variable in _variables(self._model).items():
            variable.assign(weights[name])

    @classmethod
    def train(cls, classes: Sequence[Sequence[Words]]) -> Self:
        counts = Counter(word for texts in classes for words in texts for word in words)
        vocabulary = [w for w, n in counts.most_common(MAX_VOCABULARY) if n >= MIN_WORD_COUNT]
        ids = _encode([w[:MAX_TRAINING_WORDS] for texts in classes for w in texts], vocabulary)
        sizes = np.array([len(texts) for texts in classes])
        starts = sizes.cumsum() - sizes
        labels = np.repeat(np.arange(len(classes)), BATCH_PER_STYLE)
        steps = int(np.clip(EPOCHS * len(ids) // len(labels), MIN_STEPS, MAX_STEPS))

        model = _network(len(vocabulary), 2 * len(classes) - 1)
        rate = keras.optimizers.schedules.CosineDecay(3e-3, steps)
        model.compile(keras.optimizers.Adam(rate), _loss, jit_compile=False)
        random = np.random.default_rng(_SEED)
        with progress_bar("Training the TextCNN judge", steps) as bar:
            for _ in range(steps):
                model.train_on_batch(ids[starts[labels] + random.integers(sizes[labels])], labels)
                bar.update()
        return cls(vocabulary, {name: v.numpy() for name, v in _variables(model).items()})

    def logits(self, sentences: Sequence[Words]) -> np.ndarray:
        batches = (sentences[start : start + 256] for start in range(0, len(sentences), 256))
        return np.concatenate([self._model(_encode(batch, self.vocabulary)) for batch in batches])


def _encode(sentences: Sequence[Words], vocabulary: Sequence[str]) -> np.ndarray:
    index = {word: id_ for id_, word in enumerate(vocabulary, start=_FIRST_WORD)}
    ids = np.full((len(sentences), max(1, *map(len, sentences))), _PAD, np.int32)
    for row, words in zip(ids, sentences, strict=True):
        row[: len(words)] = [index.get(word, _UNKNOWN) for word in words]
    return ids


def _network(vocabulary_size: int, outputs: int) -> keras.Model:
    """Every seed is local, so that training a judge leaves the global generators alone."""
    layers, initializers = keras.layers, keras.initializers
    ids = keras.Input((None,), dtype="int32")
    # Masked before and after the convolutions, so that a verdict does not depend on padding.
    is_word = ops.expand_dims(ops.cast(ops.not_equal(ids, _PAD), "float32"), -1)
    embedded = is_word * layers.Embedding(
        _FIRST_WORD + vocabulary_size,
        EMBEDDING_SIZE,
        embeddings_initializer=initializers.RandomUniform(seed=_SEED),
        name="words",
    )(ids)
    pooled = []
    for width in WIDTHS:
        convolution = layers.Conv1D(
            FILTERS,
            width,
            padding="same",
            activation="relu",
            kernel_initializer=initializers.GlorotUniform(seed=_SEED + width),
            name=f"width_{width}",
        )
        pooled.append(ops.max(is_word * convolution(embedded), axis=1))
    features = layers.Dropout(0.5, seed=_SEED)(ops.concatenate(pooled, axis=-1))
    linear = layers.Dense(outputs, kernel_initializer="zeros", name="logits")
    return keras.Model(ids, linear(features))


def _variables(model: keras.Model) -> dict[str, keras.Variable]:
    return {
        f"{layer.name}/{variable.name}": variable
        for layer in model.layers
        for variable in layer.trainable_weights
    }


def _loss(labels: keras.KerasTensor, logits: keras.KerasTensor) -> keras.KerasTensor:
    """Cross-entropy over all styles, plus that of each two-way output on its own two styles."""
    styles = (logits.shape[-1] + 1) // 2
    one_hot = ops.one_hot(ops.cast(ops.reshape(labels, (-1,)), "int32"), styles)
    factual, styled = one_hot[:, :1], one_hot[:, 1:]
    all_styles = ops.categorical_crossentropy(one_hot, logits[:, :styles], from_logits=True)
    two_way = ops.binary_crossentropy(styled, logits[:, styles:], from_logits=True)
    return all_styles + ops.sum(two_way * (styled + factual), axis=-1)


JUDGES: Mapping[str, type[Judge]] = {"textcnn": TextCnnJudge, "logistic": LogisticJudge}


class Panel:
    """Both judges of a text with two or more styles, trained once and kept in the cache.

    Answers are keyed by the judge's name.
    """

    def __init__(self, text: TrainingText) -> None:
        classes = text.classes()
        self._styles = list(classes)
        parts = [_hold_out(sentences) for sentences in classes.values()]
        self._held_out = {style: part[1] for style, part in zip(classes, parts, strict=True)}
        training = [part[0] for part in parts]
        key = hashlib.sha256(json.dumps([RECIPE_VERSION, training]).encode()).hexdigest()
        folder = cache_dir() / "judges" / key[:32]
        self._judges = {
            name: _load_or_train(kind, training, folder / f"{name}.npz")
            for name, kind in JUDGES.items()
        }

    def calls_styled(self, sentences: Sequence[Words], style: str) -> dict[str, np.ndarray]:
        """For each sentence, whether it is nearer to `style` than to factual (cls2)."""
        output = len(self._styles) + self._styles.index(style) - 1
        return {name: j.logits(sentences)[:, output] > 0 for name, j in self._judges.items()}

    def picks_style(self, sentences: Sequence[Words], style: str) -> dict[str, np.ndarray]:
        """For each sentence, whether `style` is the likeliest of all the styles (cls5)."""
        count, wanted = len(self._styles), self._styles.index(style)
        return {
            name: judge.logits(sentences)[:, :count].argmax(axis=1) == wanted
            for name, judge in self._judges.items()
        }

    def accuracy(self) -> dict[str, dict[str, Any]] | None:
        """Balanced accuracy in percent on the held-out text, or None if a style has none."""
        if not all(self._held_out.values()):
            return None
        factual, *styles = self._styles
        recalls = [self.picks_style(texts, style) for style, texts in self._held_out.items()]
        result: dict[str, dict[str, Any]] = {
            name: {"cls5": 100 * fmean(recall[name].mean() for recall in recalls), "cls2": {}}
            for name in self._judges
        }
        for style in styles:
            hits = self.calls_styled(self._held_out[style], style)
            false_alarms = self.calls_styled(self._held_out[factual], style)
            for name in self._judges:
                gap = hits[name].mean() - false_alarms[name].mean()
                result[name]["cls2"][style] = 50 * (1 + float(gap))
        return result


def _hold_out(sentences: Sequence[Words]) -> tuple[list[Words], list[Words]]:
    """Splits by a hash of the words, so that a repeated sentence is never on both sides."""
    training: list[Words] = []
    held_out: list[Words] = []
    for words in sentences:
        held = zlib.crc32(json.dumps(words).encode()) % HOLD_OUT_ONE_IN == 0
        (held_out if held else training).append(words)
    return (training, held_out) if training else (held_out, [])


def _load_or_train(kind: type[Judge], classes: Sequence[Sequence[Words]], path: Path) -> Judge:
    if path.exists():
        try:
            weights = read_arrays(path)
            return kind(json.loads(weights.pop("vocabulary").tobytes()), weights)
        except (InputError, KeyError, ValueError) as error:
            _log.warning("%s; training this judge again", error)
    _log.info("Training the %s judge, once for this text", path.stem)
    judge = kind.train(classes)
    vocabulary = np.frombuffer(json.dumps(judge.vocabulary).encode(), np.uint8)
    try:
        write_arrays(path, {"vocabulary": vocabulary, **judge.weights})
    except InputError as error:
        _log.warning("%s; the judge will be trained again next time", error)
    return judge
