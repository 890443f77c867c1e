"""What a cell of a table or a JSON value holds, as pandas and spreadsheets write it."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

from mscap_tf.data.text_files import tidy
from mscap_tf.errors import InputError
from mscap_tf.media.folders import MEDIA_SUFFIXES

_SUFFIX = "|".join(map(re.escape, sorted(MEDIA_SUFFIXES)))
MEDIA_NAME = re.compile(rf"(?:{_SUFFIX})(?:\.\d)?(?:#\d+|\?[\w-]+=\S*)?$", re.IGNORECASE)
ADDRESS = re.compile(r"(?:https?|s3|gs)://\S+$", re.IGNORECASE)

_MISSING = frozenset("nan NaN NAN <NA> NaT None null NULL NA N/A n/a #N/A \\N".split())
_QUOTED = re.compile(r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")""")
_ITEM = rf"(?:u?{_QUOTED.pattern}|nan|NaN|None|null)"
# NumPy prints a list with no commas.
_LIST = re.compile(rf"\[\s*(?:{_ITEM}[,\s]*)*+\]|\((?:{_ITEM},\s*)++{_ITEM}?\)")
_TEXT_KEYS = ("raw", "caption", "text", "sentence")


def column_key(name: Any) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).lower())


def names_photo(cell: str) -> bool:
    return bool(MEDIA_NAME.search(cell.strip()) or ADDRESS.match(cell.strip()))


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
