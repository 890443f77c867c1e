"""The columns that need no styled references and no training text, for a whole set of photos."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from mscap_tf.data.records import FACTUAL, Sentence
from mscap_tf.evaluation.chair import names_absent_object
from mscap_tf.evaluation.patterns import pattern_sizes
from mscap_tf.evaluation.retrieval import GROUP_SIZE
from mscap_tf.evaluation.tables import Table, format_cell
from mscap_tf.evaluation.words import plain_words

FORMAT_VERSION = 1

_HEADINGS = {
    "captions": "captions",
    "r1": "R@1",
    "r1_of_factual": "of factual",
    "chair": "CHAIR",
    "distinct": "distinct",
    "patterns": "patterns",
    "commonest_pattern": "commonest",
    "words": "words",
}


def score_photo_set(
    captions: Sequence[Sentence],
    photos: Collection[str],
    found: Mapping[Sentence, bool],
    references: Mapping[str, Sequence[str]],
) -> dict[str, Any]:
    """Returns the content of `metrics.json`, which docs/evaluation.md describes.

    Args:
        captions: Any number for each photo and style.
        photos: The whole set.
        found: Whether each caption finds its own photo. Empty if that was not tried.
        references: Factual captions, of any of the photos.
    """
    by_style = {
        style: [caption for caption in captions if caption.style == style]
        for style in dict.fromkeys(caption.style for caption in captions)
    }
    rows = {style: _row(own, found, references) for style, own in by_style.items()}
    factual = rows.get(FACTUAL, {}).get("r1")
    for row in rows.values():
        row["r1_of_factual"] = 100 * row["r1"] / factual if factual else None
    return {
        "format_version": FORMAT_VERSION,
        "photos": len(photos),
        "styles": rows,
        "notes": list(_notes(by_style, photos, bool(found), references)),
    }


def _row(
    captions: Sequence[Sentence],
    found: Mapping[Sentence, bool],
    references: Mapping[str, Sequence[str]],
) -> dict[str, Any]:
    words = [plain_words(caption.text) for caption in captions]
    sizes = pattern_sizes(caption.text for caption in captions)
    wrong = [
        names_absent_object(caption.text, truth)
        for caption in captions
        if (truth := references.get(str(caption.photo_id)))
    ]
    return {
        "captions": len(captions),
        "r1": 100 * fmean(found[caption] for caption in captions) if found else None,
        "chair": 100 * fmean(wrong) if wrong else None,
        "distinct": 100 * len(set(words)) / len(captions),
        "patterns": len(sizes),
        "commonest_pattern": 100 * sizes[0] / len(captions),
        "words": fmean(map(len, words)),
    }


def _notes(
    by_style: Mapping[str, Sequence[Sentence]],
    photos: Collection[str],
    retrieved: bool,
    references: Collection[str],
) -> Iterator[str]:
    for style, captions in by_style.items():
        if (count := len({caption.photo_id for caption in captions})) < len(photos):
            yield f"{style}: only {count} of the {len(photos)} photos have a caption."
    if not retrieved:
        yield "Quick scoring leaves out R@1."
    elif len(photos) < GROUP_SIZE:
        yield f"R@1 is among {len(photos)} photos, which is easier than among {GROUP_SIZE}."
    if not references:
        yield "CHAIR needs --references."
    elif (count := sum(photo in references for photo in photos)) < len(photos):
        yield f"CHAIR is over the {count} photos that have references."


def format_photo_set(metrics: Mapping[str, Any]) -> str:
    rows = [
        [
            style,
            *(str(v) if isinstance(v, int) else format_cell(v) for v in map(row.get, _HEADINGS)),
        ]
        for style, row in metrics["styles"].items()
    ]
    title = f"{metrics['photos']} photos. All but captions, patterns and words are in percent."
    table = Table(title, [["", *_HEADINGS.values()], *rows])
    return "\n".join([str(table), "", *(f"Note: {note}" for note in metrics["notes"])]).rstrip()
