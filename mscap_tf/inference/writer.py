"""From features to captions: a model, its vocabulary and compiled decoding."""

import functools
import itertools
import zlib
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from mscap_tf.data.detokenizer import detokenize
from mscap_tf.data.records import Caption
from mscap_tf.data.vocabulary import PAD, Vocabulary
from mscap_tf.decoding.config import DecodingConfig
from mscap_tf.inference.composer import Composer
from mscap_tf.inference.controls import Controls
from mscap_tf.layers.noise import Noise
from mscap_tf.models.base import CaptionModel, TeacherForcing
from mscap_tf.pipelines.examples import Batch
from mscap_tf.storage.manifest import Manifest
from mscap_tf.vision.features import FeatureTable

ROWS_PER_BATCH = 768
"""Beams, over all the captions that are decoded together. More only fills the caches."""

_MIN_TEMPERATURE = 1e-3
_DEFAULTS = Controls()
_FEATURES_IN_KEY = 16


class Writer:
    """Decodes features, [B, F], in styles given by number, [B]. It follows the model's weights."""

    def __init__(self, manifest: Manifest, model: CaptionModel) -> None:
        self.manifest, self.model = manifest, model
        self.vocabulary = Vocabulary(manifest.words)
        self.has_gates = manifest.architecture == "mscap"
        self._compiled = functools.lru_cache(8)(self._compile)

    def write(self, features: ArrayLike, controls: Controls) -> np.ndarray:
        """Returns [B, styles, num_captions, L] token ids: what `controls` asks of each photo."""
        features, count = np.asarray(features), controls.num_captions
        styles = list(map(self.manifest.style_number, controls.style or self.manifest.styles))
        if controls.temperature:
            rows = itertools.product(range(len(features)), styles, range(count))
            photos, numbers, draws = np.array(list(rows)).T
            keys = zip(_photo_keys(features)[photos], numbers, draws, strict=True)
            seeds = np.array([zlib.crc32(b"%d %d %d %d" % (controls.seed, *key)) for key in keys])
            words = self.sample(features[photos], numbers, seeds, controls)
        else:
            words = self.search(
                features.repeat(len(styles), 0), np.tile(styles, len(features)), controls
            )
        return words.reshape(len(features), len(styles), count, -1)

    def search(
        self, features: np.ndarray, styles: np.ndarray, controls: Controls = _DEFAULTS
    ) -> np.ndarray:
        """Returns the best captions' token ids, [B, num_captions, L], padded."""
        return self._decode(controls, (features, styles), (controls.num_captions,))

    def sample(
        self, features: np.ndarray, styles: np.ndarray, seeds: np.ndarray, controls: Controls
    ) -> np.ndarray:
        """Returns token ids, [B, L], padded."""
        temperature = max(controls.temperature, _MIN_TEMPERATURE)
        return self._decode(controls, (features, styles, seeds), (temperature,))

    def text(self, words: np.ndarray) -> str:
        return detokenize(self.vocabulary.decode(words))

    def caption_table(
        self,
        features: FeatureTable,
        photo_ids: Sequence[str],
        styles: Sequence[str],
        controls: Controls,
    ) -> list[Caption]:
        """Returns a caption of each photo in each style, style by style."""
        vectors = features.of(photo_ids)
        captions = []
        for style in styles:
            numbers = np.full(len(vectors), self.manifest.style_number(style))
            texts = map(self.text, self.search(vectors, numbers, controls)[:, 0])
            captions += [
                Caption(t, style, photo) for t, photo in zip(texts, photo_ids, strict=True)
            ]
        return captions

    def gates(
        self, features: np.ndarray, styles: np.ndarray, words: np.ndarray
    ) -> np.ndarray | None:
        """Returns MSCap's gate at each of `words`, 0 at padding, or None for a model with none."""
        if not self.has_gates:
            return None
        words = words[:, : (words != PAD).sum(axis=1).max()]
        batch = Batch(words, styles.astype(np.int32), features, np.ones_like(features[:, :1]))
        gate = self.model.teacher_force(tf.nest.map_structure(tf.constant, batch), Noise()).gate
        assert gate is not None
        by_step = np.zeros(words.size, np.float32)
        by_step[TeacherForcing.of(words).places] = gate[:, 0]
        return by_step.reshape(words.T.shape).T

    def _decode(
        self, controls: Controls, rows: tuple[np.ndarray, ...], settings: tuple[float, ...]
    ) -> np.ndarray:
        features, styles, *seeds = rows
        self.manifest.check_feature_size(features.shape[1])
        config, strength = (
            controls.search.applied_to(self.manifest.decoding),
            controls.style_strength,
        )
        decode = self._compiled(config, bool(seeds), config.is_guided or strength != 1)
        shared = (strength, tf.constant(controls.blocked, tf.string))
        size = max(1, ROWS_PER_BATCH // config.beam_size)
        pieces = [slice(start, start + size) for start in range(0, len(styles), size)]
        return np.concatenate(
            [
                decode(
                    features[own],
                    styles[own].astype(np.int32),
                    *shared,
                    *(each[own] for each in seeds),
                    *settings,
                )
                for own in pieces
            ]
        )

    def _compile(
        self, config: DecodingConfig, samples: bool, uses_strength: bool
    ) -> Callable[..., tf.Tensor]:
        composer = Composer(self.model, self.manifest, config)
        write: Callable[..., tf.Tensor] = composer.sample if samples else composer.suggest

        def decode(
            features: tf.Tensor, styles: tf.Tensor, strength: tf.Tensor, *more: tf.Tensor
        ) -> tf.Tensor:
            return write(features, styles, strength if uses_strength else None, *more)

        spec = tf.TensorSpec
        inputs = [
            spec([None, self.manifest.feature_size]),
            spec([None], tf.int32),
            spec([]),
            spec([None], tf.string),
        ]
        inputs += [spec([None], tf.int64), spec([])] if samples else [spec([], tf.int32)]
        return tf.function(decode, inputs, autograph=False)


def _photo_keys(features: np.ndarray) -> np.ndarray:
    """Knows a photo by which features are strongest, as their values round by batch."""
    strongest = np.argsort(features, kind="stable")[:, -_FEATURES_IN_KEY:]
    return np.array([zlib.crc32(str(row.tolist()).encode()) for row in strongest])
