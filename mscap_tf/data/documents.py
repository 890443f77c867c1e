"""The writing in a file: a document without its markup, or the one wordy column of a table."""

import csv
import html
import io
import itertools
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import mammoth
import pysubs2
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser
from striprtf.striprtf import rtf_to_text

from mscap_tf.data.columns import column_key, texts
from mscap_tf.data.tables import (
    DELIMITERS,
    SAMPLE_LINES,
    WORD_TEXT,
    is_zip,
    read_sheets,
    rows_of,
    zip_members,
)
from mscap_tf.data.text_files import (
    decode_text,
    naming_place,
    parse_json,
    read_bytes,
    split_lines,
    tidy,
)
from mscap_tf.errors import InputError

_log = logging.getLogger(__name__)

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
    "SubViewer subtitles": re.compile(r"\s*\d+:\d\d:\d\d\.\d+,\d+:"),
    "a script of data": re.compile(r"\s*window\.[\w.]+ = "),
}
_CUE_TIMES = re.compile(r"^ *(?:\d+:)?\d+:\d\d([.,])\d+ *-->", re.MULTILINE)
_WORD_TIME = re.compile(r"<[\d:.]+>")
_SPEAKER_DASH = re.compile("^- ?", re.MULTILINE)
_RTF_LINK_TARGET = re.compile(r'\("(?:https?|mailto):[^"\s]*"\)')
_WORD_TITLES = "p.Title => h1:fresh\np[style-name='Title'] => h1:fresh"
# CSS selectors. Mammoth links a Word document's footnotes and endnotes both ways.
_NOT_PROSE = (
    "title, script, style, noscript, template, svg, nav, footer, button, th, "
    "h1, h2, h3, h4, h5, h6, a[href^='#footnote-'], a[href^='#endnote-']"
)
_BLOCKS = "p, div, li, dd, dt, td, ul, ol, table, blockquote, section, article, figcaption, hr"
_BREAK = "\N{LINE SEPARATOR}"  # In HTML, a line feed is only a space.

# The names of a column of writing. The best are first.
_NAMES = (
    re.compile("(?:full)?(?:caption|text|sentence)s?"),
    re.compile("(?:content|post|tweet|body|quote|line|message|comment|description|review)s?"),
)
_TITLE_ROWS = 5


class Document(NamedTuple):
    """Its lines, and whether a sentence may run on from one to the next."""

    lines: list[str]
    may_be_wrapped: bool


def read_document(path: Path, encoding: str | None = None) -> Document:
    """The content decides the format. Only Markdown needs its extension."""
    data, suffix = read_bytes(path), path.suffix.lower()
    if is_zip(data):
        if WORD_TEXT in zip_members(data, path):
            return Document(split_lines(_word_text(data, path), path), True)
        return Document(_workbook_texts(data, path), False)
    text = decode_text(data, path, encoding)
    if _JSON.match(text) or suffix in (".json", ".jsonl", ".ndjson"):
        return Document(_json_texts(text, path), False)
    if text.lstrip().startswith("{\\rtf"):
        text = _rtf_text(text, path)
    elif _HTML.match(text) or suffix in (".html", ".htm"):
        text = _html_text(text)
    elif times := _CUE_TIMES.search(text, 0, 2000):
        text = _subtitle_text(text, "srt" if times[1] == "," else "vtt")
        return Document(split_lines(text, path), False)
    elif suffix in (".md", ".markdown"):
        text = re.sub(r"\A---\n\w+:.*?\n---\n", "", text, flags=re.DOTALL)  # front matter
        text = _html_text(MarkdownIt(options_update={"breaks": True}).enable("table").render(text))
    elif kind := next((kind for kind, start in _UNREAD.items() if start.match(text)), None):
        raise InputError(f"{path}: is {kind}, which is not read: save it as plain text")
    elif (cells := _delimited_texts(split_lines(text, path), path)) is not None:
        return Document(cells, False)
    return Document(split_lines(text, path), True)


def _html_text(markup: str) -> str:
    """Leaves out headings, menus and scripts, and puts blank lines between paragraphs."""
    page = LexborHTMLParser(markup)
    for node in reversed(page.css(_NOT_PROSE)):
        node.decompose()
    for node in page.css("br, img"):
        alt = node.attributes.get("alt") or ""
        emoji = "" if any(map(str.isalnum, alt)) else alt  # Sites draw emoji as pictures.
        node.replace_with(_BREAK if node.tag == "br" else emoji)
    for node in page.css(f"{_BLOCKS}, pre"):
        node.insert_before(2 * _BREAK)
        node.insert_after(2 * _BREAK)
    for node in reversed(page.css("pre")):
        node.replace_with(node.text().replace("\n", _BREAK))
    return page.text().replace("\n", " ").replace(_BREAK, "\n")


def _word_text(data: bytes, path: Path) -> str:
    try:
        markup = mammoth.convert_to_html(
            io.BytesIO(data),
            style_map=_WORD_TITLES,
            convert_image=lambda image: [],
            ignore_empty_paragraphs=False,
        ).value
    except Exception as error:  # The zip and XML readers each have their own.
        raise InputError(f"{path}: is a damaged Word document") from error
    # Text that was pasted into Word has a paragraph for each of its lines.
    return _html_text(markup.replace("<p>", "").replace("</p>", "<br>"))


def _rtf_text(markup: str, path: Path) -> str:
    try:
        text = _RTF_LINK_TARGET.sub("", rtf_to_text(markup, errors="replace"))
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is damaged RTF: save it as plain text") from error
    # RTF has an emoji as the two halves of a UTF-16 pair.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _subtitle_text(markup: str, file_format: str) -> str:
    """Reads SRT or WebVTT. A sentence may run on from one cue into the next."""
    events = pysubs2.SSAFile.from_string(_WORD_TIME.sub("", markup), file_format)
    cues = (event.plaintext.partition("\n\n")[0] for event in events)  # Notes and ids follow.
    lines = [tidy(html.unescape(_SPEAKER_DASH.sub("", cue))) for cue in cues]
    if sum(line.endswith((".", "!", "?")) for line in lines) * 10 < len(lines):
        return "\n".join(lines)  # With no stops, as in a song, each cue is a line.
    pieces = lines[:1]
    for before, line in itertools.pairwise(lines):
        runs_on = before.endswith(",") or (before[-1:].isalnum() and line[:1].islower())
        pieces += [" " if runs_on else "\n", line]
    return "".join(pieces)


def _json_texts(text: str, path: Path) -> list[str]:
    columns: dict[str, list[str]] = defaultdict(list)
    documents = [document for _, document in parse_json(text, path, keep_repeats=True)]
    with naming_place(path):
        for name, value in _leaves(documents, ""):
            columns[name] += texts(value)
    return _writing(columns)


def _workbook_texts(data: bytes, path: Path) -> list[str]:
    sheets = {name: [row.cells for row in rows] for name, rows in read_sheets(data, path).items()}
    # Beside a sheet with a header, one that has none is a cover or notes.
    tables = {name: rows for name, rows in sheets.items() if _header(rows) is not None} or sheets
    for name in sheets:
        if name not in tables:
            _log.warning("%s: sheet %s is left out, as it has no header such as text", path, name)
    return [text for rows in tables.values() for text in _table_texts(rows)]


def _table_texts(rows: Sequence[Sequence[str]]) -> list[str]:
    rows = [row for row in rows if any(map(str.strip, row))]
    header = _header(rows)
    names = [] if header is None else [_name(cell) for cell in rows[header]]
    columns: dict[str, list[str]] = defaultdict(list)
    for row in rows if header is None else rows[header + 1 :]:
        if header is None or row != rows[header]:  # It comes again where files were joined.
            for index, cell in enumerate(row):
                columns["".join(names[index : index + 1]) or str(index)] += texts(cell)
    return _writing(columns)


def _delimited_texts(lines: Sequence[str], path: Path) -> list[str] | None:
    """Returns None for lines that are prose, commas and all."""
    shapes = ((each, _width(lines[:SAMPLE_LINES], each)) for each in DELIMITERS)
    delimiter, width = next((shape for shape in shapes if shape[1]), (",", 1))
    if width == 1 and path.suffix.lower() not in (".csv", ".tsv"):
        return None
    rows = []
    for line, cells in rows_of(lines, delimiter, path):
        # A row that is too wide has the delimiter in its text, and no quotes around that.
        if any(map(str.strip, cells[width:])) and "\n" not in "".join(cells):
            cells = lines[line - 1].split(delimiter)
            at = max(range(width), key=lambda index: len(cells[index].split()))
            at = next((i for i in range(at) if cells[i + 1].startswith(" ")), at)
            end = at + len(cells) - width + 1
            cells[at:end] = [delimiter.join(cells[at:end])]
        rows.append(cells)
    return _table_texts(rows)


def _width(lines: Sequence[str], delimiter: str) -> int:
    """The number of columns, or 0 if the delimiter makes no table of these lines."""
    try:
        rows = [row for row in csv.reader(lines, delimiter=delimiter) if any(map(str.strip, row))]
    except csv.Error:
        return 0
    # In prose, a space follows a comma.
    tight = [
        len(row)
        for row in rows
        if sum(map(bool, row)) > 1 and not any(cell.startswith(" ") for cell in row[1:])
    ]
    header = _header(rows)
    if header is not None and len(rows[header]) > 1 and any(map(_is_known, rows[header])):
        wide = sum(len(row) >= len(rows[header]) for row in rows[header:])
        return len(rows[header]) if wide >= 0.8 * len(rows[header:]) else 0
    width, count = Counter(tight).most_common(1)[0] if tight else (0, 0)
    return width if count >= max(2, 0.8 * len(rows)) else 0


def _header(rows: Sequence[Sequence[str]]) -> int | None:
    def is_names(row: Sequence[str]) -> bool:
        return all(re.fullmatch(r"\s*(?:[\w#:./()-]+ ?){0,3}(?<!\.)", cell[:80]) for cell in row)

    for index, row in enumerate(rows[:_TITLE_ROWS]):
        if any(map(_is_known, row)) and is_names(row):
            return index
    if len(rows) > 1 and len(rows[0]) > 1 and is_names(rows[0]) and not is_names(rows[1]):
        return None if any(cell.strip().isdigit() for cell in rows[0]) else 0
    return None


def _name(cell: str) -> str:
    return column_key(cell).rstrip("0123456789")


def _is_known(cell: str) -> bool:
    return any(names.fullmatch(_name(cell)) for names in _NAMES)


def _leaves(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, list):
        for each in value:
            yield from _leaves(each, name)
    elif isinstance(value, dict):
        for key, each in value.items():
            is_id = bool(re.search(r"[\d.]", key)) and not _is_known(key)
            yield from _leaves(each, name if is_id else _name(key))


def _writing(columns: Mapping[str, list[str]]) -> list[str]:
    """The column with a usual name and real sentences, or else the one with the most words."""
    sizes = {
        name: (sum(text.count(" ") for text in own), sum(map(len, own)))
        for name, own in columns.items()
        if 2 * sum(any(map(str.isalpha, text)) for text in own) > len(own)
    }
    wordy = [name for name, (spaces, _) in sizes.items() if spaces >= len(columns[name])]
    for names in _NAMES:
        if named := [name for name in wordy or sizes if names.fullmatch(name)]:
            return columns[max(named, key=sizes.__getitem__)]
    return columns[max(sizes, key=sizes.__getitem__)] if sizes else []
