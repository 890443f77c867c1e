"""`captions.jsonl`, and the same from other tools."""

import json
from collections.abc import Collection, Iterable
from pathlib import Path

from mscap_tf.data.formats.registry import read_entries
from mscap_tf.data.records import FACTUAL, Sentence
from mscap_tf.files import write_text


def write_captions(path: Path, captions: Iterable[Sentence]) -> None:
    rows = ({"id": each.photo_id, "style": each.style, "caption": each.text} for each in captions)
    write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def read_captions(path: Path, photos: Collection[str], style: str = FACTUAL) -> list[Sentence]:
    """Reads any caption file. A photo may go by its path, its name, its stem or its COCO number.

    Rows that name no style are given `style`.
    """
    known = {_key(photo): photo for photo in photos}
    entries = read_entries(path)
    is_plain = all(entry.style == FACTUAL for entry in entries)
    return [
        Sentence(
            entry.text,
            style if is_plain else entry.style,
            entry.photo
            if entry.photo in photos
            else known.get(_key(entry.file_name), entry.file_name),
        )
        for entry in entries
    ]


def _key(name: str) -> str:
    stem = Path(name).stem
    return stem.rpartition("_")[2].lstrip("0") if stem.startswith("COCO_") else stem.lstrip("0")
