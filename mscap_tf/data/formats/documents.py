"""The writing in a file of any known format, without its markup."""

import io
import re
import zipfile
from pathlib import Path
from typing import NamedTuple

from mscap_tf.data.formats import markup
from mscap_tf.data.formats.spreadsheet import WORD_TEXT, is_workbook, read_sheets, zip_members
from mscap_tf.data.formats.text_column import delimited_texts, json_texts, table_texts
from mscap_tf.data.json_files import parse_json
from mscap_tf.data.text_files import decode_text, read_bytes, split_lines
from mscap_tf.errors import InputError

_JSON = re.compile(r'\s*(?:[\[\s]*\{\s*"[^"\n]*"\s*:|\[[\[\s]*"(?:[^"\\]|\\.)*+"\s*[,\]])')
_HTML = re.compile(
    r"\s*(?:<\?xml[^>]*>\s*|<!--[^>]*>\s*)*"
    r"<(?:!doctype html|(?:html|head|body|meta|div|p|h[1-6]|[ou]l|li|table|article|section)[\s>])",
    re.IGNORECASE,
)
_UNREAD = {
    "XML": re.compile(r"\s*<\?xml"),
    "LaTeX": re.compile(r"\s*(?:%.*\n\s*)*\\documentclass"),
    "SubStation subtitles": re.compile(r"\s*\[Script Info\]"),
    "a script of data": re.compile(r"\s*window\.[\w.]+ = "),
}


class Document(NamedTuple):
    """Its lines, and whether a sentence may run on from one to the next."""

    lines: list[str]
    may_be_wrapped: bool


def read_document(path: Path) -> Document:
    data, suffix = read_bytes(path), path.suffix.lower()
    if is_workbook(data):
        if WORD_TEXT in zip_members(data, path):
            return Document(split_lines(_word_text(data, path), path), True)
        tables = ([row.cells for row in rows] for rows in read_sheets(data, path).values())
        return Document([text for rows in tables for text in table_texts(rows)], False)
    text = decode_text(data, path)
    if _JSON.match(text) or suffix in (".json", ".jsonl", ".ndjson"):
        values = (value for _, value in parse_json(text, path, keep_repeats=True))
        return Document(json_texts(values), False)
    if text.lstrip().startswith("{\\rtf"):
        text = _rtf_text(text, path)
    elif _HTML.match(text) or suffix in (".html", ".htm"):
        text = markup.html_text(text)
    elif markup.CUE_TIMES.search(text, 0, 2000):
        return Document(split_lines(markup.subtitle_text(text), path), False)
    elif suffix in (".md", ".markdown"):
        text = markup.markdown_text(text)
    elif kind := next((kind for kind, start in _UNREAD.items() if start.match(text)), None):
        raise InputError(f"{path}: is {kind}, which is not read: save it as plain text")
    elif (cells := delimited_texts(split_lines(text, path), path)) is not None:
        return Document(cells, False)
    return Document(split_lines(text, path), True)


def _word_text(data: bytes, path: Path) -> str:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return markup.word_text(archive.read(WORD_TEXT))
    except Exception as error:  # The zip and XML readers each have their own.
        raise InputError(f"{path}: is a damaged Word document") from error


def _rtf_text(text: str, path: Path) -> str:
    try:
        return markup.rtf_text(text)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is damaged RTF: save it as plain text") from error
