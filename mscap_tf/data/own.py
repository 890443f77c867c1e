"""A corpus from a user's own caption file and folder."""

import hashlib
import logging
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from mscap_tf.data.formats.entry import Entry
from mscap_tf.data.formats.registry import read_entries
from mscap_tf.data.records import FACTUAL, Corpus, Split
from mscap_tf.errors import InputError
from mscap_tf.media.folders import find_media

_log = logging.getLogger(__name__)

_HELD_OUT_SHARE = 10
_MAX_HELD_OUT = 1000
_MIN_PHOTOS_FOR_A_TEST_SPLIT = 20


def own_corpus(captions_file: Path, folder: Path) -> Corpus:
    """Splits as the file says, or else by a hash of each photo's name, the same everywhere."""
    entries = read_entries(captions_file)
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder of photos")
    try:
        files = _find_files(entries, folder)
    except InputError as error:
        raise InputError(f"{captions_file}: {error}") from error
    ids = _photo_ids(files)
    split_of = _assign_splits(entries, ids, captions_file)

    paths = {ids[name]: path for name, path in files.items()}
    captions = [entry.caption(ids[entry.photo]) for entry in entries]
    splits = {
        name: Split(
            {photo: path for photo, path in paths.items() if split_of[photo] == name},
            # Training counts an empty caption in its summary; as a reference it has no use.
            tuple(
                c
                for c in captions
                if split_of[str(c.photo_id)] == name and (c.text or name == "train")
            ),
        )
        for name in ("train", "val", "test")
    }
    train = splits.pop("train")
    factual = tuple(caption for caption in train.captions if caption.style == FACTUAL)
    if not (factual and splits["val"].photos):
        raise InputError(f"{captions_file}: needs {FACTUAL} captions of at least two photos")
    styled = tuple(caption for caption in train.captions if caption.style != FACTUAL)
    return Corpus(
        styles=(FACTUAL, *dict.fromkeys(caption.style for caption in styled)),
        train=Split(train.photos, factual),
        style_text=styled,
        held_out={name: split for name, split in splits.items() if split.photos},
    )


def _find_files(entries: Sequence[Entry], folder: Path) -> dict[str, Path | None]:
    finder = _Finder(folder)
    aliases = {entry.photo: entry.alias for entry in entries}
    files = {name: finder.find(name) for name in aliases}
    if any(files.values()) or not all("://" in name and aliases[name] for name in aliases):
        return files
    # Downloaders name a photo after its id.
    by_id = {name: finder.find(alias) for name, alias in aliases.items()}
    if any(by_id.values()):
        _log.warning("%s: no photo is named as in its address, so they are matched by id", folder)
    return by_id


class _Finder:
    """Finds a named photo though the name has another machine's path, case or no extension."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, name: str) -> Path | None:
        if "\0" not in name and os.path.isfile(self._folder / name):  # noqa: PTH113 (never raises)
            return self._folder / name
        parts = _fold(name).split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        if not (best := next(filter(None, map(self._by_ending.get, endings)), None)):
            return None
        if len(best) > 1:
            raise InputError(f"{name} could be {best[0]} or {best[1]}: give its folder too")
        return best[0]

    @cached_property
    def _by_ending(self) -> dict[str, list[Path]]:
        """Each photo under its name and its stem. Where those are shared, with its folders too."""
        index: dict[str, list[Path]] = defaultdict(list)
        for path in find_media(self._folder):
            if isinstance(path, Path):
                for key in {_fold(path.name), _fold(path.stem)}:
                    index[key].append(path)
        for key, paths in [(key, paths) for key, paths in index.items() if len(paths) > 1]:
            for path in paths:
                folders = [_fold(part) for part in path.parent.parts]
                for start in range(len(folders)):
                    index["/".join([*folders[start:], key])].append(path)
        return index


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _photo_ids(files: Mapping[str, Path | None]) -> dict[str, str]:
    """A photo's id is its file name, or the name given for it if two photos share a file name."""
    photos = {name: path or Path(name) for name, path in files.items()}
    given = {path: name for name, path in photos.items()}
    uses = Counter(path.name for path in given)
    return {
        name: path.name if uses[path.name] == 1 else given[path] for name, path in photos.items()
    }


def _assign_splits(entries: Iterable[Entry], ids: Mapping[str, str], path: Path) -> dict[str, str]:
    stated: dict[str, str] = {}
    for entry in entries:
        if entry.split and stated.setdefault(ids[entry.photo], entry.split) != entry.split:
            raise InputError(f"{path}: {entry.photo} is in two splits")
    split_of = dict.fromkeys(ids.values(), "train") | stated
    free = sorted(
        (photo for photo, split in split_of.items() if split == "train"),
        key=lambda photo: hashlib.sha256(photo.encode("utf-8", "replace")).digest(),
    )
    wanted = [] if "val" in stated.values() else ["val"]
    if not stated and len(free) >= _MIN_PHOTOS_FOR_A_TEST_SPLIT:
        wanted.append("test")
    count = min(max(1, len(free) // _HELD_OUT_SHARE), _MAX_HELD_OUT)
    for index, name in enumerate(wanted):
        split_of |= dict.fromkeys(free[index * count : (index + 1) * count], name)
    return split_of
