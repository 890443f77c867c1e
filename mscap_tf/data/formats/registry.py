"""Reads a caption file of any known layout, going by its content and not its name."""

import logging
import re
from pathlib import Path

from mscap_tf.data.formats.delimited import split_rows
from mscap_tf.data.formats.entry import Entry
from mscap_tf.data.formats.json_layouts import json_entries
from mscap_tf.data.formats.spreadsheet import is_workbook, read_sheets
from mscap_tf.data.formats.table import table_entries
from mscap_tf.data.json_files import parse_json
from mscap_tf.data.text_files import decode_text, read_bytes
from mscap_tf.errors import InputError

_log = logging.getLogger(__name__)

_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[\]{"])')


def read_entries(path: Path) -> list[Entry]:
    """Returns at least one entry."""
    data = read_bytes(path)
    if is_workbook(data):
        entries = _workbook_entries(data, path)
    elif _JSON_START.match(text := decode_text(data, path)) or ".json" in path.suffix.lower():
        entries = json_entries(parse_json(text, path, keep_repeats=True), path)
    else:
        entries = table_entries(*split_rows(text, path), str(path)) or []
    if not entries:
        raise InputError(
            f"{path}: has no captions: it needs rows of a photo and a caption, "
            "under a header such as image,caption"
        )
    return entries


def _workbook_entries(data: bytes, path: Path) -> list[Entry]:
    entries = []
    for name, rows in read_sheets(data, path).items():
        if (own := table_entries(rows, "", f"{path}: sheet {name}")) is None:
            _log.warning("%s: sheet %s has no table of captions", path, name)
        entries += own or []
    return entries
