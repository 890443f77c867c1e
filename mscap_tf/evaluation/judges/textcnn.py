"""The judge that reads phrases: a small TextCNN (Kim 2014), one trunk for every output."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Self

import keras
import numpy as np
from keras import ops

from mscap_tf.evaluation.words import Words
from mscap_tf.support.progress import progress_bar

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


class TextCnnJudge:
    """Embeddings of its own, convolutions, the maximum over positions, and a linear layer."""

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
