"""The features of photos: from features files, or else encoded once and cached."""

import hashlib
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from mscap_tf.errors import InputError
from mscap_tf.media.frames import encode_media
from mscap_tf.papers.encoders import encoder_fingerprint, load_encoder
from mscap_tf.papers.feature_files import ROW_TYPE, FeatureTable, read_features_files
from mscap_tf.support.files import cache_dir
from mscap_tf.support.progress import progress_bar

_log = logging.getLogger(__name__)

CACHE_VERSION = 2
"""Raise this with any change to the files, or to how photos are decoded, resized, scaled or pooled.

It retires the older caches, and a stopped run encodes its photos again and resumes. Version 1 may
hold photos that were read without their colour profiles.
"""
_HEADER_BYTES = 8
_KEY_BYTES = 32

_NAMED_AT_MOST = 20
_PHOTOS_PER_WRITE = 64


class FeatureStore:
    """One encoder's vectors, by the SHA-256 of the file that each came from.

    The folder is named for the encoder, and any number of processes may append to it. `rows` holds
    float32 vectors back to back. `keys` holds their width, then one digest for each. Vectors reach
    the disk before their keys do, and only rows that are whole in both files count, so a writer
    killed at any moment leaves a valid store. The next writer trims what it left over.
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


def photo_features(
    photos: Mapping[str, Path | None], encoder: str, files: Sequence[str]
) -> tuple[FeatureTable, list[str]]:
    """Returns the features, and a message for each photo that has none, which is also logged."""
    if files:
        table = read_features_files([Path(file).expanduser() for file in files])
        names = ", ".join(files)
        problems = [f"{photo}: is not in {names}" for photo in photos if photo not in table]
    else:
        present = {photo: path for photo, path in photos.items() if path}
        problems = [f"{photo}: no such photo was found" for photo in photos if photo not in present]
        if not present:
            raise InputError(f"none of the {len(photos):,} photos is there. {problems[0]}")
        table, errors = cached_features(encoder, present)
        problems += map(str, errors)
    if len(problems) == len(photos):
        raise InputError(f"none of the {len(photos):,} photos can be used. {problems[0]}")
    for problem in problems[:_NAMED_AT_MOST]:
        _log.warning("%s", problem)
    if len(problems) > _NAMED_AT_MOST:
        _log.warning("%d more photos cannot be used", len(problems) - _NAMED_AT_MOST)
    return table, problems


def cached_features(
    encoder_name: str, photos: Mapping[str, Path]
) -> tuple[FeatureTable, list[InputError]]:
    """Returns the features of photos or clips by id, and an error for each that is left out."""
    folder = cache_dir() / "features" / f"v{CACHE_VERSION}" / encoder_fingerprint(encoder_name)
    try:
        return _fill(FeatureStore(folder), encoder_name, photos)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be written: {error.strerror}. MSCAP_CACHE can name another folder."
        ) from error


def _fill(
    store: FeatureStore, encoder_name: str, photos: Mapping[str, Path]
) -> tuple[FeatureTable, list[InputError]]:
    keys, errors = {}, []
    for photo_id, path in photos.items():
        try:
            with path.open("rb") as file:
                keys[photo_id] = hashlib.file_digest(file, "sha256").digest()
        except OSError as error:
            errors.append(InputError(f"{path}: cannot be read: {error.strerror}"))
    if missing := [photo_id for photo_id, key in keys.items() if key not in store]:
        results = encode_media(load_encoder(encoder_name), (photos[i] for i in missing))
        fresh = {}
        with progress_bar("Encoding photos", len(missing), unit="photo") as bar:
            for photo_id, result in zip(missing, results, strict=True):
                bar.update()
                if isinstance(result, InputError):
                    errors.append(result)
                    del keys[photo_id]
                else:
                    fresh[keys[photo_id]] = result
                if len(fresh) == _PHOTOS_PER_WRITE:
                    store.add(fresh)
                    fresh = {}
        store.add(fresh)
    return store.table(keys), errors
