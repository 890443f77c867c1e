"""SigLIP's embeddings of photos and captions."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from mscap_tf.errors import InputError
from mscap_tf.evaluation.photo_names import match_photos
from mscap_tf.media.frames import encode_media
from mscap_tf.siglip import checkpoint
from mscap_tf.support import hub
from mscap_tf.support.arrays import read_arrays
from mscap_tf.support.backend import load_tensorflow
from mscap_tf.support.files import check_version
from mscap_tf.support.progress import progress_bar

_log = logging.getLogger(__name__)

_FEATURES_VERSION = 1
_FILES = (checkpoint.CONFIG_FILE, checkpoint.WEIGHTS_FILE, checkpoint.TOKENIZER_FILE)
_TEXTS_PER_BATCH = 16


class _PhotoEncoder(NamedTuple):
    tower: Any

    def prepare(self, frames: Iterable[np.ndarray]) -> np.ndarray:
        size, bicubic = (self.tower.image_size,) * 2, Image.Resampling.BICUBIC
        return np.array([Image.fromarray(each).resize(size, bicubic) for each in frames], "float32")

    def encode(self, prepared: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [np.asarray(self.tower(frames)).mean(axis=0) for frames in prepared]


class Embedder:
    """Making one downloads the checkpoint, unless `folder` has it, and reads the features files.

    Args:
        folder: The checkpoint, or empty for the pinned one.
        photos: The paths of the photos or clips.
        features: Files that have some or all of their embeddings.
    """

    def __init__(self, folder: str, photos: Collection[str], features: Sequence[str]) -> None:
        self._given = {file: _read_features(Path(file).expanduser(), photos) for file in features}
        self._folder = Path(folder).expanduser() if folder else _download()
        if missing := [name for name in _FILES if not (self._folder / name).is_file()]:
            raise InputError(f"{self._folder}: is not a SigLIP checkpoint: it has no {missing[0]}")

    def photos(self, paths: Sequence[str]) -> dict[str, np.ndarray]:
        """Leaves out, with a warning, each photo that cannot be read."""
        given = {photo: row for rows in self._given.values() for photo, row in rows.items()}
        found = {photo: given[photo] for photo in paths if photo in given}
        if missing := [photo for photo in paths if photo not in found]:
            results = encode_media(_PhotoEncoder(_load_tower(self._folder, "image")), missing)
            with progress_bar("Embedding photos", len(missing), unit="photo") as bar:
                for photo, result in zip(missing, results, strict=True):
                    bar.update()
                    if isinstance(result, InputError):
                        _log.warning("%s", result)
                    else:
                        found[photo] = result
        return found

    def texts(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        distinct, tower = list(dict.fromkeys(texts)), _load_tower(self._folder, "text")
        found: dict[str, np.ndarray] = {}
        with progress_bar("Embedding captions", len(distinct), unit="caption") as bar:
            for start in range(0, len(distinct), _TEXTS_PER_BATCH):
                batch = distinct[start : start + _TEXTS_PER_BATCH]
                vectors = tower([text.encode("utf-8", "replace").decode() for text in batch])
                self._check_width(vectors.shape[1])
                found.update(zip(batch, vectors, strict=True))
                bar.update(len(batch))
        return found

    def _check_width(self, width: int) -> None:
        for file, rows in self._given.items():
            if (own := len(next(iter(rows.values())))) != width:
                raise InputError(f"{file}: has {own} features a photo, but SigLIP's are {width}")


def _download() -> Path:
    advice = "give that as --siglip_dir, or leave out R@1 with --quick"
    return hub.download(checkpoint.REPOSITORY, checkpoint.REVISION, _FILES, advice)


def _load_tower(folder: Path, kind: str) -> Any:
    load_tensorflow()
    from mscap_tf.siglip.towers import ImageTower, TextTower

    try:
        if kind == "text":
            return TextTower(folder)
        tower = ImageTower(folder)
        tower(np.zeros((1, tower.image_size, tower.image_size, 3), np.float32))  # Is any missing?
    except Exception as error:  # safetensors and TensorFlow each have their own.
        raise InputError(f"{folder}: is damaged, or is not a SigLIP checkpoint") from error
    return tower


def _read_features(path: Path, photos: Collection[str]) -> Mapping[str, np.ndarray]:
    arrays = read_arrays(path)
    check_version(arrays.get("format_version", np.array(1)).tolist(), _FEATURES_VERSION, path)
    ids, rows = arrays.get("ids", np.array(0)), arrays.get("features", np.array(0))
    if rows.ndim != 2 or ids.shape != rows.shape[:1] or rows.dtype.kind not in "fiu":
        raise InputError(f"{path}: needs the arrays ids and features, with a row for each id")
    if not np.isfinite(rows).all():
        raise InputError(f"{path}: has a value that is not finite")
    by_id = dict(zip(ids.astype(str).tolist(), rows, strict=True))
    if not (matched := match_photos(by_id, photos)):
        raise InputError(f"{path}: has none of these photos: its ids should be their file names")
    return {photo: by_id[name] for name, photo in matched.items()}
