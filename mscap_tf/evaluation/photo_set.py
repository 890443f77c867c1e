"""`evaluate --photos`: scores that need no styled references and no training text."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from mscap_tf.data.records import FACTUAL, Sentence
from mscap_tf.errors import InputError
from mscap_tf.evaluation.captions import FileSource, ModelSource, match_photos, write_captions
from mscap_tf.evaluation.chair import names_absent_object
from mscap_tf.evaluation.repetition import pattern_sizes
from mscap_tf.evaluation.report import Table, format_cell, write_metrics
from mscap_tf.evaluation.words import plain_words
from mscap_tf.media.folders import find_media
from mscap_tf.model import (
    check_styles,
)

_log = logging.getLogger(__name__)

FORMAT_VERSION = 2
"""Version 1 also had `r1` and `r1_of_factual` in each row."""

_HEADINGS = {
    "captions": "captions",
    "chair": "CHAIR",
    "distinct": "distinct",
    "patterns": "patterns",
    "commonest_pattern": "commonest",
    "words": "words",
}


def evaluate_photos(
    source: ModelSource | FileSource,
    folders: Sequence[str],
    styles: Sequence[str],
    references: FileSource | None,
    output: Path | None,
) -> bool:
    """Prints the table, and returns whether every photo could be read.

    Args:
        source: Gives the captions.
        folders: Hold the photos or clips.
        styles: Those to score besides factual, or none for all.
        references: Human captions, for CHAIR.
        output: The folder for `captions.jsonl` and `metrics.json`, if they are wanted.
    """
    wanted = tuple(dict.fromkeys([FACTUAL, *styles])) if styles else ()
    photos, failures = _find_photos(folders)
    truth = _factual_references(references, photos) if references else {}
    if isinstance(source, FileSource):
        captions, usable = _read_captions(source, photos, wanted, folders), photos
    else:
        check_styles(styles, source.controls.style)
        paths = {photo: Path(photo) for photo in photos}
        captions = source.captions(paths, wanted or source.controls.style)
        usable = list(dict.fromkeys(str(caption.photo_id) for caption in captions))
    if not captions:
        raise InputError(f"{', '.join(folders)}: no photo can be read and has a caption")

    metrics = _score(captions, usable, truth)
    if output:
        file = output / "captions.jsonl"
        # Rewriting the file that was read would lose its rows of other photos.
        if not (isinstance(source, FileSource) and source.path.resolve() == file.resolve()):
            write_captions(file, captions, "path")
        write_metrics(output, metrics)
    print(_format(metrics))
    return not failures and len(usable) == len(photos)


def _find_photos(folders: Sequence[str]) -> tuple[list[str], int]:
    """Returns each photo's path once, and the number of subfolders that cannot be read."""
    photos: dict[str, str] = {}
    failures = 0
    for folder in (Path(each).expanduser() for each in folders):
        if not folder.is_dir():
            raise InputError(f"{folder}: there is no such folder of photos")
        if not (found := list(find_media(folder))):
            raise InputError(f"{folder}: has no photos or clips")
        for each in found:
            if isinstance(each, Path):
                photos.setdefault(os.path.realpath(each), str(each))
            else:
                _log.warning("%s", each)
                failures += 1
    return list(photos.values()), failures


def _read_captions(
    source: FileSource, photos: Sequence[str], styles: Sequence[str], folders: Sequence[str]
) -> list[Sentence]:
    path, rows = source.path, source.rows()
    if absent := set(styles) - {FACTUAL, *(row.style for row in rows)}:
        raise InputError(f"{path}: has no {min(absent)} captions")
    matched = match_photos((row.photo for row in rows), photos)
    if others := [row.photo for row in rows if row.photo not in matched]:
        problem = f"name no one photo in {', '.join(folders)}, such as {others[0]!r}"
        if not matched:
            raise InputError(f"{path}: its rows {problem}")
        _log.warning("%s: %d rows are left out, as they %s", path, len(others), problem)
    kept = (row for row in rows if row.photo in matched and (row.style in styles or not styles))
    return [row.caption(matched[row.photo]) for row in kept]


def _factual_references(file: FileSource, photos: Collection[str]) -> dict[str, list[str]]:
    """Returns the factual captions of those of `photos` that have any."""
    entries = [entry for entry in file.rows() if entry.style == FACTUAL and entry.text]
    matched = match_photos((entry.photo for entry in entries), photos)
    if not matched:
        raise InputError(f"{file.path}: has no factual caption of any of these photos")
    references = defaultdict(list)
    for entry in entries:
        if entry.photo in matched:
            references[matched[entry.photo]].append(entry.text)
    return dict(references)


def _score(
    captions: Sequence[Sentence], photos: Collection[str], references: Mapping[str, Sequence[str]]
) -> dict[str, Any]:
    """Returns the content of `metrics.json`, which docs/evaluation.md describes."""
    by_style = defaultdict(list)
    for caption in captions:
        by_style[caption.style].append(caption)
    return {
        "format_version": FORMAT_VERSION,
        "photos": len(photos),
        "styles": {style: _row(own, references) for style, own in by_style.items()},
        "notes": list(_notes(by_style, photos, references)),
    }


def _row(captions: Sequence[Sentence], references: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    words = [plain_words(caption.text) for caption in captions]
    sizes = pattern_sizes(caption.text for caption in captions)
    wrong = [
        names_absent_object(caption.text, truth)
        for caption in captions
        if (truth := references.get(str(caption.photo_id)))
    ]
    return {
        "captions": len(captions),
        "chair": 100 * fmean(wrong) if wrong else None,
        "distinct": 100 * len(set(words)) / len(captions),
        "patterns": len(sizes),
        "commonest_pattern": 100 * sizes[0] / len(captions),
        "words": fmean(map(len, words)),
    }


def _notes(
    by_style: Mapping[str, Sequence[Sentence]],
    photos: Collection[str],
    references: Collection[str],
) -> Iterator[str]:
    for style, captions in by_style.items():
        if (count := len({caption.photo_id for caption in captions})) < len(photos):
            yield f"{style}: only {count} of the {len(photos)} photos have a caption."
    if not references:
        yield "CHAIR needs --references."
    elif (count := sum(photo in references for photo in photos)) < len(photos):
        yield f"CHAIR is over the {count} photos that have references."


def _format(metrics: Mapping[str, Any]) -> str:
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
