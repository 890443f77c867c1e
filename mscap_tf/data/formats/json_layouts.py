"""Caption files in JSON: COCO's, Karpathy's and SentiCap's layouts, and plain records."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from mscap_tf.data.formats.entry import Entry
from mscap_tf.data.formats.fields import MEDIA_NAME, Columns
from mscap_tf.errors import InputError

_columns = lru_cache(64)(Columns)


def json_entries(documents: Sequence[tuple[int, Any]], path: Path) -> list[Entry]:
    """Takes the top-level values of a file, each with its line."""
    entries: list[Entry] = []
    for line, document in documents:
        count = 0
        try:
            for record in _records(document):
                if not (isinstance(record, dict) and (columns := _columns(tuple(record)))):
                    raise InputError(
                        'needs a photo and a caption, as in {"image": …, "caption": …}'
                    )
                entries += columns.entries(list(record.values()))
                count += 1
        except (InputError, LookupError, TypeError, AttributeError) as error:
            place = f"line {line}" if len(documents) > 1 else f"record {count + 1}"
            cause = f"has no {error}" if isinstance(error, KeyError) else "is not in a known layout"
            raise InputError(
                f"{path}: {place}: {error if isinstance(error, InputError) else cause}"
            ) from error
    return entries


def _records(document: Any) -> Iterator[Any]:
    if isinstance(document, list):
        yield from document
    elif not isinstance(document, dict):
        yield document
    elif "annotations" in document and "images" in document:
        yield from _coco(document)
    elif document.get("images") and "sentences" in document["images"][0]:
        yield from _karpathy(document["images"])
    elif document and all(map(MEDIA_NAME.search, document)):
        yield from ({"image": name, "caption": texts} for name, texts in document.items())
    elif _columns(tuple(document)):
        yield document
    else:
        lists = [value for value in document.values() if isinstance(value, list)]
        yield from lists[0] if len(lists) == 1 else [document]  # as in {"data": [...]}


def _coco(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    names = {str(image["id"]): image["file_name"] for image in document["images"]}
    for row in document["annotations"]:
        if str(row["image_id"]) not in names:
            raise InputError(f"has the image_id {row['image_id']!r:.40}, which `images` lacks")
        yield {"image": names[str(row["image_id"])], "caption": row["caption"]}


def _karpathy(images: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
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
