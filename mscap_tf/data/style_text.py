"""A style's sentences, from a file that has one to a line or runs them together in paragraphs."""

import itertools
import re
import statistics
from collections.abc import Sequence
from pathlib import Path

import sentencex

from mscap_tf.data.documents import read_document
from mscap_tf.data.text_files import tidy
from mscap_tf.errors import InputError

_CLOSERS = "\"'\u201d\u2019)\\]"
_ENDS_SENTENCE = re.compile(rf"[.!?\u2026][{_CLOSERS}]*$")
_ENDS_POST = re.compile(r"(?:#\w+|[\u2600-\u27bf\ufe0f\U0001f000-\U0001faff])$")
_LIST_MARK = re.compile(r"(?:[-*\u2022]|\d{1,5}[.)]) ")
_FULL_LINE = 0.85


def read_style_text(path: Path, encoding: str | None = None, *, whole_up_to: int = 0) -> list[str]:
    """A line of up to `whole_up_to` words stays whole, as a post does with its hashtags."""
    document = read_document(path, encoding)
    lines = [tidy(line) for line in document.lines]
    if document.may_be_wrapped and (blocks := _wrapped_paragraphs(lines)):
        paragraphs = [_unwrapped(block) for block in blocks]
    else:
        paragraphs = [_without_list_mark(line) for line in lines if line]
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


def _wrapped_paragraphs(lines: Sequence[str]) -> list[list[str]] | None:
    """Returns each paragraph's lines, or None if every line stands alone."""
    blocks = _blocks(lines)
    if _is_wrapped(blocks, at_one_width=True) or _is_wrapped(blocks):
        return blocks
    if 10 * sum(len(block) == 1 for block in blocks) < 9 * len(blocks):
        return None
    # Double spacing: only a longer gap than the usual one ends a paragraph.
    gaps = [len(list(gap)) for filled, gap in itertools.groupby(lines, bool) if not filled]
    spacing = "\n" * (1 + statistics.mode(gaps or [1]))
    blocks = _blocks("\n".join(lines).replace(spacing, "\n").split("\n"))
    return blocks if _is_wrapped(blocks) else None


def _unwrapped(block: Sequence[str]) -> str:
    """A break after the hyphen of a word stands for no space."""
    return re.sub(r"(?<=\w-)\n", "", "\n".join(block)).replace("\n", " ")


def _blocks(lines: Sequence[str]) -> list[list[str]]:
    return [list(block) for filled, block in itertools.groupby(lines, bool) if filled]


def _is_wrapped(blocks: Sequence[Sequence[str]], at_one_width: bool = False) -> bool:
    """Wrapped prose ends its paragraphs with a stop, and breaks a sentence only at a full line.

    Where the width varies, it takes more to tell it from a list.
    """
    blocks_of_several = [block for block in blocks if len(block) > 1]
    breaks = [
        (block, index)
        for block in blocks_of_several
        for index, line in enumerate(block[:-1])
        if not _ENDS_SENTENCE.search(line)
    ]
    # Where most breaks come before a capital or a list mark, it is a list that lacks some stops.
    if 3 * sum(_starts_afresh(block[index + 1]) for block, index in breaks) >= 2 * len(breaks):
        return False
    stops = sum(bool(_ENDS_SENTENCE.search(block[-1])) for block in blocks_of_several)
    if 2 * stops < len(blocks_of_several):
        return False
    lengths = sorted(len(line) for block in blocks for line in block)
    full = 0
    for block, index in breaks:
        near = max(map(len, block[max(0, index - 2) : index + 3]))
        width = lengths[len(lengths) * 19 // 20] if at_one_width else near
        full += len(f"{block[index]} {block[index + 1].partition(' ')[0]}") >= _FULL_LINE * width
    is_full = full >= 0.8 * len(breaks)
    if at_one_width:
        return is_full
    sentences = [each for block in blocks for each in _sentences(" ".join(block))]
    # If every sentence opens with a capital, a line that does not is the rest of one.
    has_capitals = 20 * sum(each[0].islower() for each in sentences) <= len(sentences)
    posts = sum(bool(_ENDS_POST.search(block[index])) for block, index in breaks)
    return (
        (is_full or has_capitals)
        and 2 * len(breaks) >= sum(len(block) - 1 for block in blocks)  # Most lines run on,
        and 6 * len(sentences) >= len(lengths)  # but a sentence takes only a few,
        and 10 * posts <= len(breaks)  # and hardly any ends in a hashtag or emoji.
    )


def _starts_afresh(line: str) -> bool:
    return line[0].isupper() or bool(_LIST_MARK.match(line))


def _without_list_mark(line: str) -> str:
    mark = _LIST_MARK.match(line)
    return line[mark.end() :] if mark else line


def _sentences(paragraph: str) -> list[str]:
    text = "\n".join(sentencex.segment("en", paragraph))
    # The library may leave an opening quotation mark behind, or cut a web address or a hashtag.
    text = re.sub(" ([\"'\u2018\u201c])\n", r" \n\1", text)
    text = re.sub("(?<=[!-~])\n", "", text)
    return list(filter(None, map(str.strip, text.split("\n"))))
