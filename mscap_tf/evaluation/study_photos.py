"""Pairs the rows of a caption file with a folder's photos, whose names may repeat in subfolders."""

import logging
from collections.abc import Mapping
from pathlib import Path

from mscap_tf.data.caption_files import read_entries
from mscap_tf.data.records import Sentence
from mscap_tf.errors import InputError
from mscap_tf.evaluation.photo_names import match_photos, photo_key
from mscap_tf.media.folders import find_media

_log = logging.getLogger(__name__)


def find_photos(folder: Path) -> dict[str, Path]:
    """Returns the photos and clips by id, which is their path inside the folder."""
    photos = {}
    for path in find_media(folder):
        if isinstance(path, Path):
            photos[path.relative_to(folder).as_posix()] = path
        else:
            _log.warning("%s", path)
    if not photos:
        raise InputError(f"{folder}: is not a folder with photos or clips")
    return photos


def read_system(path: Path, photos: Mapping[str, Path]) -> list[Sentence]:
    """Returns the file's captions of `photos`, with their ids. It never guesses at a tie."""
    ids = {str(file): photo for photo, file in photos.items()}
    rows = [(str(photos.get(e.photo, Path(e.photo))), e) for e in read_entries(path) if e.text]
    matches = match_photos((name for name, _ in rows), ids)
    names: dict[str, str] = {}
    for name, file in matches.items():
        if names.setdefault(file, name) != name:
            raise InputError(
                f"{path}: {names[file]} and {name} could both be {file}: "
                "give the folder that holds both"
            )
    spare = {photo_key(file): file for file in ids if file not in names}
    for name in dict.fromkeys(name for name, _ in rows if name not in matches):
        if file := spare.get(photo_key(name), ""):
            _log.warning("%s: %s is left out, as it may or may not be %s", path, name, file)
    if not matches:
        raise InputError(f"{path}: has no caption of a photo or clip in the folder")
    return [entry.caption(ids[matches[name]]) for name, entry in rows if name in matches]
