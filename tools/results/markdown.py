"""Markdown tables, and putting them between `<!-- NAME -->` and `<!-- end -->` in a page."""

import json
import random
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mscap_tf.evaluation.report import format_cell

Texts = Mapping[tuple[str, str], str]
"""Captions by photo and style."""

_HEADINGS = {
    "bleu1": "B@1",
    "bleu3": "B@3",
    "meteor": "METEOR",
    "cider": "CIDEr",
    "content_shuffled": "shuffled",
}
CONTENT = ("content", "content_shuffled")
VARIETY = ("unique", "ending", "tic", "stutter")


def fill(page: Path, blocks: Mapping[str, str]) -> None:
    text = page.read_text("utf-8")
    for name, block in blocks.items():
        whole = f"<!-- {name} -->\n{block}\n<!-- end -->".replace("\\", r"\\")
        text = re.sub(rf"<!-- {name} -->.*?<!-- end -->", whole, text, flags=re.DOTALL)
    page.write_text(text, "utf-8")


def table(rows: Sequence[Sequence[str]]) -> str:
    ruled = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(row)} |" for row in ruled)


def score_table(rows: Iterable[tuple[str, Mapping[str, Any]]], columns: Sequence[str]) -> str:
    body = [[label, *(format_cell(row.get(name)) for name in columns)] for label, row in rows]
    return table([["", *(_HEADINGS.get(name, name) for name in columns)], *body])


def sample_table(texts: Texts, count: int, styles: Sequence[str]) -> str:
    """The captions of randomly drawn photos."""
    rows = [[f"`{p}`", captions_cell(texts, p, styles)] for p in sample_photos(texts, count)]
    return table([["photo", "captions"], *rows])


def captions_cell(texts: Texts, photo: str, styles: Sequence[str]) -> str:
    return "<br>".join(f"*{style}*: {texts[photo, style]}" for style in styles)


def caption_texts(folder: Path) -> Texts:
    lines = (folder / "captions.jsonl").read_text("utf-8").splitlines()
    return {(row["id"], row["style"]): row["caption"] for row in map(json.loads, lines)}


def sample_photos(texts: Texts, count: int) -> list[str]:
    return random.Random(0).sample(sorted({photo for photo, _ in texts}), count)
