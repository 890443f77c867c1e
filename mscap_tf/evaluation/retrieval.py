"""R@1: whether a caption is nearer to its own photo than to the others of its group."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from mscap_tf.data.records import Sentence

GROUP_SIZE = 100


def finds_own_photo(
    captions: Sequence[Sentence], photos: Mapping[str, np.ndarray], texts: Mapping[str, np.ndarray]
) -> list[bool]:
    """Takes embeddings by photo and by text, and compares them by their cosine."""
    order = sorted(photos, key=_rank)
    rows = {photo: row for row, photo in enumerate(order)}
    vectors = np.array([photos[photo] for photo in order], np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
    found = []
    for caption in captions:
        row = rows[str(caption.photo_id)]
        # The last group reaches back, since a smaller one would be easier.
        start = max(0, min(row - row % GROUP_SIZE, len(order) - GROUP_SIZE))
        scores = vectors[start : start + GROUP_SIZE] @ texts[caption.text]
        found.append(start + int(scores.argmax()) == row)
    return found


def _rank(photo: str) -> tuple[bytes, str]:
    """A shuffle that is the same wherever the folder is."""
    return hashlib.sha256(Path(photo).name.encode("utf-8", "replace")).digest(), photo
