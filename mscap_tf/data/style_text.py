"""A style's sentences, from a file that has one to a line or runs them together in paragraphs."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from mscap_tf.data.formats.spreadsheet import is_workbook, read_sheets
from mscap_tf.data.text_files import decode_text, read_bytes, split_lines, tidy
from mscap_tf.errors import InputError

_CLOSERS = "\"'\u201d\u2019)\\]"
_ENDS_SENTENCE = re.compile(rf"[.!?\u2026][{_CLOSERS}]*$")
_ABBREVIATION = re.compile(
    r"\W*(?:mr|mrs|ms|dr|prof|st|mt|jr|sr|vs|lt|sgt|capt|(?:\w\.)+\w|(?-i:[B-HJ-Z]))\.",
    re.IGNORECASE,
)
_LIST_MARK = re.compile(r"(?:[-*\u2022]|\d{1,5}[.)]) ")
_FULL_LINE = 0.85


def read_style_text(path: Path, whole_up_to: int = 0) -> list[str]:
    """A line of up to `whole_up_to` words stays whole, as a post does with its hashtags."""
    data = read_bytes(path)
    if is_workbook(data):
        rows = itertools.chain.from_iterable(read_sheets(data, path).values())
        lines = [max(row.cells, key=len) for row in rows]
    else:
        lines = split_lines(decode_text(data, path), path)
    blocks = [list(block) for filled, block in itertools.groupby(map(tidy, lines), bool) if filled]
    if _is_wrapped(blocks):
        paragraphs = [" ".join(block) for block in blocks]
    else:
        paragraphs = [_without_list_mark(line) for block in blocks for line in block]
    found = (
        sentence
        for paragraph in paragraphs
        for sentence in (
            [paragraph] if len(paragraph.split()) <= whole_up_to else _sentences(paragraph)
        )
    )
    if not (sentences := [each for each in found if any(map(str.isalnum, each))]):
        raise InputError(f"{path}: has no sentences")
    return sentences


def _is_wrapped(blocks: Sequence[Sequence[str]]) -> bool:
    """Wrapped prose ends its paragraphs with a stop, and breaks a sentence only at a full line."""
    breaks = [
        (len(line) + 1 + len(following.partition(" ")[0]), _starts_afresh(following))
        for block in blocks
        for line, following in itertools.pairwise(block)
        if not _ENDS_SENTENCE.search(line)
    ]
    # Where most breaks come before a capital or a list mark, it is a list that lacks some stops.
    if 3 * sum(afresh for _, afresh in breaks) >= 2 * len(breaks):
        return False
    lengths = sorted(len(line) for block in blocks for line in block)
    width = lengths[len(lengths) * 19 // 20]
    full = sum(length >= _FULL_LINE * width for length, _ in breaks)
    stops = sum(bool(_ENDS_SENTENCE.search(block[-1])) for block in blocks if len(block) > 1)
    return full >= 0.8 * len(breaks) and stops * 2 >= sum(len(block) > 1 for block in blocks)


def _starts_afresh(line: str) -> bool:
    return line[0].isupper() or bool(_LIST_MARK.match(line))


def _without_list_mark(line: str) -> str:
    mark = _LIST_MARK.match(line)
    return line[mark.end() :] if mark else line


def _sentences(paragraph: str) -> Iterator[str]:
    """pySBD joins the sentences between two apostrophes, and drops those with some symbols."""
    words = paragraph.split(" ")
    start = 0
    for index, (word, following) in enumerate(itertools.pairwise(words), 1):
        if not _ENDS_SENTENCE.search(word) or _ABBREVIATION.fullmatch(word):
            continue
        # As in `"Stop!" she said`, or `well... maybe`.
        runs_on = following[0].islower() and (word[-1] not in ".!?" or word.endswith(".."))
        if not runs_on:
            yield " ".join(words[start:index])
            start = index
    yield " ".join(words[start:])
