"""Features for sentences that have no photo, drawn from what such a photo would be like.

    features = mean + bag_of_words W + noise

`W` is a ridge regression from captions to their photos, and the noise has the covariance of its
errors on photos that it has not seen. A stand-in thus says about as much of its sentence as a real
photo would, and a decoder learns to trust both alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from mscap_tf.papers.examples import NO_PHOTO, Examples
from mscap_tf.papers.style_words import bags_of_words

FOLDS = 5
_RIDGE = 0.5
_ROWS_AT_ONCE = 8192


class TextMap(NamedTuple):
    """From the commonest M words to F features.

    Attributes:
        mean: [F].
        words: [M, F], `W`.
        spread: [F, F], which turns standard normal noise into the regression's errors.
    """

    mean: np.ndarray
    words: np.ndarray
    spread: np.ndarray


@dataclass(frozen=True)
class Origins:
    """What is known of where each of N sentences came from.

    Attributes:
        folds: [N], below `FOLDS`, and the same for all sentences about one photo.
        scenes: [N], a row of `scene_features`, or `NO_PHOTO`.
        scene_features: [K, F], estimates of photos that are known only by their captions.
    """

    folds: np.ndarray
    scenes: np.ndarray
    scene_features: np.ndarray


class StandIns:
    """Draws features for the sentences of `examples`, whose style 0 is factual.

    Args:
        examples: The sentences.
        salience: [S, V], above 0 for the words that are a style's own.
        text_map: Says how words map to features.
        noise: A factor on the map's spread.
        share: Of sentences with a photo or a scene, how many are mapped from their words anyway.
        origins: Needed with `held_out`, or if any sentence has a scene.
        held_out: For each fold, `W` as fitted without that fold's photos.
    """

    def __init__(
        self,
        examples: Examples,
        salience: np.ndarray,
        text_map: TextMap,
        noise: float,
        share: float = 0.0,
        origins: Origins | None = None,
        held_out: Sequence[np.ndarray] = (),
    ) -> None:
        self.text_map = text_map
        self._photos, self._noise, self._share = examples.photos, noise, share
        count = len(examples.styles)
        self._origins = origins or Origins(
            np.zeros(count, int), np.full(count, NO_PHOTO), text_map.words[:0]
        )
        self._maps = held_out or [text_map.words]
        self._bags = _unit_rows(_without_style_words(examples, salience, len(text_map.words)))

    @classmethod
    def fit(
        cls,
        examples: Examples,
        salience: np.ndarray,
        origins: Origins,
        map_words: int,
        noise: float,
        share: float,
    ) -> "StandIns":
        """No sentence is mapped by a regression that saw the photo that it was written about."""
        text_map, held_out = _fit(examples, origins, map_words)
        return cls(examples, salience, text_map, noise, share, origins, held_out)

    def draw(self, rows: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Returns [B, F] stand-ins, and for each whether to use it in place of a real photo."""
        text_map, origins = self.text_map, self._origins
        features = np.empty((len(rows), len(text_map.mean)), np.float32)
        for fold, words in enumerate(self._maps):
            own = origins.folds[rows] == fold
            features[own] = text_map.mean + self._bags[rows[own]] @ words
        from_words = random.random(len(rows)) < self._share
        from_scene = (origins.scenes[rows] != NO_PHOTO) & ~from_words
        features[from_scene] = origins.scene_features[origins.scenes[rows][from_scene]]
        normal = random.standard_normal(features.shape, np.float32)
        # Unlike `@`, einsum starts no threads to compete with TensorFlow's.
        features += self._noise * np.einsum("bf,fg->bg", normal, text_map.spread)
        return features, from_words | (self._photos[rows] == NO_PHOTO)


def _unit_rows(bags: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(bags.multiply(np.maximum(bags.sum(axis=1), 1)[:, None] ** -0.5))


def _without_style_words(examples: Examples, salience: np.ndarray, size: int) -> sparse.csr_array:
    """If a stand-in showed a sentence's style, the decoder would stop heeding the style label."""
    entries = bags_of_words(examples.words, size).tocoo()
    entries.data *= salience[examples.styles[entries.row], entries.col] == 0
    return entries.tocsr()


def _fit(examples: Examples, origins: Origins, size: int) -> tuple[TextMap, list[np.ndarray]]:
    bags = _unit_rows(bags_of_words(examples.words, size))
    has_photo = examples.photos != NO_PHOTO

    def targets(rows: np.ndarray) -> np.ndarray:
        real = has_photo[rows]
        features = np.empty((len(rows), examples.features.feature_size), np.float32)
        features[real] = examples.features.take(examples.photos[rows[real]])
        features[~real] = origins.scene_features[origins.scenes[rows[~real]]]
        return features

    def pieces(chosen: np.ndarray) -> list[np.ndarray]:
        rows = np.flatnonzero(chosen)
        return np.array_split(rows, 1 + len(rows) // _ROWS_AT_ONCE)

    known = has_photo | (origins.scenes != NO_PHOTO)
    mean = sum(targets(rows).sum(axis=0) for rows in pieces(known)) / known.sum()
    grams, moments = [], []
    for fold in range(FOLDS):
        own = known & (origins.folds == fold)
        grams.append(bags[own].T @ bags[own])
        moments.append(sum(bags[rows].T @ (targets(rows) - mean) for rows in pieces(own)))

    def solve(without: int | None) -> np.ndarray:
        folds = [fold for fold in range(FOLDS) if fold != without]
        gram = sum(grams[fold].toarray() for fold in folds) + _RIDGE * np.eye(size)
        solution = linalg.solve(gram, sum(moments[fold] for fold in folds), assume_a="pos")
        return np.ascontiguousarray(solution, np.float32)

    held_out = [solve(fold) for fold in range(FOLDS)]
    errors = (
        targets(rows) - mean - bags[rows] @ words
        for fold, words in enumerate(held_out)
        for rows in pieces(has_photo & (origins.folds == fold))
    )
    variances, axes = linalg.eigh(sum(each.T @ each for each in errors) / has_photo.sum())
    # The symmetric root is the same whichever signs the axes come with.
    spread = (axes * np.sqrt(variances.clip(0))) @ axes.T
    parts = (mean, solve(None), spread)
    return TextMap(*(np.ascontiguousarray(part, np.float32) for part in parts)), held_out
