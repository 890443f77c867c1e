"""A page of scores, with each photo beside its captions and references."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from mscap_tf.cli.pages import render
from mscap_tf.data.records import FACTUAL, Sentence, Split
from mscap_tf.evaluation.alignment import references_by_photo
from mscap_tf.evaluation.cider import cider
from mscap_tf.evaluation.tables import metric_tables
from mscap_tf.evaluation.words import split_references, split_words
from mscap_tf.media.frames import thumbnail_address
from mscap_tf.support.files import write_text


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
