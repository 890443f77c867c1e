"""Reading text and JSON, within limits that make a wrong file fail quickly."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mscap_tf.errors import InputError
from mscap_tf.support.files import naming_errors

MAX_FILE_BYTES = 256 * 2**20  # The largest public caption file, Karpathy's COCO JSON, has 144 MB.
MAX_LINES = 2_000_000  # COCO's captions, one to a line, take 620,000.
MAX_LINE_CHARACTERS = 100_000  # A line may be a whole paragraph.
MAX_ITEMS = 20_000_000  # JSON values or a table's cells, which take more memory than their text.
_TOO_DEEP = "is nested deeper than the limit of Python's JSON reader"

_NOT_TEXT = {
    b"%PDF-": "a PDF",
    b"\xd0\xcf\x11\xe0": "an old Word or Excel file (.doc, .xls)",
    b"PAR1\x15": "a Parquet file",
    b"\x1f\x8b": "compressed with gzip",
}
_BINARY = "has binary data, not text"
_CODE_FENCE = re.compile(r"```\w*(\n.*\n)```\s*", re.DOTALL)
_CONTROLS = re.compile("[\x00-\x08\x0e-\x19\x1b]")
_NOT_SPACE = re.compile(r"\S")


@contextlib.contextmanager
def naming_place(place: object) -> Iterator[None]:
    """Puts the file or line before the cause of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    except RecursionError as error:
        raise InputError(f"{place}: {_TOO_DEEP}") from error


def read_bytes(path: Path) -> bytes:
    """Returns the contents of a file that is within the size limit."""
    with naming_errors(path, "read"):
        too_large = path.stat().st_size > MAX_FILE_BYTES
        with path.open("rb") as file:
            # A pipe has no size to check beforehand.
            data = b"" if too_large else file.read(MAX_FILE_BYTES + 1)
    if too_large or len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: is larger than the limit of {MAX_FILE_BYTES:,} bytes")
    return data


def read_text(path: Path, encoding: str | None = None) -> str:
    """Returns a text file's contents, with every line ending as a line feed.

    `encoding` is the user's `--encoding`, or None where there is no such flag to suggest.
    """
    return decode_text(read_bytes(path), path, encoding)


def decode_text(data: bytes, path: Path, encoding: str | None = None) -> str:
    """`read_text` for a file's bytes. A code page is never guessed: no guess is safe for a name."""
    if kind := next((kind for start, kind in _NOT_TEXT.items() if data.startswith(start)), None):
        raise InputError(f"{path}: is {kind}: save it as plain text or CSV")
    codec: str = json.detect_encoding(data)  # It tells UTF-8, -16 and -32 apart in any text.
    # One flag serves all of a command's files, and some of them may be UTF-8.
    if encoding and codec == "utf-8" and (data.isascii() or not _is_utf8(data)):
        codec = encoding
    advice = "save it as plain text in UTF-8"
    if encoding is not None:
        advice += ", or name its encoding, as in --encoding=cp1252 for Western European Windows"
    try:
        text = _with_line_feeds(data.decode(codec))
    except UnicodeDecodeError as error:
        line = _last_line(error.object[: error.start].decode(codec, "replace"))
        cause = f"is not {codec.upper().removesuffix('-SIG')} text"
        cause = _BINARY if b"\0" in data and codec == "utf-8" else cause
        raise InputError(f"{path}: line {line}: {cause}: {advice}") from error
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"encoding is {encoding!r:.40}: use one of Python's names, such as cp1252 or shift_jis"
        ) from error
    # Files that were joined together have byte order marks inside, and DOS ends a file with 1A.
    text = text.replace("\ufeff", "").rstrip("\x00\x1a")
    if control := _CONTROLS.search(text):
        raise InputError(f"{path}: line {_last_line(text[: control.start()])}: {_BINARY}: {advice}")
    fenced = _CODE_FENCE.fullmatch(text)  # as when copied from a chat or a README
    return fenced[1] if fenced else text


def _is_utf8(data: bytes) -> bool:
    return data.decode("utf-8", "ignore").encode() == data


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


def parse_json(text: str, path: Path, keep_repeats: bool = False) -> list[tuple[int, Any]]:
    """Returns each top-level value with its line: one for JSON, many for JSON Lines.

    With `keep_repeats`, a key that an object has twice gets a list of its values.
    """
    if sum(map(text.count, "[{,")) > MAX_ITEMS:
        raise InputError(f"{path}: has more than the limit of {MAX_ITEMS:,} JSON values")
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
        except RecursionError as error:
            raise InputError(f"{path}: {_TOO_DEEP}") from error
        except ValueError as error:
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


def _with_line_feeds(text: str) -> str:
    # Python's csv module writes CR CR LF on Windows unless told otherwise.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _last_line(text: str) -> int:
    return _with_line_feeds(text).count("\n") + 1
