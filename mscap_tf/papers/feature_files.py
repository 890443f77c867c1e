"""Feature vectors on disk, and features files: an .npz with `ids` and a row of `features` each."""

import hashlib
import os
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np

from mscap_tf.errors import InputError
from mscap_tf.support.files import cache_dir, check_version

ROW_TYPE = np.dtype("<f4")

FORMAT_VERSION = 1
"""A file with no `format_version` is version 1."""
MAX_ROWS = 10_000_000
MAX_FEATURE_SIZE = 65_536
MAX_ID_BYTES = 2**30
_CHUNK_BYTES = 2**25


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


def read_features_files(paths: Sequence[Path]) -> FeatureTable:
    """Unpacks the files a piece at a time into one table on disk, so any size fits in memory."""
    ids: list[str] = []
    width, digest = 0, hashlib.sha256()
    cache_dir().mkdir(parents=True, exist_ok=True)
    rows = tempfile.TemporaryFile(dir=cache_dir())  # noqa: SIM115 (the table closes it)
    for path in paths:
        try:
            with zipfile.ZipFile(path) as archive:
                own_ids = _read_ids(archive)
                for chunk in _read_rows(archive, len(own_ids)):
                    if width not in (0, chunk.shape[1]):
                        raise InputError(
                            f"has {chunk.shape[1]} features, but {paths[0]} has {width}"
                        )
                    width = chunk.shape[1]
                    rows.write(content := chunk.tobytes())
                    digest.update(content)
            ids += own_ids
            if len(set(ids)) < len(ids):
                names, counts = np.unique(ids, return_counts=True)
                raise InputError(f"the id {str(names[counts.argmax()])!r} has more than one row")
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error
        except (EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path}: is damaged or is not an .npz file: {error}") from error
    rows.flush()
    return FeatureTable(ids, width, rows, range(len(ids)), digest.hexdigest())


def _open(archive: zipfile.ZipFile, name: str) -> tuple[IO[bytes], tuple[int, ...], bool, np.dtype]:
    """Returns an array's data, unread, with its shape, whether it is column-major, and its type."""
    if f"{name}.npy" not in archive.namelist():
        raise InputError(f"has no array named {name}")
    file = archive.open(f"{name}.npy")
    formats = np.lib.format
    first = formats.read_magic(file) == (1, 0)
    header = (formats.read_array_header_1_0 if first else formats.read_array_header_2_0)(file)
    return file, *header


def _read_ids(archive: zipfile.ZipFile) -> list[str]:
    if "format_version.npy" in archive.namelist():
        file, _, _, kind = _open(archive, "format_version")
        check_version(int(np.frombuffer(file.read(8), kind, 1)[0]), FORMAT_VERSION)
    file, shape, _, kind = _open(archive, "ids")
    if kind.kind not in "USiu" or len(shape) != 1:
        raise InputError("its ids must be a list of text, saved as np.array(ids, dtype=str)")
    if not 0 < shape[0] <= MAX_ROWS or shape[0] * kind.itemsize > MAX_ID_BYTES:
        raise InputError(f"has {shape[0]:,} ids: the limits are 1 to {MAX_ROWS:,}, in 1 GB")
    ids = np.frombuffer(file.read(shape[0] * kind.itemsize), kind, shape[0]).tolist()
    return [each.decode() if isinstance(each, bytes) else str(each) for each in ids]


def _read_rows(archive: zipfile.ZipFile, count: int) -> Iterator[np.ndarray]:
    file, shape, by_column, kind = _open(archive, "features")
    if kind.kind not in "fiu" or len(shape) != 2 or shape[0] != count:
        raise InputError(f"its features are {kind}{list(shape)}, not {count:,} rows of numbers")
    if not 0 < shape[1] <= MAX_FEATURE_SIZE:
        raise InputError(f"has {shape[1]:,} features a row: the limit is {MAX_FEATURE_SIZE:,}")
    row_bytes = shape[1] * kind.itemsize
    if by_column and count * row_bytes > MAX_ID_BYTES:
        raise InputError("is too large to read by column: save np.ascontiguousarray(features)")
    size = count if by_column else max(1, _CHUNK_BYTES // row_bytes)
    for start in range(0, count, size):
        rows = min(size, count - start)
        flat = np.frombuffer(file.read(rows * row_bytes), kind, rows * shape[1])
        with np.errstate(over="ignore"):
            chunk = flat.reshape(rows, -1, order="F" if by_column else "C").astype(ROW_TYPE)
        if not (finite := np.isfinite(chunk).all(axis=1)).all():
            raise InputError(f"row {start + finite.argmin() + 1} has a value that is not finite")
        yield chunk
