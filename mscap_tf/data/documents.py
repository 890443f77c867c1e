"""The writing in a file: a document without its markup, or the one wordy column of a table."""

import csv
import html
import io
import itertools
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html.parser import HTMLParser
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from markdown_it import MarkdownIt
from striprtf.striprtf import rtf_to_text

from mscap_tf.data.columns import column_key, texts
from mscap_tf.data.tables import (
    DELIMITERS,
    WORD_TEXT,
    is_workbook,
    read_sheets,
    rows_of,
    zip_members,
)
from mscap_tf.data.text_files import decode_text, parse_json, read_bytes, split_lines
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


_CLOCK = r"(?:\d+:)?\d+:\d\d[.,]\d+"
CUE_TIMES = re.compile(rf"^ *{_CLOCK} *(?:-->|,) *{_CLOCK}.*$", re.MULTILINE)

_CUE_MARKUP = re.compile(r"</?[a-zA-Z][^<>]*>|<[\d:.]+>|\{\\[^{}]*\}|^- ?", re.MULTILINE)
_RTF_LINK_TARGET = re.compile(r'\("(?:https?|mailto):[^"\s]*"\)')
_HEADINGS = "h1 h2 h3 h4 h5 h6".split()
_NOT_PROSE = {*"title script style noscript template svg nav footer button th".split(), *_HEADINGS}
_BLOCKS = set(
    "p div li dd dt td tr ul ol table blockquote pre section article figcaption hr body".split()
)


# The best are first.
_NAMES = (
    re.compile("(?:full)?(?:caption|text|sentence)s?"),
    re.compile("(?:content|post|tweet|body|quote|line|message|comment|description|review)s?"),
)
_TITLE_ROWS = 5
_SAMPLE_LINES = 100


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
        text = html_text(text)
    elif CUE_TIMES.search(text, 0, 2000):
        return Document(split_lines(subtitle_text(text), path), False)
    elif suffix in (".md", ".markdown"):
        text = markdown_text(text)
    elif kind := next((kind for kind, start in _UNREAD.items() if start.match(text)), None):
        raise InputError(f"{path}: is {kind}, which is not read: save it as plain text")
    elif (cells := delimited_texts(split_lines(text, path), path)) is not None:
        return Document(cells, False)
    return Document(split_lines(text, path), True)


def _word_text(data: bytes, path: Path) -> str:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return word_text(archive.read(WORD_TEXT))
    except Exception as error:  # The zip and XML readers each have their own.
        raise InputError(f"{path}: is a damaged Word document") from error


def _rtf_text(text: str, path: Path) -> str:
    try:
        return rtf_text(text)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is damaged RTF: save it as plain text") from error


def html_text(markup: str, keep_line_breaks: bool = False) -> str:
    """Leaves out headings, menus and scripts."""
    parser = _Prose(keep_line_breaks)
    parser.feed(markup.replace("<![", "<!?"))  # A comment to browsers, but it trips the parser.
    parser.close()
    return "".join(parser.pieces)


def markdown_text(markup: str) -> str:
    markup = re.sub(r"\A---\n\w+:.*?\n---\n", "", markup, flags=re.DOTALL)  # front matter
    return html_text(MarkdownIt().enable("table").render(markup), keep_line_breaks=True)


def rtf_text(markup: str) -> str:
    text = _RTF_LINK_TARGET.sub("", rtf_to_text(markup, errors="replace"))
    # RTF has an emoji as the two halves of a UTF-16 pair.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def word_text(document_xml: bytes) -> str:
    """Leaves out headings and deleted text."""
    paragraphs = []
    for paragraph in ElementTree.fromstring(document_xml).iterfind(".//{*}p"):
        style = paragraph.find("{*}pPr/{*}pStyle")
        if style is None or not re.match("Heading|Title", "".join(style.attrib.values())):
            paragraphs.append(_word_runs(paragraph))
    return "\n".join(paragraphs)


def subtitle_text(markup: str) -> str:
    """Reads SRT, WebVTT or SBV. A sentence may run on from one cue into the next."""
    cues = (after[1:].partition("\n\n")[0] for after in CUE_TIMES.split(markup)[1:])
    cues = (re.sub(r"\n\d+\s*\Z", "", cue) for cue in cues)  # the next cue's number
    lines = [" ".join(html.unescape(_CUE_MARKUP.sub("", cue)).split()) for cue in cues]
    if sum(line.endswith((".", "!", "?")) for line in lines) * 10 < len(lines):
        return "\n\n".join(lines)  # With no stops, as in a song, each cue is a line.
    pieces = lines[:1]
    for before, line in itertools.pairwise(lines):
        runs_on = before.endswith(",") or (before[-1:].isalnum() and line[:1].islower())
        pieces += [" " if runs_on else "\n\n", line]
    return "".join(pieces)


def _word_runs(element: ElementTree.Element) -> str:
    pieces = []
    for child in element:
        tag = child.tag.rpartition("}")[2]
        if tag == "t":
            pieces.append(child.text or "")
        elif tag not in ("p", "pPr", "del", "moveFrom"):  # A text box has paragraphs of its own.
            marks = {"br": "\n", "cr": "\n", "tab": " ", "noBreakHyphen": "-"}
            pieces.append(marks.get(tag) or _word_runs(child))
    return "".join(pieces)


class _Prose(HTMLParser):
    def __init__(self, keep_line_breaks: bool) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._keep_line_breaks = keep_line_breaks
        self._skipping = ""
        self._in_pre = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _NOT_PROSE and not self._skipping:
            self._skipping = tag
        self._in_pre |= tag == "pre"
        self.pieces.append("\n\n" if tag in _BLOCKS else "\n" if tag == "br" else "")
        alt = dict(attrs).get("alt") or ""
        if tag == "img" and not any(map(str.isalnum, alt)):  # Sites draw emoji as pictures.
            self.handle_data(alt)

    def handle_endtag(self, tag: str) -> None:
        if tag == self._skipping:
            self._skipping = ""
        self._in_pre &= tag != "pre"
        self.pieces.append("\n\n" if tag in _BLOCKS else "")

    def handle_data(self, data: str) -> None:
        if not self._skipping:
            is_laid_out = self._keep_line_breaks or self._in_pre
            self.pieces.append(data if is_laid_out else data.replace("\n", " "))


def json_texts(documents: Iterable[Any]) -> list[str]:
    columns: dict[str, list[str]] = defaultdict(list)
    for name, value in (leaf for document in documents for leaf in _leaves(document, "")):
        columns[name] += texts(value)
    return _writing(columns)


def table_texts(rows: Sequence[Sequence[str]]) -> list[str]:
    rows = [row for row in rows if any(map(str.strip, row))]
    header = _header(rows)
    names = [] if header is None else [_name(cell) for cell in rows[header]]
    columns: dict[str, list[str]] = defaultdict(list)
    for row in rows if header is None else rows[header + 1 :]:
        if header is None or row != rows[header]:  # It comes again where files were joined.
            for index, cell in enumerate(row):
                columns["".join(names[index : index + 1]) or str(index)] += texts(cell)
    return _writing(columns)


def delimited_texts(lines: Sequence[str], path: Path) -> list[str] | None:
    """Returns None for lines that are prose, commas and all."""
    shapes = ((each, _width(lines[:_SAMPLE_LINES], each)) for each in DELIMITERS)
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
    return table_texts(rows)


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
