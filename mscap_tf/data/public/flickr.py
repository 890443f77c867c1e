"""Flickr8k, and FlickrStyle's romantic and humorous sentences about its photos."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from mscap_tf.data.formats.flickrstyle import read_flickrstyle
from mscap_tf.data.formats.registry import read_entries
from mscap_tf.data.public.store import Archive, Store
from mscap_tf.data.records import Sentence, Split
from mscap_tf.data.text_files import read_lines
from mscap_tf.errors import InputError

_RELEASE = "https://github.com/jbrownlee/Datasets/releases/download/Flickr8k"
TEXT = Archive(f"{_RELEASE}/Flickr8k_text.zip", "flickr8k")
PHOTOS = Archive(f"{_RELEASE}/Flickr8k_Dataset.zip", "flickr8k")
STYLED = Archive("https://zhegan27.github.io/Papers/FlickrStyle_v0.9.zip", "FlickrStyle_v0.9")

STYLE_FILES = {"romantic": "romantic/romantic_train.txt", "humorous": "humor/funny_train.txt"}
_VAL_SHARE = 12  # the last 500 of the train list's 6,000


def load_splits(store: Store, styles: Collection[str]) -> dict[str, Split]:
    """Returns "train", "val", "test" and, if its photos are there, "flickr8k_test".

    Each has its factual captions and its sentences in those of `styles` that FlickrStyle has.
    """
    train, dev, test = (
        read_lines(store.require(TEXT, f"Flickr_8k.{name}Images.txt"))
        for name in ("train", "dev", "test")
    )
    tokens_file = store.require(TEXT, "Flickr8k.token.txt")
    captions = [entry.caption() for entry in read_entries(tokens_file)]
    if uncaptioned := {*train, *dev} - {caption.photo_id for caption in captions}:
        raise InputError(
            f"{tokens_file}: has no caption for {len(uncaptioned):,} listed photos, "
            f"such as {min(uncaptioned)}"
        )
    for style in STYLE_FILES:
        if style in styles:
            captions += _styled_sentences(store, style)

    folder = store.photos(PHOTOS, "Flicker8k_Dataset", "Flickr8k_Dataset", "Images", "images")
    files = {path.name: path for path in folder.glob("*.jpg")} if folder else {}
    cut = len(train) - max(1, len(train) // _VAL_SHARE)
    lists = {"train": train[:cut], "val": train[cut:], "test": dev}
    if any(name in files for name in test):
        lists["flickr8k_test"] = test
    return {name: _split(names, files, captions) for name, names in lists.items()}


def _styled_sentences(store: Store, style: str) -> list[Sentence]:
    place = STYLE_FILES[style]
    # The archive has a top folder of its own name.
    sentences = store.require(STYLED, place, f"{STYLED.folder}/{place}")
    return read_flickrstyle(sentences, sentences.with_name("train.p"), style)


def _split(names: list[str], files: Mapping[str, Path], captions: Iterable[Sentence]) -> Split:
    photos = {name: files.get(name) for name in names}
    return Split(photos, tuple(caption for caption in captions if caption.photo_id in photos))
