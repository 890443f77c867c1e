"""`captions.jsonl`, and the same from other tools."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from mscap_tf.data.caption_files import read_entries
from mscap_tf.data.records import FACTUAL, Entry, Sentence
from mscap_tf.evaluation.photo_names import photo_key
from mscap_tf.support.files import write_text


def write_captions(path: Path, captions: Iterable[Sentence], photo_field: str = "id") -> None:
    rows = ({photo_field: c.photo_id, "style": c.style, "caption": c.text} for c in captions)
    write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def read_results(
    path: Path, style: str, ids: Mapping[str, str] | None = None, encoding: str = ""
) -> list[Entry]:
    """Reads any caption file. Rows that name no style get `style`, and `ids` become file names."""
    entries = read_entries(path, encoding)
    is_plain = all(entry.style == FACTUAL for entry in entries)
    return [
        replace(e, photo=(ids or {}).get(e.photo, e.photo), style=style if is_plain else e.style)
        for e in entries
    ]


def read_captions(
    path: Path,
    photos: Collection[str],
    style: str = FACTUAL,
    ids: Mapping[str, str] | None = None,
    encoding: str = "",
) -> list[Sentence]:
    """`read_results`, where a photo may go by its path, its name, its stem or its COCO number."""
    known = {photo_key(photo): photo for photo in photos}
    return [
        entry.caption(
            entry.photo if entry.photo in photos else known.get(photo_key(entry.file_name))
        )
        for entry in read_results(path, style, ids, encoding)
    ]
