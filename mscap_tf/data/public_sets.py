"""Flickr8k, FlickrStyle, COCO and SentiCap: where their files lie, and how they are split."""

import pickletools
import re
import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from mscap_tf.data.caption_files import read_entries
from mscap_tf.data.download import Archive, Store
from mscap_tf.data.records import FACTUAL, Corpus, Entry, Sentence, Split
from mscap_tf.data.text_files import decode_text, read_bytes, read_lines, tidy
from mscap_tf.errors import InputError

_OTHER_SCENES = {"other_val": "train2017", "other_test": "val2017"}
_MAX_OTHER_SCENES = 500

_FLICKR_HOST = "https://github.com/jbrownlee/Datasets/releases/download/Flickr8k"
_FLICKR_TEXT = Archive(f"{_FLICKR_HOST}/Flickr8k_text.zip", "flickr8k")
_FLICKR_PHOTOS = Archive(f"{_FLICKR_HOST}/Flickr8k_Dataset.zip", "flickr8k")
_FLICKRSTYLE = Archive("https://zhegan27.github.io/Papers/FlickrStyle_v0.9.zip", "FlickrStyle_v0.9")

_STYLE_FILES = {"romantic": "romantic/romantic_train.txt", "humorous": "humor/funny_train.txt"}
_VAL_SHARE = 12  # the last 500 of the train list's 6,000

_LIST_OPCODES = {"PROTO", "FRAME", "MARK", "LIST", "EMPTY_LIST", "APPEND", "APPENDS", "STOP"}

_COCO_HOST = "http://images.cocodataset.org"
_COCO_CAPTIONS = Archive(f"{_COCO_HOST}/annotations/annotations_trainval2017.zip", "coco")
_COCO_PHOTOS = {
    part: Archive(f"{_COCO_HOST}/zips/{part}.zip", "coco") for part in ("train2017", "val2017")
}
_SENTICAP = Archive(
    "http://users.cecs.anu.edu.au/~u4534172/data/Senticap/senticap_dataset.zip", "senticap"
)

_SENTIMENTS = ("positive", "negative")
STYLES = (FACTUAL, *_STYLE_FILES, *_SENTIMENTS)
_PREFIX_OF_2014 = re.compile(r"^COCO_(?:train|val)2014_")


def flickr8k_corpus(store: Store, styles: tuple[str, ...]) -> Corpus:
    """Flickr8k's pairs and the styled text, with whatever of COCO is on disk as other scenes."""
    held_out = _flickr_splits(store, styles)
    train = held_out.pop("train")
    other_scenes, extra_factual = _other_scenes(store)
    barred = {name for split in other_scenes.values() for name in split.photos}
    sentiment = [
        entry.caption()
        for entry in _senticap(store, styles)
        if entry.split == "train" and entry.photo not in barred
    ]
    return Corpus(
        styles=styles,
        train=Split(train.photos, _in_styles(train, [FACTUAL])),
        style_text=(*_in_styles(train, _STYLE_FILES), *sentiment),
        held_out=held_out | other_scenes,
        extra_factual=tuple(caption for caption in extra_factual if caption.photo_id not in barred),
    )


def coco_corpus(store: Store, styles: tuple[str, ...]) -> Corpus:
    """MSCap's own set-up: COCO's pairs, scored on FlickrStyle's and SentiCap's test photos."""
    held_out = _flickr_splits(store, styles)
    flickr_text = _in_styles(held_out.pop("train"), _STYLE_FILES)
    senticap = _senticap(store, styles)
    train, rest = (_coco_captions(store, part) for part in ("train2017", "val2017"))
    for part, archive in _COCO_PHOTOS.items():
        store.photos(archive, part, part.replace("2017", "2014"))
    files = _coco_files(store)

    # COCO 2017 moved most of SentiCap's test photos into its training set.
    references = [entry.caption() for entry in senticap if entry.split == "test"]
    barred = {caption.photo_id for caption in references}
    if references:
        references += [caption for caption in train + rest if caption.photo_id in barred]
        held_out["senticap_test"] = _coco_split(references, files)
    return Corpus(
        styles=styles,
        train=_coco_split((each for each in train if each.photo_id not in barred), files),
        style_text=(*flickr_text, *(each.caption() for each in senticap if each.split == "train")),
        held_out=held_out,
    )


def _other_scenes(store: Store) -> tuple[dict[str, Split], list[Sentence]]:
    """Returns splits of the COCO photos on disk, and every COCO caption. Downloads nothing."""
    splits, every_caption = {}, []
    for name, part in _OTHER_SCENES.items():
        if not store.find(_COCO_CAPTIONS, _captions_place(part)):
            continue
        captions = _coco_captions(store, part)
        every_caption += captions
        paths = sorted((store.root / "coco" / part).glob("*.jpg"))[:_MAX_OTHER_SCENES]
        files = {path.name: path for path in paths}
        if scored := [caption for caption in captions if caption.photo_id in files]:
            splits[name] = _coco_split(scored, files)
    return splits, every_caption


def _in_styles(split: Split, styles: Collection[str]) -> tuple[Sentence, ...]:
    return tuple(caption for caption in split.captions if caption.style in styles)


def _flickr_splits(store: Store, styles: Collection[str]) -> dict[str, Split]:
    """Returns "train", "val", "test" and, if its photos are there, "flickr8k_test".

    Each has its factual captions and its sentences in those of `styles` that FlickrStyle has.
    """
    train, dev, test = (
        read_lines(store.require(_FLICKR_TEXT, f"Flickr_8k.{name}Images.txt"))
        for name in ("train", "dev", "test")
    )
    tokens_file = store.require(_FLICKR_TEXT, "Flickr8k.token.txt")
    captions = [entry.caption() for entry in read_entries(tokens_file)]
    if uncaptioned := {*train, *dev} - {caption.photo_id for caption in captions}:
        raise InputError(
            f"{tokens_file}: has no caption for {len(uncaptioned):,} listed photos, "
            f"such as {min(uncaptioned)}"
        )
    for style in _STYLE_FILES:
        if style in styles:
            captions += _styled_sentences(store, style)

    folder = store.photos(
        _FLICKR_PHOTOS, "Flicker8k_Dataset", "Flickr8k_Dataset", "Images", "images"
    )
    files = {path.name: path for path in folder.glob("*.jpg")} if folder else {}
    cut = len(train) - max(1, len(train) // _VAL_SHARE)
    lists = {"train": train[:cut], "val": train[cut:], "test": dev}
    if any(name in files for name in test):
        lists["flickr8k_test"] = test
    return {name: _flickr_split(names, files, captions) for name, names in lists.items()}


def _styled_sentences(store: Store, style: str) -> list[Sentence]:
    place = _STYLE_FILES[style]
    # The archive has a top folder of its own name.
    sentences = store.require(_FLICKRSTYLE, place, f"{_FLICKRSTYLE.folder}/{place}")
    return read_flickrstyle(sentences, sentences.with_name("train.p"), style)


def _flickr_split(
    names: list[str], files: Mapping[str, Path], captions: Iterable[Sentence]
) -> Split:
    photos = {name: files.get(name) for name in names}
    return Split(photos, tuple(caption for caption in captions if caption.photo_id in photos))


def read_flickrstyle(sentences_file: Path, photos_file: Path, style: str) -> list[Sentence]:
    """Pairs line i of the text with entry i of the list."""
    # The files are UTF-8, but for one comma that was typed in GBK.
    data = read_bytes(sentences_file).replace(b"\xa3\xac", "\N{FULLWIDTH COMMA}".encode())
    lines = decode_text(data, sentences_file).split("\n")
    sentences, photos = list(filter(None, map(tidy, lines))), read_pickled_names(photos_file)
    if len(sentences) != len(photos):
        raise InputError(
            f"{sentences_file}: has {len(sentences):,} sentences, but {photos_file} lists "
            f"{len(photos):,} photos"
        )
    return [Sentence(text, style, photo) for text, photo in zip(sentences, photos, strict=True)]


def read_pickled_names(path: Path) -> list[str]:
    """Reads a pickled list of strings by disassembling it, so that nothing in it can run."""
    data = read_bytes(path)
    if data.startswith(b"("):  # the text protocol, whose line endings Windows may have changed
        data = data.replace(b"\r\n", b"\n")
    names: list[str] = []
    memo: dict[object, str | None] = {}
    try:
        with warnings.catch_warnings(action="error"):  # a bad escape only warns
            for opcode, argument, _ in pickletools.genops(data):
                if opcode.name.endswith(("STRING", "UNICODE")):
                    names.append(str(argument))
                elif opcode.name.endswith(("PUT", "MEMOIZE")):
                    memo[len(memo) if argument is None else argument] = names[-1] if names else None
                elif opcode.name.endswith("GET") and (repeated := memo.get(argument)):
                    names.append(repeated)
                elif opcode.name not in _LIST_OPCODES:
                    raise InputError(f"{path}: holds more than a list of names ({opcode.name})")
    except (ValueError, Warning) as error:
        raise InputError(f"{path}: is cut short or is not a pickled list of names") from error
    return names


def coco_photo_id(file_name: str) -> str:
    """Returns a photo's name in COCO 2017. SentiCap knows the same photo by its 2014 name."""
    return _PREFIX_OF_2014.sub("", file_name)


def _coco_captions(store: Store, part: str) -> list[Sentence]:
    """Returns the captions of "train2017" or "val2017"."""
    path = store.require(_COCO_CAPTIONS, _captions_place(part))
    return [entry.caption() for entry in read_entries(path)]


def _captions_place(part: str) -> str:
    return f"annotations/captions_{part}.json"


def _senticap(store: Store, styles: Collection[str]) -> list[Entry]:
    """Returns SentiCap's sentences in the given styles, under their photos' 2017 names."""
    if not any(style in styles for style in _SENTIMENTS):
        return []
    name = "senticap_dataset.json"
    path = store.require(_SENTICAP, name, f"data/{name}", f"senticap_dataset/data/{name}")
    entries = (entry for entry in read_entries(path) if entry.style in styles)
    return [replace(entry, photo=coco_photo_id(entry.file_name)) for entry in entries]


def _coco_files(store: Store) -> dict[str, Path]:
    """Returns the COCO photos that are on disk, from either release, by id."""
    folders = (
        "senticap/val2014",
        "coco/train2014",
        "coco/val2014",
        *(f"coco/{p}" for p in _COCO_PHOTOS),
    )
    paths = (path for folder in folders for path in (store.root / folder).glob("*.jpg"))
    return {coco_photo_id(path.name): path for path in paths}


def _coco_split(captions: Iterable[Sentence], files: Mapping[str, Path]) -> Split:
    """Returns the captions with the photos that they describe."""
    captions = tuple(captions)
    ids = sorted({caption.photo_id for caption in captions if caption.photo_id})
    return Split({name: files.get(name) for name in ids}, captions)
