"""Usage: mscap evaluate --model_dir=M [--data_dir=D] [--split=test]
       mscap evaluate --captions=FILE [--data_dir=D] [--split=test]

Scores captions for content, style, fluency and repetition, and prints the tables.
"""

import itertools
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mscap_tf.backend import load_tensorflow
from mscap_tf.checks import check_range
from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.data.config import DataConfig
from mscap_tf.data.corpus import load_corpus
from mscap_tf.data.records import Sentence, Split
from mscap_tf.errors import InputError
from mscap_tf.evaluation.alignment import held_out_split
from mscap_tf.evaluation.caption_files import read_captions, write_captions
from mscap_tf.evaluation.tables import format_table
from mscap_tf.families import find_model
from mscap_tf.files import write_text
from mscap_tf.media.frames import encode_media
from mscap_tf.model import MAX_STRENGTH, Controls, Encoding, FeatureModel, Model, SearchOverrides
from mscap_tf.progress import progress_bar

_log = logging.getLogger(__name__)

_PHOTOS_PER_BATCH = 64


@dataclass(frozen=True)
class ReferenceConfig:
    """The data to score against. With a model, what is not given is as it was in training.

    Attributes:
        dataset: demo, flickr8k or coco. Without a model, flickr8k.
        data_dir: The folder of the public data sets.
        references: Your own file of photos and their human captions, as given to `train`.
        images: The folder of the photos that it names.
        style_text: NAME=FILE, a style's sentences, for the judges and perplexity.
        styles: The styles that the judges choose among, besides factual.
        features: An .npz with `ids` and `features`, used in place of the photos.
        download: Whether to download a public data set that is missing.
    """

    dataset: str = ""
    data_dir: str = ""
    references: str = ""
    images: str = ""
    style_text: tuple[str, ...] = ()
    styles: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    download: bool = True


@dataclass(frozen=True)
class EvaluateConfig:
    """What to score.

    Attributes:
        model_dir: A model folder or a built-in model, which captions the split's photos.
        captions: Or a file of captions made by any tool: rows of id, style and caption.
        style: The style of that file's captions, if it names none.
        split: val or test. The public data also has other_val, other_test, flickr8k_test and
            senticap_test, where their photos are present.
        baseline: Another captions file, to compare style accuracy with by a paired bootstrap.
        output_dir: Where metrics.json, captions.jsonl and report.html go. By default
            MODEL_DIR/eval/SPLIT, and for a built-in model or a captions file nowhere.
        quick: Leaves out METEOR, the report, and the rows for human and plain captions.
        style_strength: At which the model writes, from 0, which is factual, to 2.
    """

    model_dir: str = ""
    captions: str = ""
    style: str = "factual"
    split: str = "test"
    baseline: str = ""
    output_dir: str = ""
    quick: bool = False
    style_strength: float = 1.0
    reference: ReferenceConfig = field(default_factory=ReferenceConfig)
    search: SearchOverrides = field(default_factory=SearchOverrides)

    def __post_init__(self) -> None:
        if bool(self.model_dir) == bool(self.captions):
            raise InputError("give either --model_dir or --captions, to say what to score")
        check_range(self, 0, MAX_STRENGTH, "style_strength")


def main(arguments: Sequence[str]) -> int:
    return evaluate(CommandLine(__doc__, EvaluateConfig).parse_flags(arguments))


def evaluate(config: EvaluateConfig) -> int:
    """Prints the tables, and returns the exit status."""
    stored = find_model(config.model_dir) if config.model_dir else None
    data, features = _data_flags(config, stored.data if stored else {})
    corpus = load_corpus(data, need_photos=bool(stored) and not features)
    split = held_out_split(corpus, config.split)
    baseline = config.baseline and read_captions(Path(config.baseline), split.photos, config.style)
    folder = Path(config.output_dir).expanduser() if config.output_dir else None
    load_tensorflow()  # The tokenizer and one judge need it.
    from mscap_tf.evaluation.comparison import compare_style_accuracy
    from mscap_tf.evaluation.report import write_report
    from mscap_tf.evaluation.scoring import score_captions

    if stored:
        styles = tuple(style for style in stored.styles if style in corpus.styles)
        controls = Controls(styles, config.style_strength, search=config.search)
        captions = _caption_split(stored.load(not features), split, features, controls)
        if stored.folder == Path(config.model_dir).expanduser():
            folder = folder or stored.folder / "eval" / config.split
    else:
        captions = read_captions(Path(config.captions).expanduser(), split.photos, config.style)
    try:
        metrics = score_captions(captions, corpus, config.split, config.quick)
    except InputError as error:
        raise InputError(f"{config.captions or config.model_dir}: {error}") from error
    if baseline:
        metrics["comparison"] = compare_style_accuracy(captions, baseline, corpus)
    if folder:
        write_captions(folder / "captions.jsonl", captions)
        write_text(folder / "metrics.json", json.dumps(_rounded(metrics), indent=1) + "\n")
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
    with progress_bar("Captioning", len(split.photos), unit="photo") as bar:
        while batch := dict(itertools.islice(encoded, _PHOTOS_PER_BATCH)):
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


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return round(value, 4) if isinstance(value, float) else value
