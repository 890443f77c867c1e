"""The usual names of a caption file's columns, and how one record becomes entries."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mscap_tf.checks import check_style_name
from mscap_tf.data.formats.entry import Entry
from mscap_tf.data.records import FACTUAL
from mscap_tf.data.text_files import tidy
from mscap_tf.errors import InputError
from mscap_tf.media.folders import MEDIA_SUFFIXES

MEDIA_NAME = re.compile(
    rf"(?:{'|'.join(map(re.escape, sorted(MEDIA_SUFFIXES)))})(?:\.\d)?(?:#\d+)?$", re.IGNORECASE
)

# Best first: a table may have both a file name and an id.
_PHOTO_NAMES = tuple(
    "path filepath imagepath imgpath photopath filename imagefile imagefilename imagename "
    "imgname photoname file image img photo picture video clip imageid imgid photoid videoid "
    "name id".split()
)
_CAPTION_NAME = re.compile(
    r"(?:image|photo)?(?:caption|sentence|description|text|comment|alttext|alt|raw)s?(?:text)?\d*"
)
_SPLITS = {
    **dict.fromkeys(["train", "training", "restval"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_SENTIMENTS = {"1": "positive", "true": "positive", "0": "negative", "false": "negative"}


class Columns:
    """Where a record keeps what. It is true if it has both a photo and a caption."""

    def __init__(self, names: Iterable[Any]) -> None:
        keys = [re.sub(r"[\W_]+", "", str(name).lower()) for name in names]
        self._at = {key: index for index, key in reversed(list(enumerate(keys)))}
        self.photo = next((self._at[name] for name in _PHOTO_NAMES if name in self._at), None)
        captions = [index for index, key in enumerate(keys) if _CAPTION_NAME.fullmatch(key)]
        # Beside "caption", a "comment" is a remark about the row.
        self.captions = [index for index in captions if "caption" in keys[index]] or captions
        self.count = len(keys)

    def __bool__(self) -> bool:
        return self.photo is not None and bool(self.captions)

    def entries(self, values: Sequence[Any]) -> Iterator[Entry]:
        """Raises `InputError` with the cause alone: the caller knows the place."""

        def field(name: str) -> str:
            return _text(values[self._at[name]]) if name in self._at else ""

        assert self.photo is not None
        photo = re.sub(r"#\d+$", "", _text(values[self.photo], tidied=False)).replace("\\", "/")
        if not photo:
            raise InputError("names no photo")
        if field("videoid") and field("start") and field("end"):  # MSVD's CSV
            photo = f"{field('videoid')}_{field('start')}_{field('end')}"
            if field("language").lower() not in ("", "english"):
                return
        style = field("style") or FACTUAL
        if sentiment := field("ispositivesentiment") or field("sentiment"):
            style = _SENTIMENTS.get(sentiment.lower().removesuffix(".0"), sentiment)
        check_style_name(style)
        split = field("split").lower()
        if split and split not in _SPLITS:
            raise InputError(f"has the split {split[:40]!r}: use train, val or test")
        cells = [values[index] for index in self.captions]
        texts = [
            _text(each) for cell in cells for each in (cell if isinstance(cell, list) else [cell])
        ]
        # A record with no caption stays, as an empty one, so that the summary counts it.
        for text in [text for text in texts if text] or [""]:
            yield Entry(photo, text, style.lower(), _SPLITS.get(split))


def _text(value: Any, tidied: bool = True) -> str:
    if isinstance(value, dict | list):
        raise InputError("has a list or an object where text belongs")
    text = "" if value is None else str(value)
    return tidy(text) if tidied else text.strip()
