"""The output formats of `caption`. Each streams, and keeps every name and caption as text."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence

from mscap_tf.model import Caption

Results = Iterable[tuple[str, Sequence[Caption]]]
"""Each photo's path with its captions."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def printable(text: str) -> str:
    """Spells out control characters, which a terminal would obey."""
    return "".join(ascii(c)[1:-1] if c < " " or "\x7f" <= c <= "\x9f" else c for c in text)


def _text(results: Results) -> Iterator[str]:
    for path, captions in results:
        width = max((len(each.style) for each in captions), default=0)
        lines = [path, *(f"  {each.style:<{width}}  {each.text}" for each in captions)]
        yield "".join(printable(line) + "\n" for line in lines)


def _jsonl(results: Results) -> Iterator[str]:
    for path, captions in results:
        rows = ({"path": path, "style": each.style, "caption": each.text} for each in captions)
        yield "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _json(results: Results) -> Iterator[str]:
    before = "[\n"
    for piece in filter(None, _jsonl(results)):
        yield before + piece[:-1].replace("\n", ",\n")
        before = ",\n"
    yield "[]\n" if before == "[\n" else "\n]\n"


def _csv(results: Results) -> Iterator[str]:
    yield "path,style,caption\r\n"
    for path, captions in results:
        lines = io.StringIO()
        # A spreadsheet runs a cell that starts like a formula. "./" leaves a path the same path.
        safe_path = f"./{path}" if path.startswith(_FORMULA_STARTS) else path
        csv.writer(lines).writerows(
            (safe_path, _cell(each.style), _cell(each.text)) for each in captions
        )
        yield lines.getvalue()


def _cell(text: str) -> str:
    return "'" * text.startswith(_FORMULA_STARTS) + text


_WRITERS = {"text": _text, "json": _json, "jsonl": _jsonl, "csv": _csv}
FORMATS = (*_WRITERS, "html")


def formatted(results: Results, kind: str, names: Mapping[str, str]) -> Iterator[str]:
    """`names` has each photo's name inside its folder, which the gallery shows for its path."""
    if kind in _WRITERS:
        return _WRITERS[kind](results)
    from mscap_tf.cli.gallery import gallery  # Only it needs Jinja and FFmpeg.

    return gallery(results, names)
