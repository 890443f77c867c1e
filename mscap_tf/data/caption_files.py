"""Reads a caption file, a table or JSON of any known layout, by its content and not its name."""

import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from mscap_tf.data.columns import (
    MEDIA_NAME,
    SAMPLE_SIZE,
    SPLITS,
    Columns,
    is_context_name,
    names_photo,
)
from mscap_tf.data.records import Entry
from mscap_tf.data.tables import Row, is_zip, read_sheets, split_rows, trimmed
from mscap_tf.data.text_files import decode_text, naming_place, parse_json, read_bytes
from mscap_tf.errors import InputError

_log = logging.getLogger(__name__)

_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[\]{"])')
_TITLE_ROWS = 30
_by_names = lru_cache(64)(Columns)
_NEEDS = 'needs a photo and a caption, as in {"image": …, "caption": …}'

_Record = dict[str, Any]


def read_entries(path: Path, encoding: str | None = None) -> list[Entry]:
    """Returns at least one entry."""
    data = read_bytes(path)
    if is_zip(data):
        entries = _workbook_entries(data, path)
    elif is_json(text := decode_text(data, path, encoding), path):
        entries = _json_entries(parse_json(text, path, keep_repeats=True), path)
    else:
        entries = _table_entries(*split_rows(text, path, Columns), str(path)) or []
    if not entries:
        raise InputError(
            f"{path}: has no captions: it needs rows of a photo and a caption, "
            "under a header such as image,caption"
        )
    return entries


def is_json(text: str, path: Path) -> bool:
    return bool(_JSON_START.match(text)) or ".json" in path.suffix.lower()


def _workbook_entries(data: bytes, path: Path) -> list[Entry]:
    entries = []
    for name, rows in read_sheets(data, path).items():
        if (own := _table_entries(rows, "", f"{path}: sheet {name}")) is None:
            _log.warning("%s: sheet %s has no table of captions", path, name)
        entries += own or []
    return entries


def _table_entries(rows: Sequence[Row], delimiter: str, place: str) -> list[Entry] | None:
    """Returns None if the rows are no table of captions. `place` names the file in messages."""
    rows = [row for row in rows if any(cell.strip() for cell in row.cells)]
    if (start := _first_row(rows[:_TITLE_ROWS])) is None:
        return None
    first, header = rows[start], None
    sample = [trimmed(row.cells) for row in rows[start : start + SAMPLE_SIZE]]
    if any(map(names_photo, first.cells)):
        columns = _guess_columns(sample)
    else:
        header = first.cells
        with naming_place(f"{place}: line {first.line}"):
            columns = _named_columns(sample[0], sample[1:])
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
        with naming_place(f"{place}: line {line}"):
            if len(cells) == 1 and not MEDIA_NAME.search(cells[0].strip()):
                if cells[0].startswith("#"):
                    continue
                raise InputError(f"is not a photo and a caption: {cells[0][:60]!r}")
            if header is None and not names_photo("".join(cells[columns.photo :][:1])):
                raise InputError(
                    "names no photo or clip file: add a header row, as in image,caption"
                )
            entries += columns.entries(_fitted(cells, columns, delimiter))
    return entries


def _first_row(rows: Sequence[Row]) -> int | None:
    """The header, known by its names or by lying just above the photos, or else the first photo."""
    for index, row in enumerate(rows):
        if len(row.cells) > 1 and any(MEDIA_NAME.search(cell.strip()) for cell in row.cells):
            break
        if Columns(trimmed(row.cells)):
            return index
    for index, row in enumerate(rows):
        if len(row.cells) > 1 and any(map(names_photo, row.cells)):
            above = [cell for cell in rows[index - 1].cells if cell.strip()] if index else []
            is_header = len(above) > 1 and all(len(cell.split()) <= 4 for cell in above)
            is_wide = is_header and len(trimmed(rows[index - 1].cells)) >= _narrowest(rows[index:])
            return index - 1 if is_wide else index
    # Ids under a usual name, and captions under an unusual one.
    known = (
        i for i, row in enumerate(rows) if row.cells[1:] and Columns(row.cells).photo is not None
    )
    return next(known, None)


def _narrowest(rows: Sequence[Row]) -> int:
    return min((len(cells) for row in rows if len(cells := trimmed(row.cells)) > 1), default=2)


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
    cells, last = trimmed(cells), columns.count - 1
    if len(cells) <= columns.count:
        return cells + [""] * (columns.count - len(cells))
    if not delimiter:
        return cells  # A spreadsheet's further cells are notes in the margin.
    if last not in columns.captions:
        raise InputError(f"has {len(cells)} cells, not {columns.count}: put its caption in quotes")
    return [*cells[:last], delimiter.join(cells[last:])]


def _json_entries(documents: Sequence[tuple[int, Any]], path: Path) -> list[Entry]:
    """Takes the top-level values of a file, each with its line."""
    records = json_records(documents, path)
    first = list(itertools.islice(records, SAMPLE_SIZE))

    @lru_cache(64)
    def columns_of(keys: tuple[str, ...]) -> Columns:
        sample = [[each.get(key) for key in keys] for _, each in [*first, (place, record)]]
        if not (columns := Columns(keys, sample)):
            raise InputError(_NEEDS)
        if columns.guessed:
            _log.warning("%s: %s is read as the captions", path, columns.guessed)
        return columns

    entries: list[Entry] = []
    for place, record in itertools.chain(first, records):
        with naming_place(f"{path}: {place}"):
            entries += columns_of(tuple(record)).entries(list(record.values()))
    return entries


def json_records(documents: Sequence[tuple[int, Any]], path: Path) -> Iterator[tuple[str, _Record]]:
    """Yields the flat records of any layout, each after its place in the file."""
    for line, document in documents:
        place = f"line {line}" if len(documents) > 1 else "record 1"
        try:
            for count, record in enumerate(_records(document), 1):
                if not isinstance(record, dict):
                    raise InputError(_NEEDS)
                yield place, _with_answer(record)
                place = place if len(documents) > 1 else f"record {count + 1}"
        except (InputError, LookupError, TypeError, AttributeError, ValueError) as error:
            cause = f"has no {error}" if isinstance(error, KeyError) else "is not in a known layout"
            raise InputError(
                f"{path}: {place}: {error if isinstance(error, InputError) else cause}"
            ) from error


def _records(document: Any) -> Iterator[Any]:
    if isinstance(document, list):
        yield from document
    elif not isinstance(document, dict):
        yield document
    elif "annotations" in document and "images" in document:
        yield from _coco(document)
    elif "sentences" in document and "videos" in document:
        yield from _msr_vtt(document)
    elif "sentences" in _first_record(document.get("images")):
        yield from _karpathy(document["images"])
    elif document and all(map(MEDIA_NAME.search, document)):
        yield from _by_photo(document)
    elif "columns" in document and "data" in document:  # pandas, with orient="split"
        yield from (dict(zip(document["columns"], row, strict=True)) for row in document["data"])
    elif (columns := _by_names(tuple(document))).photo is not None and (
        columns.captions or any(map(is_context_name, document))
    ):
        yield from _by_column(document, list(document.values())[columns.photo])
    elif tables := _tables(document):
        yield from _by_split(tables)
    elif all(isinstance(each, dict | list) for each in document.values()):
        yield from _by_photo(document)
    else:
        yield document


def _first_record(rows: Any) -> _Record:
    return rows[0] if isinstance(rows, list) and rows and isinstance(rows[0], dict) else {}


def _tables(document: _Record) -> dict[str, list[Any]]:
    """The lists of records in a wrapper such as {"data": [...]}."""
    firsts = {key: _first_record(rows) for key, rows in document.items()}
    return {
        key: document[key]
        for key, first in firsts.items()
        if _by_names(tuple(first)).photo is not None or _has_file_name(first)
    }


def _has_file_name(record: _Record) -> bool:
    return any(isinstance(each, str) and MEDIA_NAME.search(each) for each in record.values())


def _by_split(tables: dict[str, list[Any]]) -> Iterator[Any]:
    if tables.keys() <= SPLITS.keys():
        yield from ({"split": split, **row} for split, rows in tables.items() for row in rows)
    elif len(tables) == 1:
        yield from next(iter(tables.values()))
    else:
        named = [rows for rows in tables.values() if _by_names(tuple(rows[0]))]
        yield from named[0] if len(named) == 1 else [tables]


def _by_column(document: _Record, photos: Any) -> Iterator[_Record]:
    """One record, or else a column under each name, as pandas and SBU Captions have it."""
    if isinstance(photos, dict) and "path" not in photos:
        yield from ({key: cells.get(row) for key, cells in document.items()} for row in photos)
    elif isinstance(photos, list) and len(photos) > 1:
        for row in zip(*document.values(), strict=True):
            yield dict(zip(document, row, strict=True))
    else:
        yield document


def _by_photo(document: _Record) -> Iterator[_Record]:
    """Captions under each photo's name, or records under it, as in kohya's metadata."""
    for name, value in document.items():
        for each in value if isinstance(value, list) and value else [value]:
            if not isinstance(each, dict):
                # A bare text is a caption or a context, whichever the file is read for.
                yield {"image": name, "caption": value, "context": value}
                break
            if not _by_names(tuple(each)).captions and "tags" in each:  # not yet captioned
                each = {**each, "caption": ""}
            yield each if _has_file_name(each) and name.isdigit() else {"path": name, **each}


def _with_answer(record: _Record) -> _Record:
    """LLaVA's layout has the caption as the answer to one request."""
    match record.get("conversations"):
        case [_, {"value": answer}]:
            return {**record, "conversations": None, "caption": answer}
        case [_, _, *_]:
            raise InputError("is a conversation, not a caption")
    return record


def _coco(document: _Record) -> Iterator[_Record]:
    names = {
        str(image["id"]): image.get("coco_url") if "file_name" not in image else image["file_name"]
        for image in document["images"]
    }
    for row in document["annotations"]:
        if str(row["image_id"]) not in names:
            raise InputError(f"has the image_id {row['image_id']!r:.40}, which `images` lacks")
        flags = {key: row[key] for key in ("is_rejected", "is_precanned") if key in row}  # VizWiz
        name = names[str(row["image_id"])]
        yield {"path": name, "image_id": row["image_id"], "caption": row["caption"], **flags}


def _msr_vtt(document: _Record) -> Iterator[_Record]:
    splits = {video["video_id"]: video.get("split") for video in document["videos"]}
    for row in document["sentences"]:
        clip = row["video_id"]
        yield {"video_id": clip, "caption": row["caption"], "split": splits.get(clip)}


def _karpathy(images: list[_Record]) -> Iterator[_Record]:
    """SentiCap's layout is the same, with a sentiment on each sentence."""
    for image in images:
        folder = f"{image['filepath']}/" if image.get("filepath") else ""
        for sentence in image["sentences"]:
            yield {
                "image": folder + image["filename"],
                "caption": sentence.get("raw") or " ".join(sentence["tokens"]),
                "split": image.get("split"),
                "sentiment": sentence.get("sentiment"),
            }
