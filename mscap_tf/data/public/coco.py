"""COCO's captions, and SentiCap's positive and negative sentences about its photos."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from mscap_tf.data.formats.entry import Entry
from mscap_tf.data.formats.registry import read_entries
from mscap_tf.data.public.store import Archive, Store
from mscap_tf.data.records import Sentence, Split

_HOST = "http://images.cocodataset.org"
ANNOTATIONS = Archive(f"{_HOST}/annotations/annotations_trainval2017.zip", "coco")
PHOTOS = {part: Archive(f"{_HOST}/zips/{part}.zip", "coco") for part in ("train2017", "val2017")}
SENTICAP = Archive(
    "http://users.cecs.anu.edu.au/~u4534172/data/Senticap/senticap_dataset.zip", "senticap"
)

SENTIMENTS = ("positive", "negative")
_PREFIX_OF_2014 = re.compile(r"^COCO_(?:train|val)2014_")


def photo_id(file_name: str) -> str:
    """Returns a photo's name in COCO 2017. SentiCap knows the same photo by its 2014 name."""
    return _PREFIX_OF_2014.sub("", file_name)


def load_captions(store: Store, part: str) -> list[Sentence]:
    """Returns the captions of "train2017" or "val2017"."""
    path = store.require(ANNOTATIONS, captions_place(part))
    return [entry.caption() for entry in read_entries(path)]


def captions_place(part: str) -> str:
    return f"annotations/captions_{part}.json"


def load_senticap(store: Store, styles: Collection[str]) -> list[Entry]:
    """Returns SentiCap's sentences in the given styles, under their photos' 2017 names."""
    if not any(style in styles for style in SENTIMENTS):
        return []
    name = "senticap_dataset.json"
    path = store.require(SENTICAP, name, f"data/{name}", f"senticap_dataset/data/{name}")
    entries = (entry for entry in read_entries(path) if entry.style in styles)
    return [replace(entry, photo=photo_id(entry.file_name)) for entry in entries]


def photo_files(store: Store) -> dict[str, Path]:
    """Returns the COCO photos that are on disk, from either release, by id."""
    folders = ("senticap/val2014", "coco/train2014", "coco/val2014", *(f"coco/{p}" for p in PHOTOS))
    paths = (path for folder in folders for path in (store.root / folder).glob("*.jpg"))
    return {photo_id(path.name): path for path in paths}


def split_of(captions: Iterable[Sentence], files: Mapping[str, Path]) -> Split:
    """Returns the captions with the photos that they describe."""
    captions = tuple(captions)
    ids = sorted({caption.photo_id for caption in captions if caption.photo_id})
    return Split({name: files.get(name) for name in ids}, captions)
