"""From a data config to its corpus: built-in data, or a user's own caption file and folder."""

import hashlib
import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from mscap_tf.data import demo, public_sets
from mscap_tf.data.caption_files import read_entries
from mscap_tf.data.config import DataConfig
from mscap_tf.data.download import Store
from mscap_tf.data.records import FACTUAL, Corpus, Entry, Sentence, Split
from mscap_tf.data.style_text import read_style_text
from mscap_tf.data.text_files import naming_place
from mscap_tf.errors import InputError
from mscap_tf.media.folders import find_media, fold_name
from mscap_tf.support.files import cache_dir

_log = logging.getLogger(__name__)

_NOTICES = {
    "flickr8k": "Flickr8k, FlickrStyle and SentiCap are about 1.1 GB. They publish no licence: use "
    "them for research only. On two cores, an experiment then takes up to about two hours.",
    "coco": "COCO, Flickr8k, FlickrStyle and SentiCap are about 21 GB. COCO's captions are CC BY "
    "4.0, and its photos keep their owners' terms. The others publish no licence: use them for "
    "research only. Without a GPU, training takes days.",
}

_HELD_OUT_SHARE = 10
_MAX_HELD_OUT = 1000
_MIN_PHOTOS_FOR_A_TEST_SPLIT = 20


def load_corpus(config: DataConfig, need_photos: bool = True) -> Corpus:
    """Reads the data and splits it. Without `need_photos`, no photos are downloaded."""
    added = [
        Sentence(sentence, style)
        for style, path in config.style_files()
        for sentence in read_style_text(path, config.encoding)
    ]
    corpus = None
    if config.captions:
        captions = Path(config.captions).expanduser()
        folder = Path(config.images or captions.parent).expanduser()
        corpus = own_corpus(captions, folder, config.encoding)
    built_in = corpus.styles if corpus else public_sets.STYLES
    available = tuple(dict.fromkeys([*built_in, *(caption.style for caption in added)]))
    if unknown := [style for style in config.styles if style not in available]:
        raise InputError(f"unknown style {unknown[0]!r}: this data has {', '.join(available)}")
    styles = tuple(s for s in available if s == FACTUAL or s in (config.styles or available))
    corpus = corpus or _built_in(config, tuple(s for s in styles if s in built_in), need_photos)
    return replace(
        corpus,
        styles=styles,
        style_text=tuple(each for each in (*corpus.style_text, *added) if each.style in styles),
        held_out={
            name: Split(
                split.photos, tuple(each for each in split.captions if each.style in styles)
            )
            for name, split in corpus.held_out.items()
        },
    )


def _built_in(config: DataConfig, styles: tuple[str, ...], need_photos: bool) -> Corpus:
    if config.dataset == "demo":
        return demo.demo_corpus(styles)
    root = Path(config.data_dir or cache_dir() / "data").expanduser()
    # A mistyped path must not start a download of gigabytes.
    if config.data_dir and not root.is_dir():
        raise InputError(
            f"{root}: there is no such data folder. Create it to download the data there."
        )
    if config.download and not (root / config.dataset).is_dir():
        _log.info("The data will be downloaded into %s, once. %s", root, _NOTICES[config.dataset])
    load = public_sets.coco_corpus if config.dataset == "coco" else public_sets.flickr8k_corpus
    return load(Store(root, config.download, need_photos), styles)


def own_corpus(captions_file: Path, folder: Path, encoding: str = "") -> Corpus:
    """Splits as the file says, or else by a hash of each photo's name, the same everywhere."""
    entries = read_entries(captions_file, encoding)
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder of photos")
    with naming_place(captions_file):
        files = _find_files(entries, folder)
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
    index = _PhotoIndex(folder)
    aliases = {entry.photo: entry.alias for entry in entries}
    files = {name: index.find(name) for name in aliases}
    if any(files.values()) or not all("://" in name and aliases[name] for name in aliases):
        return files
    # Downloaders name a photo after its id.
    by_id = {name: index.find(alias) for name, alias in aliases.items()}
    if any(by_id.values()):
        _log.warning("%s: no photo is named as in its address, so they are matched by id", folder)
    return by_id


class _PhotoIndex:
    """Finds a named photo though the name has another machine's path, case or no extension."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, name: str) -> Path | None:
        if "\0" not in name and os.path.isfile(self._folder / name):  # noqa: PTH113 (never raises)
            return self._folder / name
        parts = fold_name(name).split("/")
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
                for key in {fold_name(path.name), fold_name(path.stem)}:
                    index[key].append(path)
        for key, paths in [(key, paths) for key, paths in index.items() if len(paths) > 1]:
            for path in paths:
                folders = [fold_name(part) for part in path.parent.parts]
                for start in range(len(folders)):
                    index["/".join([*folders[start:], key])].append(path)
        return index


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
