"""A table of photos and what is known about each, matched to the photos of a run."""

import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mscap_tf.data.caption_files import read_entries, table_entries
from mscap_tf.data.columns import SAMPLE_SIZE, Columns
from mscap_tf.data.tables import Row, is_workbook, read_sheets, split_rows
from mscap_tf.data.text_files import decode_text, parse_json, read_bytes
from mscap_tf.errors import InputError

_log = logging.getLogger(__name__)

_CONTEXT_NAME = re.compile(r"\W*contexts?\W*", re.IGNORECASE)
_NAMES_SHOWN = 5


def read_contexts(table: Path, photos: Iterable[str], folders: Sequence[str]) -> dict[str, str]:
    """Returns the context of each photo that has one, and warns of rows that match no photo.

    A row's name is looked for from the table's folder, then from `folders`, then by file name.
    """
    finder = _Finder(photos, [[table.parent], [Path(each) for each in folders], [Path()]])
    contexts: dict[str, str] = {}
    unmatched = []
    if not (rows := [(name, text) for name, text in _rows(table) if text]):
        raise InputError(f"{table}: needs rows under a header such as photo,context")
    for name, text in rows:
        found = finder.find(name)
        if len({_location(each) for each in found}) > 1:
            raise InputError(f"{table}: {name} could be {found[0]} or {found[-1]}: give its folder")
        if not found:
            unmatched.append(name)
        for photo in found:
            if contexts.setdefault(photo, text) != text:
                raise InputError(f"{table}: {name} has two contexts: join them in one row")
    if unmatched:
        more = len(unmatched) - _NAMES_SHOWN
        names = ", ".join(map(repr, unmatched[:_NAMES_SHOWN])) + f" and {more:,} more" * (more > 0)
        _log.warning("%s: no photo of this run matches %s", table, names)
    return contexts


def _rows(path: Path) -> list[tuple[str, str]]:
    """Reads it as a caption file, once any `context` column has been made its caption column."""
    data = read_bytes(path)
    if is_workbook(data):
        tables = [(rows, "") for rows in read_sheets(data, path).values()]
    elif (text := decode_text(data, path)).lstrip().startswith(("[", "{")):
        tables = [(_json_rows(text, path), "")]
    else:
        tables = [split_rows(text, path)]
    entries = [
        entry
        for rows, delimiter in tables
        for entry in table_entries(_as_captions(rows, path), delimiter, str(path)) or []
    ]
    try:
        return [(each.photo, each.text) for each in entries or read_entries(path)]
    except InputError as error:
        if "has no captions" not in str(error):
            raise
        return []


def _as_captions(rows: Sequence[Row], path: Path) -> list[Row]:
    """Returns no rows if there is no header with a photo and a context."""
    for start, (line, header) in enumerate(rows):
        is_context = [bool(_CONTEXT_NAME.fullmatch(cell)) for cell in header]
        if not any(is_context):
            continue
        context = is_context.index(True)
        below = [row for row in rows[start:] if row.cells != header]
        names = [*header[:context], "caption", *header[context + 1 :]]
        try:
            photo = Columns(names, [row.cells for row in below[:SAMPLE_SIZE]]).photo
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        if photo is not None:
            # Any other column, even one named "caption" or "style", is the owner's own.
            names = [f"other{n}" if cell.strip() else "" for n, cell in enumerate(header)]
            names[photo], names[context] = "image", "caption"
            return [Row(line, names), *below]
    return []


def _json_rows(text: str, path: Path) -> list[Row]:
    documents = (document for _, document in parse_json(text, path, keep_repeats=True))
    items = (each for own in documents for each in (own if isinstance(own, list) else [own]))
    records = [each for each in items if isinstance(each, dict)]
    keys = list(dict.fromkeys(key for each in records for key in each))
    cells = ([_cell(each.get(key)) for key in keys] for each in records)
    return [Row(0, keys), *(Row(number, each) for number, each in enumerate(cells, 1))]


def _cell(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value or "")


class _Finder:
    def __init__(self, photos: Iterable[str], roots: Sequence[Sequence[Path]]) -> None:
        """`roots` are folders in groups, the likeliest group first."""
        self._roots = roots
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_location: dict[str, list[str]] = defaultdict(list)
        for photo in photos:
            self._by_name[_fold(Path(photo).name)].append(photo)
            self._by_location[_location(photo)].append(photo)

    def find(self, name: str) -> list[str]:
        if "\0" in name:
            return []
        for group in self._roots:
            places = dict.fromkeys(_places(name, group))
            if found := [photo for place in places for photo in self._by_location.get(place, [])]:
                return found
        if any(os.path.exists(each) for group in self._roots for each in _places(name, group)):  # noqa: PTH110
            return []  # The row is about that file, not about another of its name.
        return self._by_name.get(_fold(name.rpartition("/")[2]), [])


def _places(name: str, roots: Iterable[Path]) -> Iterator[str]:
    return (_location(root / name) for root in roots)


def _location(path: str | Path) -> str:
    """Follows links to folders only: two links to one photo may have two contexts."""
    folder, name = os.path.split(path)
    return unicodedata.normalize("NFC", f"{os.path.realpath(folder)}/{name}")


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
