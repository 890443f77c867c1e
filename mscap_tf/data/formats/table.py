"""Rows of cells to entries: finding the header, or doing without one."""

import logging
from collections.abc import Sequence

from mscap_tf.data.formats.cells import MEDIA_NAME, names_photo
from mscap_tf.data.formats.delimited import Row
from mscap_tf.data.formats.entry import Entry
from mscap_tf.data.formats.fields import SAMPLE_SIZE, SPLITS, Columns
from mscap_tf.errors import InputError

_log = logging.getLogger(__name__)

_TITLE_ROWS = 30


def table_entries(rows: Sequence[Row], delimiter: str, place: str) -> list[Entry] | None:
    """Returns None if the rows are no table of captions. `place` names the file in messages."""
    rows = [row for row in rows if any(cell.strip() for cell in row.cells)]
    if (start := _first_row(rows[:_TITLE_ROWS])) is None:
        return None
    first, header = rows[start], None
    sample = [_trimmed(row.cells) for row in rows[start : start + SAMPLE_SIZE]]
    if any(map(names_photo, first.cells)):
        columns = _guess_columns(sample)
    else:
        header = first.cells
        try:
            columns = _named_columns(sample[0], sample[1:])
        except InputError as error:
            raise InputError(f"{place}: line {first.line}: {error}") from error
    if not columns:
        return None
    if columns.guessed:
        _log.warning(
            "%s: line %d is the header, and %s the captions", place, first.line, columns.guessed
        )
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
            if header is None and not names_photo("".join(cells[columns.photo :][:1])):
                raise InputError(
                    "names no photo or clip file: add a header row, as in image,caption"
                )
            entries += columns.entries(_fitted(cells, columns, delimiter))
        except InputError as error:
            raise InputError(f"{place}: line {line}: {error}") from error
    return entries


def _first_row(rows: Sequence[Row]) -> int | None:
    """The header, known by its names or by lying just above the photos, or else the first photo."""
    for index, row in enumerate(rows):
        if len(row.cells) > 1 and any(MEDIA_NAME.search(cell.strip()) for cell in row.cells):
            break
        if Columns(_trimmed(row.cells)):
            return index
    for index, row in enumerate(rows):
        if len(row.cells) > 1 and any(map(names_photo, row.cells)):
            above = [cell for cell in rows[index - 1].cells if cell.strip()] if index else []
            is_header = len(above) > 1 and all(len(cell.split()) <= 4 for cell in above)
            is_wide = is_header and len(_trimmed(rows[index - 1].cells)) >= _narrowest(rows[index:])
            return index - 1 if is_wide else index
    # Ids under a usual name, and captions under an unusual one.
    known = (
        i for i, row in enumerate(rows) if row.cells[1:] and Columns(row.cells).photo is not None
    )
    return next(known, None)


def _narrowest(rows: Sequence[Row]) -> int:
    return min((len(cells) for row in rows if len(cells := _trimmed(row.cells)) > 1), default=2)


def _named_columns(names: list[str], sample: Sequence[list[str]]) -> Columns:
    columns = Columns(names, sample)
    has_files = any(names_photo(cell) for row in sample for cell in row)
    if len(names) == 2 and has_files and columns.photo is not None and not columns.captions:
        columns.captions = [1 - columns.photo]  # They have no spaces: single words, or Chinese.
    return columns


def _guess_columns(sample: Sequence[list[str]]) -> Columns:
    """With no header, the file names are the photos and the wordy columns are the captions."""
    photos = [index for index, cell in enumerate(sample[0]) if names_photo(cell)]
    photo = min(photos, key=lambda index: "://" in sample[0][index])
    # Rows wider than the narrowest have a delimiter inside their caption.
    width = min((len(cells) for cells in sample if len(cells) > max(1, photo)), default=2)
    names = ["image" if index == photo else "" for index in range(max(width, photo + 1))]
    for index in range(len(names)):
        cells = [row[index] for row in sample if index < len(row)]
        if index != photo and sum(len(cell.split()) > 1 for cell in cells) * 2 >= len(cells):
            names[index] = "caption"
        elif cells and all(cell.strip().lower() in SPLITS for cell in cells):
            names[index] = "split"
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
