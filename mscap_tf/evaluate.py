"""Usage: mscap evaluate [--model_dir=M | --captions=FILE] --photos=FOLDER [--references=FILE]
       mscap evaluate [--model_dir=M | --captions=FILE] --data_dir=D [--split=test]
       mscap evaluate --captions=FILE --references=FILE

Scores captions and prints the tables. With --photos, that is how well they fit their photos and
how much they repeat. Otherwise it is content, style and fluency, against human captions.
"""

import itertools
import json
import logging
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.data.config import DataConfig
from mscap_tf.data.corpus import load_corpus
from mscap_tf.data.records import FACTUAL, Sentence, Split
from mscap_tf.errors import InputError
from mscap_tf.evaluation.alignment import held_out_split
from mscap_tf.evaluation.caption_files import read_captions, read_results, write_captions
from mscap_tf.evaluation.embeddings import Embedder
from mscap_tf.evaluation.photo_names import match_photos
from mscap_tf.evaluation.photo_set import format_photo_set, score_photo_set
from mscap_tf.evaluation.references import (
    WHOLE_FILE,
    factual_references,
    reference_ids,
    results_corpus,
)
from mscap_tf.evaluation.retrieval import finds_own_photo
from mscap_tf.evaluation.tables import format_table
from mscap_tf.families import DEFAULT_MODEL, StoredModel, find_model
from mscap_tf.media.folders import find_media
from mscap_tf.media.frames import encode_media
from mscap_tf.model import (
    MAX_STRENGTH,
    Controls,
    Encoding,
    FeatureModel,
    Model,
    SearchOverrides,
    check_styles,
)
from mscap_tf.support.backend import load_tensorflow
from mscap_tf.support.checks import check_range
from mscap_tf.support.files import write_text
from mscap_tf.support.progress import progress_bar

_log = logging.getLogger(__name__)

_PHOTOS_PER_BATCH = 64


@dataclass(frozen=True)
class ReferenceConfig:
    """The data to score against. With a model, what is not given is as it was in training.

    Attributes:
        dataset: demo, flickr8k or coco. Without a model, flickr8k.
        data_dir: The folder of the public data sets.
        references: Your own file of photos and their human captions, as given to `train`.
            With --photos, its factual captions give CHAIR.
        images: The folder of the photos that it names.
        style_text: NAME=FILE, a style's sentences, for the judges and perplexity.
        styles: The styles that the judges choose among, besides factual. With --photos, those
            to score.
        features: An .npz with `ids` and `features`, used in place of the photos. With --photos,
            they are SigLIP's, and serve for R@1 only.
        download: Whether to download a public data set that is missing.
        encoding: That of the caption files and style texts that are not Unicode, as in cp1252.
    """

    dataset: str = ""
    data_dir: str = ""
    references: str = ""
    images: str = ""
    style_text: tuple[str, ...] = ()
    styles: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    download: bool = True
    encoding: str = ""


@dataclass(frozen=True)
class EvaluateConfig:
    """What to score.

    Attributes:
        model_dir: A model folder or a built-in model, which captions the photos. By default, the
            default model.
        captions: Or a file of captions made by any tool: rows of id, style and caption.
        style: The style of that file's captions, if it names none.
        split: val or test. The public data also has other_val, other_test, flickr8k_test and
            senticap_test, where their photos are present. By default test, but every row of a
            captions file that has its own --references.
        baseline: Another captions file, to compare style accuracy with by a paired bootstrap.
        output_dir: Where metrics.json, captions.jsonl and report.html go. By default
            MODEL_DIR/eval/SPLIT, and for a built-in model, a captions file or --photos nowhere.
        quick: Leaves out METEOR, the report, and the rows for human and plain captions. With
            --photos, leaves out R@1.
        style_strength: At which the model writes, from 0, which is factual, to 2.
        photos: A folder of photos or clips to score on, in place of a split. It may be repeated.
        siglip_dir: A folder with SigLIP's checkpoint, for R@1. By default, it is downloaded once.
    """

    model_dir: str = ""
    captions: str = ""
    style: str = "factual"
    split: str = ""
    baseline: str = ""
    output_dir: str = ""
    quick: bool = False
    style_strength: float = 1.0
    reference: ReferenceConfig = field(default_factory=ReferenceConfig)
    search: SearchOverrides = field(default_factory=SearchOverrides)
    photos: tuple[str, ...] = ()
    siglip_dir: str = ""

    def __post_init__(self) -> None:
        data = self.reference
        if self.model_dir and self.captions:
            raise InputError("give either --model_dir or --captions, not both")
        # With no flags at all, it must not start a download of gigabytes.
        has_data = self.photos or data.dataset or data.data_dir or data.references
        if not (self.model_dir or self.captions or has_data):
            raise InputError(
                "give either --model_dir or --captions, or else --photos or --data_dir for the "
                "default model"
            )
        if self.photos:
            values = vars(self) | vars(data)
            for name in ("split", "baseline", "dataset", "data_dir", "images", "style_text"):
                if values[name]:
                    raise InputError(f"--{name} has no use with --photos: leave one out")
        check_range(self, 0, MAX_STRENGTH, "style_strength")


def main(arguments: Sequence[str]) -> int:
    return evaluate(CommandLine(__doc__, EvaluateConfig).parse_flags(arguments))


def evaluate(config: EvaluateConfig) -> int:
    """Prints the tables, and returns the exit status."""
    stored = None if config.captions else find_model(config.model_dir)
    folder = Path(config.output_dir).expanduser() if config.output_dir else None
    return (_evaluate_photos if config.photos else _evaluate_split)(config, stored, folder)


def _evaluate_photos(
    config: EvaluateConfig, stored: StoredModel | None, folder: Path | None
) -> int:
    data = config.reference
    wanted = tuple(dict.fromkeys([FACTUAL, *data.styles])) if data.styles else ()
    if stored:
        check_styles(data.styles, stored.styles)
    photos, failures = _find_photos(config.photos)
    captions = [] if stored else _read_photo_captions(config, photos, wanted)
    path = Path(data.references).expanduser()
    references = factual_references(path, photos, data.encoding) if data.references else {}
    embedder = None if config.quick else Embedder(config.siglip_dir, photos, data.features)

    if stored:
        controls = Controls(wanted or stored.styles, config.style_strength, search=config.search)
        split = Split({photo: Path(photo) for photo in photos}, ())
        captions = _caption_split(stored.load(), split, (), controls)
    if (
        folder
        and (folder / "captions.jsonl").resolve() != Path(config.captions).expanduser().resolve()
    ):
        write_captions(folder / "captions.jsonl", captions, "path")
    captioned = {caption.photo_id for caption in captions}
    usable = [photo for photo in photos if photo in captioned or not stored]
    found = {}
    if embedder:
        vectors = embedder.photos(usable)
        usable, captions = list(vectors), [c for c in captions if c.photo_id in vectors]
        if captions:
            texts = embedder.texts(caption.text for caption in captions)
            found = dict(zip(captions, finds_own_photo(captions, vectors, texts), strict=True))
    if not captions:
        raise InputError(f"{', '.join(config.photos)}: no photo can be read and has a caption")

    metrics = score_photo_set(captions, usable, found, references)
    print(format_photo_set(metrics))
    if folder:
        _write_metrics(folder, metrics)
        _log.info("The captions and scores are in %s", folder)
    return runner.SOME_INPUTS_FAILED if failures or len(usable) < len(photos) else 0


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


def _read_photo_captions(
    config: EvaluateConfig, photos: Sequence[str], styles: Sequence[str]
) -> list[Sentence]:
    path, encoding = Path(config.captions).expanduser(), config.reference.encoding
    ids = reference_ids(config.reference.references, encoding)
    rows = read_results(path, config.style, ids, encoding)
    if absent := set(styles) - {FACTUAL, *(row.style for row in rows)}:
        raise InputError(f"{path}: has no {min(absent)} captions")
    matched = match_photos((row.photo for row in rows), photos)
    if others := [row.photo for row in rows if row.photo not in matched]:
        problem = f"name no one photo in {', '.join(config.photos)}, such as {others[0]!r}"
        if not matched:
            raise InputError(f"{path}: its rows {problem}")
        _log.warning("%s: %d rows are left out, as they %s", path, len(others), problem)
    kept = (row for row in rows if row.photo in matched and (row.style in styles or not styles))
    return [row.caption(matched[row.photo]) for row in kept]


def _evaluate_split(config: EvaluateConfig, stored: StoredModel | None, folder: Path | None) -> int:
    data, features = _data_flags(config, stored.data if stored else {})
    path = Path(config.captions).expanduser()
    ids = reference_ids(config.reference.references, data.encoding)
    name = config.split or (WHOLE_FILE if config.captions and data.captions else "test")
    if config.captions and data.captions and name == WHOLE_FILE:
        rows = read_results(path, config.style, ids, data.encoding)
        corpus, captions = results_corpus(rows, path, data)
    else:
        corpus = load_corpus(data, need_photos=bool(stored) and not features)
        photos = held_out_split(corpus, name).photos
        captions = [] if stored else read_captions(path, photos, config.style, ids, data.encoding)
    split = corpus.held_out[name]
    baseline = config.baseline and read_captions(
        Path(config.baseline).expanduser(), split.photos, config.style, ids, data.encoding
    )
    load_tensorflow()  # The tokenizer and one judge need it.
    from mscap_tf.evaluation.comparison import compare_style_accuracy
    from mscap_tf.evaluation.report import write_report
    from mscap_tf.evaluation.scoring import score_captions

    if stored:
        styles = tuple(style for style in stored.styles if style in corpus.styles)
        controls = Controls(styles, config.style_strength, search=config.search)
        captions = _caption_split(stored.load(not features), split, features, controls)
        if stored.folder == Path(config.model_dir).expanduser():
            folder = folder or stored.folder / "eval" / name
    try:
        metrics = score_captions(captions, corpus, name, config.quick)
    except InputError as error:
        raise InputError(
            f"{config.captions or config.model_dir or DEFAULT_MODEL}: {error}"
        ) from error
    if baseline:
        metrics["comparison"] = compare_style_accuracy(captions, baseline, corpus)
    if folder:
        write_captions(folder / "captions.jsonl", captions)
        _write_metrics(folder, metrics)
        if not config.quick:
            write_report(folder / "report.html", metrics, captions, split)
    print(format_table(metrics))
    if folder:
        _log.info("The captions and scores are in %s", folder)
    left_out = split.photos.keys() - {caption.photo_id for caption in captions}
    return runner.SOME_INPUTS_FAILED if stored and left_out else 0


def _data_flags(
    config: EvaluateConfig, trained_with: Mapping[str, Any]
) -> tuple[DataConfig, tuple[str, ...]]:
    """Returns the data, and the features files."""
    flags = dict(trained_with)
    given = {name: value for name, value in vars(config.reference).items() if value}
    if "references" in given or "dataset" in given:
        flags = {}  # Other data altogether.
    flags = {"dataset": "flickr8k", **flags, **given, "download": config.reference.download}
    flags["captions"] = flags.pop("references", flags.get("captions", ""))
    features = tuple(flags.pop("features", ()))
    return DataConfig(**flags), features


def _caption_split(
    model: Model, split: Split, features: Sequence[str], controls: Controls
) -> list[Sentence]:
    """Returns a caption of each usable photo in each style, style by style."""
    encoded, captions = _encodings(model, split, features), []
    # A model that reads pixels takes seconds a photo, so its bar moves with each.
    size = _PHOTOS_PER_BATCH if isinstance(model, FeatureModel) else 1
    with progress_bar("Captioning", len(split.photos), unit="photo") as bar:
        while batch := dict(itertools.islice(encoded, size)):
            for photo, own in zip(batch, model.generate([*batch.values()], controls), strict=True):
                captions += [Sentence(each.text, each.style, photo) for each in own]
            bar.update(len(batch))
    return sorted(captions, key=lambda caption: controls.style.index(caption.style))


def _encodings(model: Model, split: Split, files: Sequence[str]) -> Iterator[tuple[str, Encoding]]:
    if isinstance(model, FeatureModel):
        yield from model.features(split.photos, files).items()
        return
    if files:
        raise InputError("this model reads photos, not features: leave out --features")
    paths = (path or photo for photo, path in split.photos.items())
    for photo, encoding in zip(split.photos, encode_media(model, paths), strict=True):
        if isinstance(encoding, InputError):
            _log.warning("%s", encoding)
        else:
            yield photo, encoding


def _write_metrics(folder: Path, metrics: Mapping[str, Any]) -> None:
    write_text(folder / "metrics.json", json.dumps(_rounded(metrics), indent=1) + "\n")


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return round(value, 4) if isinstance(value, float) else value


if __name__ == "__main__":
    sys.exit(runner.run(main))
