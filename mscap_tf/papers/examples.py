"""Sentences as token ids, each with its style and its photo's row of features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mscap_tf.papers.decoding.tokens import END, PAD, UNKNOWN
from mscap_tf.papers.features.table import FeatureTable

NO_PHOTO = -1


class Batch(NamedTuple):
    """Arrays or tensors.

    Attributes:
        words: int32 [B, T]. Each sentence ends with `END`, then `PAD`.
        styles: int32 [B].
        features: float32 [B, F], zero where there is no photo.
        has_photo: float32 [B, 1].
    """

    words: np.ndarray
    styles: np.ndarray
    features: np.ndarray
    has_photo: np.ndarray


class Examples:
    """All the sentences of a run. Their photos' features stay on disk.

    Attributes:
        lengths: Each sentence's number of tokens, `END` included.
        styles: Each sentence's style number.
        photos: Each sentence's row in `features`, or `NO_PHOTO`.
        all_known: Whether each sentence is free of unknown words.
    """

    def __init__(
        self,
        sentences: Sequence[Sequence[int]],
        styles: Sequence[int],
        photos: Sequence[int],
        features: FeatureTable,
    ) -> None:
        self.lengths = np.array([len(sentence) + 1 for sentence in sentences])
        self.styles = np.array(styles, np.int32)
        self.photos = np.array(photos)
        self.features = features
        self.words = np.full((len(sentences), self.lengths.max()), PAD, np.int32)
        for row, sentence in zip(self.words, sentences, strict=True):
            row[: len(sentence) + 1] = [*sentence, END]
        self.all_known = (self.words != UNKNOWN).all(axis=1)

    def of_style(self, style: int) -> np.ndarray:
        """Returns the numbers of that style's sentences."""
        return np.flatnonzero(self.styles == style)

    def batch(self, rows: np.ndarray, show_photo: np.ndarray | bool = True) -> Batch:
        has_photo = (self.photos[rows] != NO_PHOTO) & show_photo
        features = np.zeros((len(rows), self.features.feature_size), np.float32)
        features[has_photo] = self.features.take(self.photos[rows][has_photo])
        words = self.words[rows, : self.lengths[rows].max()]
        return Batch(words, self.styles[rows], features, has_photo[:, None].astype(np.float32))
