"""Which of a caption file's columns holds what, and what a cell holds."""

import ast
import contextlib
import json
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from mscap_tf.data.records import FACTUAL, Entry
from mscap_tf.data.text_files import tidy
from mscap_tf.errors import InputError
from mscap_tf.media.folders import MEDIA_SUFFIXES
from mscap_tf.support.checks import check_style_name

_SUFFIX = "|".join(map(re.escape, sorted(MEDIA_SUFFIXES)))
MEDIA_NAME = re.compile(rf"(?:{_SUFFIX})(?:\.\d)?(?:#\d+|\?[\w-]+=\S*)?$", re.IGNORECASE)
ADDRESS = re.compile(r"(?:https?|s3|gs)://\S+$", re.IGNORECASE)

_MISSING = frozenset("nan NaN NAN <NA> NaT None null NULL NA N/A n/a #N/A \\N".split())
_QUOTED = re.compile(r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")""")
_ITEM = rf"(?:u?{_QUOTED.pattern}|nan|NaN|None|null)"
# NumPy prints a list with no commas.
_LIST = re.compile(rf"\[\s*(?:{_ITEM}[,\s]*)*+\]|\((?:{_ITEM},\s*)++{_ITEM}?\)")
_TEXT_KEYS = ("raw", "caption", "text", "sentence")

SAMPLE_SIZE = 200
SPLITS = {
    **dict.fromkeys(["train", "training", "restval"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev", "qual_dev"], "val"),
    **dict.fromkeys(["test", "testing", "qual_test"], "test"),
}

# In each list of names, the best is first.
_FILE_NAMES = (
    "path filepath imagepath imgpath photopath filename imagefile imagefilename imagename "
    "imgname photoname file image img photo picture video clip".split()
)
_ID_NAMES = (
    "imageid imgid photoid videoid name id videopath videoname images imagehash imagekey clipid "
    "painting".split()
)
_ADDRESS_NAMES = "cocourl imageurl imageurls imgurl photourl contenturl videourl url link".split()
_NUMBER = re.compile(r"\d+(?:\.0+)?")
_MAIN_PICTURE = re.compile("target|original|file|path")
_SIDE_PICTURE = re.compile("thumb|preview|mask|depth|edge|condition|control|avatar|profile|logo")
_CAPTION_NAME = re.compile(
    r"(?:image|photo)?(?:caption|sentence|description|text|comment|alttext|alt|raw)s?"
    r"(?:text|str)?\d*"
)
_RARER_CAPTION_NAMES = "prompt prompts paragraph utterance encap en english".split()
_LIKE_A_CAPTION = re.compile("caption|descri|sentence")
_NOT_A_CAPTION = re.compile(
    r".*(?:keyword|tags?$|token|author|credit|copyright|licen[cs]e|date|negative).*"
    r"|style|split|personality|notes?"
)
_REJECTION_NAMES = ("isrejected", "isprecanned", "rejected", "precanned", "iscanned", "canned")
_TRUE = frozenset(["true", "1", "1.0", "yes", "y", "x"])
_SENTIMENTS = {"1": "positive", "true": "positive", "0": "negative", "false": "negative"}


def column_key(name: Any) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).lower())


def names_photo(cell: str) -> bool:
    return bool(MEDIA_NAME.search(cell.strip()) or ADDRESS.match(cell.strip()))


def is_context_name(name: Any) -> bool:
    return column_key(name) in ("context", "contexts")


def one_text(value: Any) -> str:
    """Returns a single value as text, or "" for a missing one."""
    if isinstance(value, list) and value and value.count(value[0]) == len(value):
        value = value[0]
    if isinstance(value, dict | list):
        raise InputError("has a list or an object where text belongs")
    text = str(value).strip()
    return "" if text in _MISSING else text


def texts(value: Any) -> Iterator[str]:
    """Yields each text in a value, on one line. A list may be one that was printed into a cell."""
    if isinstance(value, dict) and (keys := [key for key in _TEXT_KEYS if key in value]):
        yield from texts(value[keys[0]])
    elif isinstance(value, list):
        for each in value:
            yield from texts(each)
    elif _LIST.fullmatch(text := tidy(one_text(value))):
        yield from filter(None, (tidy(_unquoted(item)) for item in _QUOTED.findall(text)))
    elif text:
        yield text


def _unquoted(item: str) -> str:
    try:
        return str(json.loads(item))
    except ValueError:
        try:
            with warnings.catch_warnings(action="ignore"):  # about an unknown escape
                return str(ast.literal_eval(item))
        except (SyntaxError, ValueError):
            return item[1:-1]


class Columns:
    """Where a record keeps what. It is true if it has both a photo and a caption.

    The usual names decide. Given a `sample` of records, what the columns hold decides the rest,
    and `InputError` gives the cause where it cannot.

    Attributes:
        guessed: The name of the captions' column, if it was chosen by what it holds.
    """

    def __init__(self, names: Iterable[Any], sample: Sequence[Sequence[Any]] = ()) -> None:
        self._names = [str(name).strip() for name in names]
        self._keys = keys = [column_key(name) for name in self._names]
        self._at = {key: index for index, key in reversed(list(enumerate(keys)))}
        self._sample = sample
        self.count = len(keys)
        self.guessed = ""
        captions = [index for index, key in enumerate(keys) if _CAPTION_NAME.fullmatch(key)]
        # Beside "caption", a "comment" is a remark about the row.
        self.captions = (
            [index for index in captions if "caption" in keys[index]]
            or captions
            or self._named(_RARER_CAPTION_NAMES)[:1]
        )
        self.photo = self._photo_column()
        if self.photo is not None and not self.captions:
            self.captions = self._wordy_columns()
        self._id = next((index for index in self._named(_ID_NAMES) if index != self.photo), None)
        self._rejections = self._named(_REJECTION_NAMES)

    def __bool__(self) -> bool:
        return self.photo is not None and bool(self.captions)

    def entries(self, values: Sequence[Any]) -> Iterator[Entry]:
        """Raises `InputError` with the cause alone: the caller knows the place."""

        def field(name: str) -> str:
            text = one_text(values[self._at[name]]) if name in self._at else ""
            return tidy(unicodedata.normalize("NFKC", text))

        if any(one_text(values[index]).lower() in _TRUE for index in self._rejections):
            return
        assert self.photo is not None
        if not (photo := photo_name(values[self.photo])):
            raise InputError("names no photo")
        if field("videoid") and field("start") and field("end"):  # MSVD's CSV
            photo = f"{field('videoid')}_{field('start')}_{field('end')}"
            if field("language").lower() not in ("", "english"):
                return
        # Personality-Captions has "Appreciative (Grateful)".
        personality = field("personality").partition(" (")[0]
        style = (field("style") or personality or FACTUAL).replace(" ", "-")
        if sentiment := field("ispositivesentiment") or field("sentiment"):
            style = _SENTIMENTS.get(sentiment.lower().removesuffix(".0"), sentiment)
        check_style_name(style)
        split = field("split").lower()
        if split and split not in SPLITS:
            raise InputError(f"has the split {split[:40]!r}: use train, val or test")
        alias = "" if self._id is None else next(iter(_cell_texts(values[self._id])), "")
        found = [text for index in self.captions for text in texts(values[index])]
        # A record with no caption stays, as an empty one, so that the summary counts it.
        for text in found or [""]:
            yield Entry(photo, text, style.lower(), SPLITS.get(split), alias)

    def _named(self, names: Iterable[str]) -> list[int]:
        return [self._at[name] for name in names if name in self._at]

    def _holds(self, index: int, test: Callable[[str], object]) -> bool:
        """Whether at least half of the column's filled cells pass."""
        rows = (row for row in self._sample if index < len(row))
        cells = [text for row in rows for text in _cell_texts(row[index])]
        return 2 * sum(bool(test(cell)) for cell in cells) >= max(1, len(cells))

    def _photo_column(self) -> int | None:
        """A file's name beats an id, which may only number the rows."""
        files, ids, addresses = map(self._named, (_FILE_NAMES, _ID_NAMES, _ADDRESS_NAMES))
        pictures = [
            index
            for index in dict.fromkeys([*files, *ids, *addresses, *range(self.count)])
            if index not in self.captions
            and not _SIDE_PICTURE.search(self._keys[index])
            and self._holds(index, MEDIA_NAME.search)
        ]
        if named := [index for index in files if index in pictures]:
            return named[0]
        if stems := [index for index in files if not self._holds(index, _NUMBER.fullmatch)]:
            return stems[0]
        if named := [index for index in ids if index in pictures]:
            return named[0]
        local = [index for index in pictures if not self._holds(index, ADDRESS.match)]
        local = [index for index in local if _MAIN_PICTURE.search(self._keys[index])] or local
        if len(local) > 1:
            raise InputError(f"{self._listed(local)} could be the photos: name one column image")
        if ids and self._keys[ids[0]] == "id":
            pictures += [index for index in addresses if self._holds(index, ADDRESS.match)]
        return next(iter([*local, *pictures, *files, *ids, *addresses]), None)

    def _wordy_columns(self) -> list[int]:
        wordy = [
            index
            for index, key in enumerate(self._keys)
            if index != self.photo
            and not _NOT_A_CAPTION.fullmatch(key)
            and self._holds(index, lambda text: " " in text and not MEDIA_NAME.search(text))
        ]
        wordy = [index for index in wordy if _LIKE_A_CAPTION.search(self._keys[index])] or wordy
        if len({self._keys[index].rstrip("0123456789") for index in wordy}) > 1:
            raise InputError(
                f"{self._listed(wordy)} could be the captions: name one column caption"
            )
        self.guessed = self._listed(wordy)
        return wordy

    def _listed(self, indices: Sequence[int]) -> str:
        return " or ".join(repr(self._names[index][:40]) for index in indices[:5])


def _cell_texts(value: Any) -> list[str]:
    with contextlib.suppress(InputError):  # A column that is not read may hold anything.
        return list(texts(value))
    return []


def photo_name(value: Any) -> str:
    """Returns the path, id or address in a photo's cell, with forward slashes."""
    if isinstance(value, dict) and "path" in value:  # as Hugging Face's datasets writes a photo
        value = value["path"]
    name = one_text(value)
    if ADDRESS.match(name):
        name = unquote(re.split("[?#]", name)[0] if MEDIA_NAME.search(name) else name)
    # Flickr8k numbers a photo's captions, and pandas makes floats of ids if one is missing.
    return re.sub(r"#\d+$|^(\d+)\.0$", r"\1", name).replace("\\", "/")
