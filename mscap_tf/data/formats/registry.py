"""Reads a caption file of any known layout."""

from pathlib import Path

from mscap_tf.data.formats.entry import Entry
from mscap_tf.data.json_files import parse_json
from mscap_tf.data.text_files import read_lines, read_text, tidy


def read_entries(path: Path) -> list[Entry]:
    """Returns the captions of a Flickr8k, COCO or SentiCap file."""
    if path.suffix == ".txt":
        rows = (line.partition(" ") for line in read_lines(path))
        return [Entry(name.rpartition("#")[0], text) for name, _, text in rows]
    [(_, document)] = parse_json(read_text(path), path)
    if "annotations" in document:
        names = {image["id"]: image["file_name"] for image in document["images"]}
        return [
            Entry(names[row["image_id"]], tidy(row["caption"])) for row in document["annotations"]
        ]
    return [
        Entry(
            image["filename"],
            tidy(row["raw"]),
            ("negative", "positive")[row["sentiment"]],
            image["split"],
        )
        for image in document["images"]
        for row in image["sentences"]
    ]
