"""Caption files in JSON: plain records, and the layouts of public sets and training tools."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from mscap_tf.data.formats.cells import MEDIA_NAME
from mscap_tf.data.formats.entry import Entry
from mscap_tf.data.formats.fields import SAMPLE_SIZE, SPLITS, Columns
from mscap_tf.errors import InputError

_log = logging.getLogger(__name__)

_by_names = lru_cache(64)(Columns)
_NEEDS = 'needs a photo and a caption, as in {"image": …, "caption": …}'

_Record = dict[str, Any]


def json_entries(documents: Sequence[tuple[int, Any]], path: Path) -> list[Entry]:
    """Takes the top-level values of a file, each with its line."""
    records = _placed_records(documents, path)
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
        try:
            entries += columns_of(tuple(record)).entries(list(record.values()))
        except InputError as error:
            raise InputError(f"{path}: {place}: {error}") from error
    return entries


def _placed_records(
    documents: Sequence[tuple[int, Any]], path: Path
) -> Iterator[tuple[str, _Record]]:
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
    elif _is_karpathy(document):
        yield from _karpathy(document["images"])
    elif document and all(map(MEDIA_NAME.search, document)):
        yield from _by_photo(document)
    elif "columns" in document and "data" in document:  # pandas, with orient="split"
        yield from (dict(zip(document["columns"], row, strict=True)) for row in document["data"])
    elif columns := _by_names(tuple(document)):
        yield from _by_column(document, list(document.values())[columns.photo or 0])
    elif tables := _tables(document):
        yield from _by_split(tables)
    elif all(isinstance(each, dict | list) for each in document.values()):
        yield from _by_photo(document)
    else:
        yield document


def _tables(document: _Record) -> dict[str, list[Any]]:
    """The lists of records in a wrapper such as {"data": [...]}."""
    firsts = {key: rows[0] for key, rows in document.items() if isinstance(rows, list) and rows}
    return {
        key: document[key]
        for key, first in firsts.items()
        if isinstance(first, dict)
        and (_by_names(tuple(first)).photo is not None or _has_file_name(first))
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
                yield {"image": name, "caption": value}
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


def _is_karpathy(document: _Record) -> bool:
    match document:
        case {"images": [{"sentences": _}, *_]}:
            return True
    return False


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
