"""`evaluate` on a held-out split: content, style and fluency, against human captions."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from mscap_tf.data.caption_files import read_entries
from mscap_tf.data.config import DataConfig
from mscap_tf.data.corpus import load_corpus
from mscap_tf.data.records import FACTUAL, Corpus, Entry, Sentence, Split
from mscap_tf.data.style_text import read_style_text
from mscap_tf.errors import InputError
from mscap_tf.evaluation.captions import (
    FileSource,
    ModelSource,
    held_out_split,
    match_photos,
    write_captions,
)
from mscap_tf.evaluation.report import format_table, write_metrics, write_report
from mscap_tf.media.folders import find_media
from mscap_tf.support.backend import load_tensorflow

WHOLE_FILE = "all"
"""The split of every photo that a file of captions names."""


def evaluate_split(
    source: ModelSource | FileSource,
    data: DataConfig,
    name: str,
    baseline: FileSource | None,
    quick: bool,
    output: Path | None,
) -> bool:
    """Prints the tables, and returns whether every photo could be read.

    Args:
        source: Gives the captions.
        data: Gives the references, and the text that the judges learn from.
        name: The split.
        baseline: Captions to compare style accuracy with.
        quick: Leaves out METEOR, the report, and the rows for human and plain captions.
        output: The folder for `captions.jsonl`, `metrics.json` and `report.html`, if wanted.
    """
    if isinstance(source, ModelSource):
        corpus = load_corpus(data, need_photos=not source.features)
    elif data.captions and name == WHOLE_FILE:
        corpus, captions = _results_corpus(source.rows(), source.path, data)
    else:
        corpus = load_corpus(data, need_photos=False)
        captions = source.captions(held_out_split(corpus, name).photos)
    split = held_out_split(corpus, name)
    rival = baseline.captions(split.photos) if baseline else []
    load_tensorflow()  # The tokenizer and one judge need it.
    from mscap_tf.evaluation.scoring import compare_style_accuracy, score_captions

    if isinstance(source, ModelSource):
        styles = [style for style in source.controls.style if style in corpus.styles]
        captions = source.captions(split.photos, styles)
    try:
        metrics = score_captions(captions, corpus, name, quick)
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from error
    if rival:
        metrics["comparison"] = compare_style_accuracy(captions, rival, corpus)
    if output:
        write_captions(output / "captions.jsonl", captions)
        write_metrics(output, metrics)
        if not quick:
            write_report(output / "report.html", metrics, captions, split)
    print(format_table(metrics))
    captioned = {caption.photo_id for caption in captions}
    return isinstance(source, FileSource) or captioned >= split.photos.keys()


def _results_corpus(
    results: Sequence[Entry], results_path: Path, data: DataConfig
) -> tuple[Corpus, list[Sentence]]:
    """Holds out the photos of `results`, and returns those rows under the references' names.

    The other photos' references are the training text, unless they are marked as held out.
    """
    path = Path(data.captions).expanduser()
    entries = [entry for entry in read_entries(path, data.encoding) if entry.text]
    ids = _photo_ids(entries)
    matched = match_photos((row.photo for row in results), ids)
    if unknown := [row.photo for row in results if row.photo not in matched]:
        raise InputError(f"{results_path}: {unknown[0]!r} does not name one photo of {path}")
    captions = [row.caption(ids[matched[row.photo]]) for row in results]
    scored = set(matched.values())

    added = [
        Sentence(s, name)
        for name, file in data.style_files()
        for s in read_style_text(file, data.encoding)
    ]
    available = [*(entry.style for entry in entries), *(c.style for c in (*added, *captions))]
    styles = tuple(dict.fromkeys([FACTUAL, *(data.styles or available)]))
    if absent := [style for style in styles[1:] if style not in available]:
        raise InputError(f"unknown style {absent[0]!r}: {path} has no caption in it")
    entries = [entry for entry in entries if entry.style in styles]
    others = [e.caption() for e in entries if e.photo not in scored and e.split in (None, "train")]
    files = _find_files(scored, data.images, path.parent)
    split = Split(
        {photo: files.get(name) for name, photo in ids.items() if name in scored},
        tuple(entry.caption(ids[entry.photo]) for entry in entries if entry.photo in scored),
    )
    train = Split({}, tuple(each for each in others if each.style == FACTUAL))
    styled = tuple(each for each in (*others, *added) if each.style in styles[1:])
    return Corpus(styles, train, styled, {WHOLE_FILE: split}), captions


def _photo_ids(entries: Iterable[Entry]) -> dict[str, str]:
    """A photo's id is its file name, or the name given for it if two photos share a file name."""
    names = {entry.photo: entry.file_name for entry in entries}
    uses = Counter(names.values())
    return {given: name if uses[name] == 1 else given for given, name in names.items()}


def _find_files(names: Collection[str], images: str, default: Path) -> Mapping[str, Path]:
    if not (folder := Path(images or default).expanduser()).is_dir():
        raise InputError(f"{folder}: there is no such folder of photos")
    files = (str(path) for path in find_media(folder) if isinstance(path, Path))
    return {name: Path(file) for name, file in match_photos(names, files).items()}
