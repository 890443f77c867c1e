"""Parsing JSON within the limits."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from mscap_tf.data import limits
from mscap_tf.data.text_files import read_text
from mscap_tf.errors import InputError
from mscap_tf.support.files import check_version

_NOT_SPACE = re.compile(r"\S")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))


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
        if len(values) > limits.MAX_LINES:
            raise InputError(f"{path}: has more than the limit of {limits.MAX_LINES:,} records")
    return values


def read_record(path: Path, newest_version: int | None = None) -> dict[str, Any]:
    """Reads a file of one JSON object. Given a version, it checks and drops `format_version`."""
    documents = [document for _, document in parse_json(read_text(path), path)]
    if len(documents) != 1 or not isinstance(record := documents[0], dict):
        raise InputError(f"{path}: is damaged: it should hold one JSON object")
    if newest_version:
        check_version(record.pop("format_version", None), newest_version, path)
    return record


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
    if np.count_nonzero(opens) + np.count_nonzero(marks == ord(",")) > limits.MAX_ITEMS:
        raise InputError(f"{path}: has more than the limit of {limits.MAX_ITEMS:,} JSON values")
    closes = (marks == ord("]")) | (marks == ord("}"))
    # Eight bits are enough: the depth passes the limit before it can wrap around.
    depth = np.cumsum(opens.view(np.int8) - closes.view(np.int8), dtype=np.int8)
    if depth.max(initial=0) > limits.MAX_JSON_DEPTH:
        raise InputError(f"{path}: is nested deeper than the limit of {limits.MAX_JSON_DEPTH}")
