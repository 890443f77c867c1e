"""Reading text and JSON, within limits that make a wrong file fail quickly."""

import codecs
import json
import logging
import re
from collections import Counter
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np

from mscap_tf.errors import InputError

_log = logging.getLogger(__name__)

MAX_FILE_BYTES = 256 * 2**20
"""A caption file or style text. The largest public one, Karpathy's COCO JSON, has 144 MB."""

MAX_LINE_CHARACTERS = 100_000
"""A line of a table or of a style text, where it may be a whole paragraph."""

MAX_JSON_DEPTH = 32
"""Arrays and objects inside one another. Karpathy's layout has six levels."""

MAX_ITEMS = 20_000_000
"""The values in a JSON file or the cells of a table, which take more memory than their text."""

MAX_LINES = 2_000_000
"""COCO's captions, one to a line, take 620,000."""


_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_BAD_BYTES = re.compile("[\udc80-\udcff]+")
# Punctuation typed on a Chinese keyboard, as in FlickrStyle. No Windows-1252 text has these pairs.
_GBK_PUNCTUATION = re.compile(rb"\xa3[\xa1\xac\xae\xba\xbb\xbf]|\xa1[\xa3\xae-\xb1]")
_UTF8_SEQUENCE = re.compile(
    rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}"
)
# In Windows-1252, an accented letter before a quote, dash or hard space is also valid UTF-8.
_MARK = rb"[\x85\x91-\x94\x96\x97\x99\xa0\xab\xae\xbb]"
_LETTER_THEN_MARK = re.compile(
    rb"(?:(?<![a-z])[\xc4-\xde]|(?<=[A-Z])\xc3|\xdf|[\xe0\xe1\xe3-\xef]%b)%b" % (_MARK, _MARK)
)
_NOT_TEXT = {
    b"%PDF-": "a PDF",
    b"\xd0\xcf\x11\xe0": "an old Word or Excel file (.doc, .xls)",
    b"PAR1\x15": "a Parquet file",
    b"\x1f\x8b": "compressed with gzip",
}
_CODE_FENCE = re.compile(r"```\w*(\n.*\n)```\s*", re.DOTALL)
_CONTROLS = re.compile("[\x00-\x08\x0e-\x19]")


_NOT_SPACE = re.compile(r"\S")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))


def read_bytes(path: Path) -> bytes:
    """Returns the contents of a file that is within the size limit."""
    try:
        too_large = path.stat().st_size > MAX_FILE_BYTES
        with path.open("rb") as file:
            # A pipe has no size to check beforehand.
            data = b"" if too_large else file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error
    if too_large or len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: is larger than the limit of {MAX_FILE_BYTES:,} bytes")
    return data


def read_text(path: Path) -> str:
    """Returns a text file's contents, with every line ending as a line feed."""
    return decode_text(read_bytes(path), path)


def decode_text(data: bytes, path: Path) -> str:
    """Decodes UTF-8, UTF-16, UTF-32 or Windows-1252. `path` is for messages."""
    if kind := next((kind for start, kind in _NOT_TEXT.items() if data.startswith(start)), None):
        raise InputError(f"{path}: is {kind}: save it as plain text or CSV")
    text = data.decode(_encoding(data), "surrogateescape")
    # Files that were joined together have byte order marks inside, and DOS ends a file with 1A.
    text = _unify_line_endings(text).replace("\ufeff", "").rstrip("\x00\x1a")
    if control := _CONTROLS.search(text):
        raise InputError(
            f"{path}: line {_line_at(text, control.start())}: has binary data, not text: "
            "save the file as plain text or CSV"
        )
    if fenced := _CODE_FENCE.fullmatch(text):  # as when copied from a chat or a README
        text = fenced[1]
    return _mend_bad_bytes(text, path)


def split_lines(text: str, path: Path) -> list[str]:
    """Splits at line feeds only, so that line numbers are those of an editor."""
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path}: has more than the limit of {MAX_LINES:,} lines")
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(
                f"{path}: line {number}: is longer than the limit of "
                f"{MAX_LINE_CHARACTERS:,} characters"
            )
    return lines


def read_lines(path: Path, tidied: bool = True) -> list[str]:
    """Returns the lines that are not blank, tidied or else only trimmed."""
    lines = map(tidy if tidied else str.strip, split_lines(read_text(path), path))
    return [line for line in lines if line]


def tidy(text: str) -> str:
    """Returns the text on one line, with single spaces."""
    return " ".join(text.split())


def _encoding(data: bytes) -> str:
    """Windows-1252 is read as ASCII, whose other bytes are mended like stray ones in UTF-8."""
    if b"\0" in data or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        guess = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS).best()
        if guess and guess.encoding not in ("utf_8", "cp1252"):
            return guess.encoding
    starts = (sequence.start() for sequence in _UTF8_SEQUENCE.finditer(data))
    is_utf8 = not _BAD_BYTES.search(data.decode("utf-8", "surrogateescape"))
    has_utf8 = is_utf8 or not all(_LETTER_THEN_MARK.match(data, start) for start in starts)
    return "utf-8" if has_utf8 else "ascii"


def _unify_line_endings(text: str) -> str:
    # Python's csv module writes CR CR LF on Windows unless told otherwise.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _mend_bad_bytes(text: str, path: Path) -> str:
    """Reads as Windows-1252 the bytes that UTF-8 could not, which `text` holds as surrogates."""
    first = _BAD_BYTES.search(text)
    if not first:
        return text
    line = _line_at(text, first.start())
    bad = len(text) - len(text.encode("utf-8", "ignore").decode())
    not_ascii = len(text) - len(text.encode("ascii", "ignore"))
    if bad > 8 and not_ascii > 0.3 * len(text) and bad > 0.1 * len(text):
        raise InputError(
            f"{path}: line {line}: is not UTF-8, UTF-16 or Windows-1252: save the file as UTF-8"
        )
    _log.warning("%s: line %d: %d bytes are not UTF-8 and were converted", path, line, bad)
    return _BAD_BYTES.sub(_decode_bad_run, text)


def _decode_bad_run(run: re.Match[str]) -> str:
    data = run[0].encode("utf-8", "surrogateescape")
    if _GBK_PUNCTUATION.fullmatch(data):
        return data.decode("gbk")
    return data.decode("cp1252", "replace").replace("\ufffd", " ")


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def parse_json(text: str, path: Path, keep_repeats: bool = False) -> list[tuple[int, Any]]:
    """Returns each top-level value with its line: one for JSON, many for JSON Lines.

    With `keep_repeats`, a key that an object has twice gets a list of its values.
    """
    _check_limits(text, path)
    # Not being strict lets a caption hold a raw tab or line break.
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_merged if keep_repeats else None)
    values = []
    line, previous, end = 1, 0, 0
    while start := _NOT_SPACE.search(text, end):
        line += text.count("\n", previous, start.start())
        previous = start.start()
        try:
            value, end = decoder.raw_decode(text, previous)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}: line {error.lineno}: is not valid JSON: {error.msg.removesuffix(' at')} "
                f"at column {error.colno}"
            ) from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: line {line}: has a JSON value that is too large") from error
        values.append((line, value))
        if len(values) > MAX_LINES:
            raise InputError(f"{path}: has more than the limit of {MAX_LINES:,} records")
    return values


def _merged(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) == len(pairs):
        return record
    uses = Counter(key for key, _ in pairs)
    record |= {key: [] for key, count in uses.items() if count > 1}
    for key, value in pairs:
        if uses[key] > 1:
            record[key] += value if isinstance(value, list) else [value]
    return record


def _check_limits(text: str, path: Path) -> None:
    """Measures the nesting and the number of values before any of them is built."""
    unescaped = text.encode().replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    marks = marks[~np.logical_xor.accumulate(marks == ord('"'))]  # those outside strings
    opens = (marks == ord("[")) | (marks == ord("{"))
    if np.count_nonzero(opens) + np.count_nonzero(marks == ord(",")) > MAX_ITEMS:
        raise InputError(f"{path}: has more than the limit of {MAX_ITEMS:,} JSON values")
    closes = (marks == ord("]")) | (marks == ord("}"))
    # Eight bits are enough: the depth passes the limit before it can wrap around.
    depth = np.cumsum(opens.view(np.int8) - closes.view(np.int8), dtype=np.int8)
    if depth.max(initial=0) > MAX_JSON_DEPTH:
        raise InputError(f"{path}: is nested deeper than the limit of {MAX_JSON_DEPTH}")
