"""The features of photos: from features files, or else encoded once and cached."""

import contextlib
import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mscap_tf.errors import InputError
from mscap_tf.media.frames import encode_media
from mscap_tf.papers.encoders.checkpoints import (
    encoder_fingerprint,
)
from mscap_tf.papers.encoders.encoder import load_encoder
from mscap_tf.papers.features.files import read_features_files
from mscap_tf.papers.features.store import FORMAT_VERSION, FeatureStore
from mscap_tf.papers.features.table import FeatureTable
from mscap_tf.support.files import cache_dir
from mscap_tf.support.progress import progress_bar

_log = logging.getLogger(__name__)

_NAMED_AT_MOST = 20
_PHOTOS_PER_WRITE = 64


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
    with _store(encoder_fingerprint(encoder_name)) as store:
        return _fill(store, encoder_name, photos)


@contextlib.contextmanager
def _store(name: str) -> Iterator[FeatureStore]:
    folder = cache_dir() / "features" / f"v{FORMAT_VERSION}" / name
    try:
        yield FeatureStore(folder)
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
