"""Splitting a CSV, TSV or the like into cells, whatever its delimiter."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mscap_tf.data import limits
from mscap_tf.data.formats.cells import MEDIA_NAME, names_photo
from mscap_tf.data.formats.fields import Columns
from mscap_tf.data.text_files import split_lines
from mscap_tf.errors import InputError

DELIMITERS = "\t,;|"
_SAMPLE_LINES = 100
_NAME_THEN_WORDS = re.compile(r"(\S+) +(.*)")


class Row(NamedTuple):
    line: int
    cells: list[str]


def split_rows(text: str, path: Path) -> tuple[list[Row], str]:
    """Returns the rows and the delimiter."""
    lines = split_lines(text, path)
    # csv.Sniffer splits a TSV at its captions' commas, and gives up on a table under a title.
    delimiter = max(DELIMITERS + " ", key=lambda each: _fit(lines[:_SAMPLE_LINES], each))
    if delimiter != " " and text.count(delimiter) > limits.MAX_ITEMS:
        raise InputError(f"{path}: has more than the limit of {limits.MAX_ITEMS:,} cells")
    return list(rows_of(lines, delimiter, path)), delimiter


def _fit(lines: Sequence[str], delimiter: str) -> tuple[bool, int]:
    """Whether the delimiter shows a header, and on how many lines it sets a file name apart."""
    rows = [cells for line in lines if len(cells := _split(line, delimiter)) > 1]
    has_header = delimiter != " " and any(Columns(cells) for cells in rows)
    names = ([cell for cell in cells if names_photo(cell)] for cells in rows)
    return has_header, sum(any(not re.search("[\t;|]", name) for name in own) for own in names)


def rows_of(lines: Sequence[str], delimiter: str, path: Path) -> Iterator[Row]:
    index = 0
    while index < len(lines):
        cells, used = _quoted_row(lines, index, delimiter), 1
        if cells is None:
            if _swallows_its_line(lines[index], delimiter):
                raise InputError(
                    f"{path}: line {index + 1}: has a quotation mark that is not closed"
                )
            cells = _split(lines[index], delimiter)
        else:
            used += sum(cell.count("\n") for cell in cells)
        yield Row(index + 1, cells)
        index += used


def _quoted_row(lines: Sequence[str], start: int, delimiter: str) -> list[str] | None:
    """Reads a row that may have quoted line breaks. None if it is not one by CSV's rules."""
    if delimiter == " " or '"' not in lines[start]:
        return None
    following = (line + "\n" for line in lines[start : start + _SAMPLE_LINES])
    try:
        cells = next(csv.reader(following, delimiter=delimiter, strict=True, skipinitialspace=True))
    except csv.Error:
        return None
    # Two stray quotation marks would pass the rows between them off as one caption.
    inner = (line.split(delimiter) for cell in cells for line in cell.split("\n")[1:])
    if any(len(parts) > 1 and MEDIA_NAME.search(part) for parts in inner for part in parts):
        return None
    return cells


def _swallows_its_line(line: str, delimiter: str) -> bool:
    """In a CSV, a cell that opens with the line's only quotation mark has lost its end."""
    opens = any(cell.lstrip().startswith('"') for cell in line.split(delimiter))
    return delimiter in ",;" and opens and line.count('"') == 1


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        match = _NAME_THEN_WORDS.fullmatch(line.strip())
        return list(match.groups()) if match else [line]
    return _quoted_row([line], 0, delimiter) or line.split(delimiter)
