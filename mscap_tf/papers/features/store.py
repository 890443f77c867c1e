"""The cache's files: vectors by content digest, append-only, for any number of processes.

`rows` holds float32 vectors back to back. `keys` holds their width, then one digest for each.
Vectors reach the disk before their keys do, and only rows that are whole in both files count, so
a writer killed at any moment leaves a valid store. The next writer trims what it left over.
"""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from filelock import FileLock

from mscap_tf.papers.features.table import ROW_TYPE, FeatureTable

FORMAT_VERSION = 1
_HEADER_BYTES = 8
_KEY_BYTES = 32


class FeatureStore:
    """One encoder's vectors, by the SHA-256 of the file that each came from.

    The folder is named for the encoder.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._keys_path, self._rows_path = folder / "keys", folder / "rows"
        self._lock = FileLock(folder / "lock")
        self._positions: dict[bytes, int] = {}
        self._count = 0
        self._width = 0
        with self._lock:
            self._keys_path.touch()
            self._rows_path.touch()
            self._catch_up()

    def __contains__(self, key: bytes) -> bool:
        return key in self._positions

    def add(self, vectors: Mapping[bytes, np.ndarray]) -> None:
        """Stores the vectors durably, but for those that another process has stored meanwhile."""
        with self._lock:
            self._catch_up()
            keys = [key for key in vectors if key not in self]
            if not keys:
                return
            rows = np.stack([vectors[key] for key in keys]).astype(ROW_TYPE)
            if self._count == 0:
                _replace_tail(self._keys_path, 0, rows.shape[1].to_bytes(_HEADER_BYTES, "little"))
            keys_end = _HEADER_BYTES + self._count * _KEY_BYTES
            # If `rows` lost its end, the keys of the lost rows must not come to name the new ones.
            os.truncate(self._keys_path, keys_end)
            _replace_tail(self._rows_path, self._count * rows[0].nbytes, rows.tobytes())
            _replace_tail(self._keys_path, keys_end, b"".join(keys))
            self._catch_up()

    def table(self, keys_by_id: Mapping[str, bytes]) -> FeatureTable:
        """Returns the stored vectors under the given ids."""
        positions = [self._positions[key] for key in keys_by_id.values()]
        encoder = self._rows_path.parent.name.encode()
        digest = hashlib.sha256(b"".join([encoder, *keys_by_id.values()])).hexdigest()
        rows = self._rows_path.open("rb")
        return FeatureTable(list(keys_by_id), self._width, rows, positions, digest)

    def _catch_up(self) -> None:
        """Reads the keys that were added since the last call."""
        with self._keys_path.open("rb") as file:
            self._width = int.from_bytes(file.read(_HEADER_BYTES), "little")
            if not self._width:
                return
            whole_rows = self._rows_path.stat().st_size // (self._width * ROW_TYPE.itemsize)
            file.seek(_HEADER_BYTES + self._count * _KEY_BYTES)
            while self._count < whole_rows and len(key := file.read(_KEY_BYTES)) == _KEY_BYTES:
                self._positions[key] = self._count
                self._count += 1


def _replace_tail(path: Path, offset: int, data: bytes) -> None:
    with path.open("r+b") as file:
        file.truncate(offset)
        file.seek(offset)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
