"""From features to captions: a model, its vocabulary and compiled decoding."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import tensorflow as tf

from mscap_tf.data.detokenizer import detokenize
from mscap_tf.data.records import Caption
from mscap_tf.data.vocabulary import PAD, Vocabulary
from mscap_tf.decoding.beam_search import beam_search
from mscap_tf.decoding.config import DecodingConfig
from mscap_tf.decoding.rules import Rules
from mscap_tf.decoding.sampling import sample
from mscap_tf.layers.noise import Noise
from mscap_tf.models.base import CaptionModel, TeacherForcing
from mscap_tf.pipelines.examples import Batch
from mscap_tf.storage.manifest import Manifest
from mscap_tf.support.errors import InputError
from mscap_tf.vision.features import FeatureTable

ROWS_PER_BATCH = 768
"""Beams, over all the captions that are decoded together. More only fills the caches."""

_MIN_TEMPERATURE = 1e-3


class Writer:
    """Decodes features, [B, F], in styles given by number, [B]. It follows the model's weights."""

    def __init__(self, manifest: Manifest, model: CaptionModel) -> None:
        self.manifest, self.model = manifest, model
        self.vocabulary = Vocabulary(manifest.words)
        self._rules = Rules.of(self.vocabulary)
        self._inputs = [
            tf.TensorSpec([None, manifest.feature_size]),
            tf.TensorSpec([None], tf.int32),
        ]
        self._searcher = functools.lru_cache(8)(self._compile_search)
        draws = [tf.TensorSpec([None], tf.int64), tf.TensorSpec([])]
        self._sampler = tf.function(self._sample, self._inputs + draws, autograph=False)

    def search(
        self,
        features: np.ndarray,
        styles: np.ndarray,
        config: DecodingConfig | None = None,
        count: int = 1,
    ) -> np.ndarray:
        """Returns the best captions' token ids, [B, count, L], padded."""
        config = config or self.manifest.decoding
        config = replace(config, beam_size=max(config.beam_size, count))
        size = max(1, ROWS_PER_BATCH // config.beam_size)
        return self._in_batches(self._searcher(config, count), size, features, styles)

    def sample(
        self, features: np.ndarray, styles: np.ndarray, seeds: np.ndarray, temperature: float
    ) -> np.ndarray:
        """Returns token ids, [B, L], padded."""
        temperature = max(temperature, _MIN_TEMPERATURE)
        return self._in_batches(
            lambda *rows: self._sampler(*rows, temperature), ROWS_PER_BATCH, features, styles, seeds
        )

    def text(self, words: np.ndarray) -> str:
        return detokenize(self.vocabulary.decode(words))

    def caption_table(
        self,
        features: FeatureTable,
        photo_ids: Sequence[str],
        styles: Sequence[str],
        config: DecodingConfig | None = None,
    ) -> list[Caption]:
        """Returns a caption of each photo in each style, style by style."""
        vectors = features.of(photo_ids)
        captions = []
        for style in styles:
            numbers = np.full(len(vectors), self.manifest.style_number(style))
            texts = map(self.text, self.search(vectors, numbers, config)[:, 0])
            captions += [
                Caption(t, style, photo) for t, photo in zip(texts, photo_ids, strict=True)
            ]
        return captions

    def gates(
        self, features: np.ndarray, styles: np.ndarray, words: np.ndarray
    ) -> np.ndarray | None:
        """Returns MSCap's gate at each of `words`, 0 at padding, or None for a model with none."""
        words = words[:, : (words != PAD).sum(axis=1).max()]
        batch = Batch(words, styles.astype(np.int32), features, np.ones_like(features[:, :1]))
        gate = self.model.teacher_force(tf.nest.map_structure(tf.constant, batch), Noise()).gate
        if gate is None:
            return None
        by_step = np.zeros(words.size, np.float32)
        by_step[TeacherForcing.of(words).places] = gate[:, 0]
        return by_step.reshape(words.T.shape).T

    def _in_batches(
        self,
        decode: Callable[..., tf.Tensor],
        size: int,
        features: np.ndarray,
        styles: np.ndarray,
        *more: np.ndarray,
    ) -> np.ndarray:
        if features.shape[1] != self.manifest.feature_size:
            raise InputError(
                f"the model reads {self.manifest.feature_size} features a photo, "
                f"but was given {features.shape[1]}"
            )
        columns = (features, styles.astype(np.int32), *more)
        starts = range(0, len(styles), size)
        return np.concatenate([decode(*(each[i : i + size] for each in columns)) for i in starts])

    def _compile_search(self, config: DecodingConfig, count: int) -> Callable[..., tf.Tensor]:
        def search(features: tf.Tensor, styles: tf.Tensor) -> tf.Tensor:
            state = self.model.start(features, styles)
            return beam_search(self.model.step, state, self._rules, config, count).words

        return tf.function(search, self._inputs, autograph=False)

    def _sample(
        self, features: tf.Tensor, styles: tf.Tensor, seeds: tf.Tensor, temperature: tf.Tensor
    ) -> tf.Tensor:
        state, length = self.model.start(features, styles), self.manifest.decoding.max_length
        return sample(self.model.step, state, self._rules, seeds, temperature, length)
