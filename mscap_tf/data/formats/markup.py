"""The words of a marked-up document, as lines with a blank one between paragraphs."""

import html
import itertools
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

from markdown_it import MarkdownIt
from striprtf.striprtf import rtf_to_text

_CLOCK = r"(?:\d+:)?\d+:\d\d[.,]\d+"
CUE_TIMES = re.compile(rf"^ *{_CLOCK} *(?:-->|,) *{_CLOCK}.*$", re.MULTILINE)

_CUE_MARKUP = re.compile(r"</?[a-zA-Z][^<>]*>|<[\d:.]+>|\{\\[^{}]*\}|^- ?", re.MULTILINE)
_RTF_LINK_TARGET = re.compile(r'\("(?:https?|mailto):[^"\s]*"\)')
_HEADINGS = "h1 h2 h3 h4 h5 h6".split()
_NOT_PROSE = {*"title script style noscript template svg nav footer button th".split(), *_HEADINGS}
_BLOCKS = set(
    "p div li dd dt td tr ul ol table blockquote pre section article figcaption hr body".split()
)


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
