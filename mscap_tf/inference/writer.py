"""From features to captions: a model, its vocabulary and compiled decoding."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from mscap_tf.data.detokenizer import detokenize
from mscap_tf.data.records import Caption
from mscap_tf.data.vocabulary import PAD, Vocabulary
from mscap_tf.decoding.beam_search import beam_search
from mscap_tf.decoding.config import DecodingConfig
from mscap_tf.decoding.rules import Rules
from mscap_tf.layers.noise import Noise
from mscap_tf.models.base import CaptionModel, TeacherForcing
from mscap_tf.pipelines.examples import Batch
from mscap_tf.storage.manifest import Manifest
from mscap_tf.vision.features import FeatureTable

ROWS_PER_BATCH = 384
"""Beams, over all the captions that are searched together. More only fills the caches."""


class Writer:
    """Writes captions by beam search. It follows the model's weights as they change."""

    def __init__(
        self, manifest: Manifest, model: CaptionModel, decoding: DecodingConfig | None = None
    ) -> None:
        self.manifest, self.model = manifest, model
        self.vocabulary = Vocabulary(manifest.words)
        self._decoding = decoding or manifest.decoding
        self._rules = Rules.of(self.vocabulary)
        signature = [tf.TensorSpec([None, manifest.feature_size]), tf.TensorSpec([None], tf.int32)]
        self._search = tf.function(self._best_words, signature, autograph=False)

    def words(self, features: np.ndarray, styles: np.ndarray) -> np.ndarray:
        """Maps [B, F] and [B] style numbers to [B, L] token ids, padded."""
        size = max(1, ROWS_PER_BATCH // self._decoding.beam_size)
        parts = [slice(start, start + size) for start in range(0, len(styles), size)]
        return np.concatenate(
            [self._search(features[p], styles[p].astype(np.int32)) for p in parts]
        )

    def text(self, words: np.ndarray) -> str:
        return detokenize(self.vocabulary.decode(words))

    def caption_table(
        self, features: FeatureTable, photo_ids: Sequence[str], styles: Sequence[str]
    ) -> list[Caption]:
        """Returns a caption of each photo in each style, style by style."""
        vectors = features.take(np.array([features.row_of(photo) for photo in photo_ids]))
        captions = []
        for style in styles:
            rows = self.words(vectors, np.full(len(vectors), self.manifest.style_number(style)))
            texts = zip(photo_ids, map(self.text, rows), strict=True)
            captions += [Caption(text, style, photo) for photo, text in texts]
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

    def _best_words(self, features: tf.Tensor, styles: tf.Tensor) -> tf.Tensor:
        state = self.model.start(features, styles)
        return beam_search(self.model.step, state, self._rules, self._decoding).words[:, 0]
