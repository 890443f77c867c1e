"""Feature vectors by photo id, read from disk as they are needed."""

import os
import weakref
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

ROW_TYPE = np.dtype("<f4")


class FeatureTable:
    """One float32 vector for each id, kept on disk. Safe to share between threads.

    Attributes:
        ids: The ids, in row order.
        feature_size: The width F of a vector.
        digest: Stands for what the vectors came from. Unlike their last bits, it is the same on
            every machine.
    """

    def __init__(
        self,
        ids: Sequence[str],
        feature_size: int,
        file: BinaryIO,
        positions: Sequence[int],
        digest: str,
    ) -> None:
        """Takes over `file`, where the vector of `ids[i]` is row number `positions[i]`."""
        self.ids = tuple(ids)
        self.feature_size, self.digest = feature_size, digest
        self._rows = {photo_id: row for row, photo_id in enumerate(self.ids)}
        self._offsets = np.asarray(positions, np.int64) * feature_size * ROW_TYPE.itemsize
        self._descriptor = file.fileno()
        weakref.finalize(self, file.close)

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, photo_id: object) -> bool:
        return photo_id in self._rows

    def row_of(self, photo_id: str) -> int:
        """Returns the index of `photo_id` in `ids`; `KeyError` if it is not there."""
        return self._rows[photo_id]

    def of(self, photo_ids: Sequence[str]) -> np.ndarray:
        """Returns float32 [len(photo_ids), F]."""
        return self.take(np.array([self._rows[photo_id] for photo_id in photo_ids]))

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Returns float32 [len(rows), F]."""
        features = np.empty((len(rows), self.feature_size), ROW_TYPE)
        # Unlike a memory map, positioned reads leave no pages charged to this process.
        offsets = self._offsets[np.asarray(rows, np.intp)].tolist()
        for vector, offset in zip(features, offsets, strict=True):
            if os.preadv(self._descriptor, [vector.data], offset) != vector.nbytes:
                raise OSError("the stored features were cut short while in use")
        return features
