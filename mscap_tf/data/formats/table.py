"""Rows of cells to entries: finding the header, or doing without one."""

import logging
from collections.abc import Sequence

from mscap_tf.data.formats.delimited import Row
from mscap_tf.data.formats.entry import Entry
from mscap_tf.data.formats.fields import MEDIA_NAME, Columns
from mscap_tf.errors import InputError

_log = logging.getLogger(__name__)

_TITLE_ROWS = 30


def table_entries(rows: Sequence[Row], delimiter: str, place: str) -> list[Entry] | None:
    """Returns None if the rows are no table of captions. `place` names the file in messages."""
    rows = [row for row in rows if any(cell.strip() for cell in row.cells)]
    for start, first in enumerate(rows[:_TITLE_ROWS]):
        if any(MEDIA_NAME.search(cell.strip()) for cell in first.cells) and len(first.cells) > 1:
            header, columns = None, _guess_columns(rows[start:])
            break
        if columns := Columns(_trimmed(first.cells)):
            header = first.cells
            break
    else:
        return None
    if not columns:
        return None
    if start and header is None:
        _log.warning(
            "%s: lines before line %d name no photo, so they are a title", place, first.line
        )

    entries: list[Entry] = []
    for line, cells in rows[start:]:
        if cells == header:  # It comes again where files were joined.
            continue
        try:
            if len(cells) == 1 and not MEDIA_NAME.search(cells[0].strip()):
                if cells[0].startswith("#"):
                    continue
                raise InputError(f"is not a photo and a caption: {cells[0][:60]!r}")
            if header is None and not MEDIA_NAME.search(
                "".join(cells[columns.photo :][:1]).strip()
            ):
                raise InputError(
                    "names no photo or clip file: add a header row, as in image,caption"
                )
            entries += columns.entries(_fitted(cells, columns, delimiter))
        except InputError as error:
            raise InputError(f"{place}: line {line}: {error}") from error
    return entries


def _guess_columns(rows: Sequence[Row]) -> Columns:
    """With no header, the file names are the photos and the wordiest column is the captions."""
    sample = [_trimmed(row.cells) for row in rows[:200]]
    photo = next(i for i, cell in enumerate(sample[0]) if MEDIA_NAME.search(cell.strip()))
    # Rows wider than the narrowest have a delimiter inside their caption.
    width = min((len(cells) for cells in sample if len(cells) > max(1, photo)), default=2)
    names = ["image" if index == photo else "" for index in range(max(width, photo + 1))]
    for index in range(len(names)):
        cells = [row[index] for row in sample if index < len(row)]
        if index != photo and sum(len(cell.split()) > 1 for cell in cells) * 2 >= len(cells):
            names[index] = "caption"
    if len(names) == 2:
        names[1 - photo] = "caption"
    return Columns(names)


def _fitted(cells: list[str], columns: Columns, delimiter: str) -> list[str]:
    """Returns one cell for each column."""
    cells, last = _trimmed(cells), columns.count - 1
    if len(cells) <= columns.count:
        return cells + [""] * (columns.count - len(cells))
    if not delimiter:
        return cells  # A spreadsheet's further cells are notes in the margin.
    if last not in columns.captions:
        raise InputError(f"has {len(cells)} cells, not {columns.count}: put its caption in quotes")
    return [*cells[:last], delimiter.join(cells[last:])]


def _trimmed(cells: list[str]) -> list[str]:
    filled = [index for index, cell in enumerate(cells) if cell.strip()]
    return cells[: filled[-1] + 1] if filled else []
