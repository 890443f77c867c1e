"""The one column of a table, or field of JSON records, that holds the writing."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mscap_tf.data.formats.cells import column_key, texts
from mscap_tf.data.formats.delimited import DELIMITERS, rows_of

# The best are first.
_NAMES = (
    re.compile("(?:full)?(?:caption|text|sentence)s?"),
    re.compile("(?:content|post|tweet|body|quote|line|message|comment|description|review)s?"),
)
_TITLE_ROWS = 5
_SAMPLE_LINES = 100


def json_texts(documents: Iterable[Any]) -> list[str]:
    columns: dict[str, list[str]] = defaultdict(list)
    for name, value in (leaf for document in documents for leaf in _leaves(document, "")):
        columns[name] += texts(value)
    return _writing(columns)


def table_texts(rows: Sequence[Sequence[str]]) -> list[str]:
    rows = [row for row in rows if any(map(str.strip, row))]
    header = _header(rows)
    names = [] if header is None else [_name(cell) for cell in rows[header]]
    columns: dict[str, list[str]] = defaultdict(list)
    for row in rows if header is None else rows[header + 1 :]:
        if header is None or row != rows[header]:  # It comes again where files were joined.
            for index, cell in enumerate(row):
                columns["".join(names[index : index + 1]) or str(index)] += texts(cell)
    return _writing(columns)


def delimited_texts(lines: Sequence[str], path: Path) -> list[str] | None:
    """Returns None for lines that are prose, commas and all."""
    shapes = ((each, _width(lines[:_SAMPLE_LINES], each)) for each in DELIMITERS)
    delimiter, width = next((shape for shape in shapes if shape[1]), (",", 1))
    if width == 1 and path.suffix.lower() not in (".csv", ".tsv"):
        return None
    rows = []
    for line, cells in rows_of(lines, delimiter, path):
        # A row that is too wide has the delimiter in its text, and no quotes around that.
        if any(map(str.strip, cells[width:])) and "\n" not in "".join(cells):
            cells = lines[line - 1].split(delimiter)
            at = max(range(width), key=lambda index: len(cells[index].split()))
            at = next((i for i in range(at) if cells[i + 1].startswith(" ")), at)
            end = at + len(cells) - width + 1
            cells[at:end] = [delimiter.join(cells[at:end])]
        rows.append(cells)
    return table_texts(rows)


def _width(lines: Sequence[str], delimiter: str) -> int:
    """The number of columns, or 0 if the delimiter makes no table of these lines."""
    try:
        rows = [row for row in csv.reader(lines, delimiter=delimiter) if any(map(str.strip, row))]
    except csv.Error:
        return 0
    # In prose, a space follows a comma.
    tight = [
        len(row)
        for row in rows
        if sum(map(bool, row)) > 1 and not any(cell.startswith(" ") for cell in row[1:])
    ]
    header = _header(rows)
    if header is not None and len(rows[header]) > 1 and any(map(_is_known, rows[header])):
        wide = sum(len(row) >= len(rows[header]) for row in rows[header:])
        return len(rows[header]) if wide >= 0.8 * len(rows[header:]) else 0
    width, count = Counter(tight).most_common(1)[0] if tight else (0, 0)
    return width if count >= max(2, 0.8 * len(rows)) else 0


def _header(rows: Sequence[Sequence[str]]) -> int | None:
    def is_names(row: Sequence[str]) -> bool:
        return all(re.fullmatch(r"\s*(?:[\w#:./()-]+ ?){0,3}(?<!\.)", cell[:80]) for cell in row)

    for index, row in enumerate(rows[:_TITLE_ROWS]):
        if any(map(_is_known, row)) and is_names(row):
            return index
    if len(rows) > 1 and len(rows[0]) > 1 and is_names(rows[0]) and not is_names(rows[1]):
        return None if any(cell.strip().isdigit() for cell in rows[0]) else 0
    return None


def _name(cell: str) -> str:
    return column_key(cell).rstrip("0123456789")


def _is_known(cell: str) -> bool:
    return any(names.fullmatch(_name(cell)) for names in _NAMES)


def _leaves(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, list):
        for each in value:
            yield from _leaves(each, name)
    elif isinstance(value, dict):
        for key, each in value.items():
            is_id = bool(re.search(r"[\d.]", key)) and not _is_known(key)
            yield from _leaves(each, name if is_id else _name(key))


def _writing(columns: Mapping[str, list[str]]) -> list[str]:
    """The column with a usual name and real sentences, or else the one with the most words."""
    sizes = {
        name: (sum(text.count(" ") for text in own), sum(map(len, own)))
        for name, own in columns.items()
        if 2 * sum(any(map(str.isalpha, text)) for text in own) > len(own)
    }
    wordy = [name for name, (spaces, _) in sizes.items() if spaces >= len(columns[name])]
    for names in _NAMES:
        if named := [name for name in wordy or sizes if names.fullmatch(name)]:
            return columns[max(named, key=sizes.__getitem__)]
    return columns[max(sizes, key=sizes.__getitem__)] if sizes else []
