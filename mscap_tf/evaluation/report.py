"""A split's scores as tables for the terminal, and as a page with each photo's captions."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from mscap_tf.data.records import FACTUAL, Sentence, Split
from mscap_tf.evaluation.captions import references_by_photo
from mscap_tf.evaluation.overlap import cider
from mscap_tf.evaluation.words import split_references, split_words
from mscap_tf.media.frames import thumbnail_address
from mscap_tf.support.files import write_text
from mscap_tf.support.pages import render

_ROW_LABELS = {"styles": "{}", "human": "human {}", "factual_as": "factual as {}"}
_OVERLAP_HEADINGS = {
    "bleu1": "B@1",
    "bleu2": "B@2",
    "bleu3": "B@3",
    "bleu4": "B@4",
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
    "cider_interval": "95% interval",
    "content": "content",
    "content_shuffled": "shuffled",
}
_STYLE_HEADINGS = ("cls2", "cls5", "ppl", "unknown", "unique", "ending", "tic", "stutter")


class Table(NamedTuple):
    """The first row holds the headings and the first column the labels."""

    title: str
    rows: list[list[str]]

    def __str__(self) -> str:
        label_width, *widths = (max(map(len, column)) for column in zip(*self.rows, strict=True))
        lines = (
            "  ".join([label.ljust(label_width), *map(str.rjust, cells, widths)])
            for label, *cells in self.rows
        )
        return "\n".join([self.title, *lines])


def format_table(metrics: Mapping[str, Any]) -> str:
    """Returns what `score_captions` found as aligned text."""
    heading = f"Split {metrics['split']}, {metrics['photos']} photos. {metrics['scale']}"
    notes = "\n".join(f"Note: {note}" for note in metrics["notes"])
    return "\n\n".join([heading, *map(str, metric_tables(metrics)), notes]).rstrip()


def _comparison_table(comparison: Mapping[str, Any]) -> Table:
    keys = ("better", "baseline", "difference", "interval")
    rows = [
        [judge, *(format_cell(result[key]) for key in keys), f"{result['p']:.4f}"]
        for judge, result in comparison["judges"].items()
    ]
    title = f"Mean cls2 of {', '.join(comparison['styles'])} on {comparison['photos']} photos"
    headings = ["judge", "captions", "baseline", "difference", "95% interval", "p"]
    return Table(title, [headings, *rows])


def metric_tables(metrics: Mapping[str, Any]) -> Iterator[Table]:
    rows = {
        label.format(style): row
        for group, label in _ROW_LABELS.items()
        for style, row in metrics[group].items()
    }
    yield _table("Overlap with human captions", rows, _OVERLAP_HEADINGS)
    title = "Style and fluency (cls: TextCNN / logistic regression)"
    yield _table(title, rows, {name: name for name in _STYLE_HEADINGS})
    if judges := metrics["judges"]:
        styles = next(iter(judges.values()))["cls2"]
        accuracies = [
            [name, *map(format_cell, [judge["cls5"], *judge["cls2"].values()])]
            for name, judge in judges.items()
        ]
        headings = ["", "cls5", *(f"cls2 {style}" for style in styles)]
        yield Table("Judges' accuracy on held-out text", [headings, *accuracies])
    if "comparison" in metrics:
        yield _comparison_table(metrics["comparison"])


def _table(title: str, rows: Mapping[str, Any], headings: Mapping[str, str]) -> Table:
    body = [[label, *(format_cell(row[key]) for key in headings)] for label, row in rows.items()]
    return Table(title, [["", *headings.values()], *body])


def format_cell(value: float | Sequence[float] | Mapping[str, float] | None) -> str:
    """Formats a score, an interval, or the judges' pair of scores."""
    if value is None:
        return "-"
    if isinstance(value, Mapping):
        # By name, so that a metrics file saved with sorted keys reads the same.
        return f"{value['textcnn']:.1f} / {value['logistic']:.1f}"
    if isinstance(value, Sequence):
        return f"{value[0]:.1f} to {value[1]:.1f}"
    return f"{value:.1f}"


def write_metrics(folder: Path, metrics: Mapping[str, Any]) -> None:
    write_text(folder / "metrics.json", json.dumps(_rounded(metrics), indent=1) + "\n")


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return round(value, 4) if isinstance(value, float) else value


def write_report(
    path: Path, metrics: Mapping[str, Any], captions: Sequence[Sentence], split: Split
) -> None:
    factual = split_references(references_by_photo(split, FACTUAL))
    rows: dict[str, list[tuple[str, str, float]]] = defaultdict(list)
    for style in dict.fromkeys(caption.style for caption in captions):
        texts = {str(each.photo_id): each.text for each in captions if each.style == style}
        content = cider(dict(zip(texts, split_words(texts.values()), strict=True)), factual)
        for photo, text in texts.items():
            rows[photo].append((style, text, content.get(photo, 0)))
    references = defaultdict(list)
    for reference in split.captions:
        references[reference.photo_id].append(reference)
    photos = (
        {
            "name": photo,
            "image": thumbnail_address(split.photos[photo]),
            "captions": rows[photo],
            "references": references[photo],
        }
        for photo in sorted(rows, key=lambda each: fmean(score for *_, score in rows[each]))
    )
    page = render("report.html", metrics=metrics, tables=metric_tables(metrics), photos=photos)
    write_text(path, "".join(page))
