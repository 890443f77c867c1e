"""Usage: mscap evaluate [--model_dir=M | --captions=FILE] --photos=FOLDER [--references=FILE]
       mscap evaluate [--model_dir=M | --captions=FILE] --data_dir=D [--split=test]
       mscap evaluate --captions=FILE --references=FILE

Scores captions and prints the tables. With --photos, that is how much they repeat, and whether
they name absent objects. Otherwise it is content, style and fluency, against human captions.
"""

import functools
import logging
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.data.config import DataConfig
from mscap_tf.errors import InputError
from mscap_tf.evaluation.captions import FileSource, ModelSource, reference_ids
from mscap_tf.evaluation.photo_set import evaluate_photos
from mscap_tf.evaluation.split import WHOLE_FILE, evaluate_split
from mscap_tf.families import DEFAULT_MODEL, StoredModel, find_model
from mscap_tf.model import (
    MAX_STRENGTH,
    Controls,
    SearchOverrides,
)
from mscap_tf.support.checks import check_range

_log = logging.getLogger("mscap_tf.evaluate")

_SPLIT_FLAGS = ("split", "baseline", "dataset", "data_dir", "images", "style_text", "features")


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
        features: An .npz with `ids` and `features`, used in place of the photos.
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
        quick: Leaves out METEOR, the report, and the rows for human and plain captions.
        style_strength: At which the model writes, from 0, which is factual, to 2.
        photos: A folder of photos or clips to score on, in place of a split. It may be repeated.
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
            for name in _SPLIT_FLAGS:
                if values[name]:
                    raise InputError(f"--{name} has no use with --photos: leave one out")
        check_range(self, 0, MAX_STRENGTH, "style_strength")


def main(arguments: Sequence[str]) -> int:
    config = CommandLine(__doc__, EvaluateConfig).parse_flags(arguments)
    given = config.reference
    stored = None if config.captions else find_model(config.model_dir)
    output = Path(config.output_dir).expanduser() if config.output_dir else None
    if config.photos:
        source = _source(config, stored, (), given.encoding)
        truth = FileSource(Path(given.references).expanduser(), encoding=given.encoding)
        references = truth if given.references else None
        complete = evaluate_photos(source, config.photos, given.styles, references, output)
    else:
        data, features = _data_flags(config, stored.data if stored else {})
        source = _source(config, stored, features, data.encoding)
        split = config.split or (WHOLE_FILE if config.captions and data.captions else "test")
        baseline = _file(config, config.baseline, data.encoding) if config.baseline else None
        if stored and stored.folder == Path(config.model_dir).expanduser():  # It is not built in.
            output = output or stored.folder / "eval" / split
        complete = evaluate_split(source, data, split, baseline, config.quick, output)
    if output:
        _log.info("The captions and scores are in %s", output)
    return 0 if complete else runner.SOME_INPUTS_FAILED


def _source(
    config: EvaluateConfig, stored: StoredModel | None, features: tuple[str, ...], encoding: str
) -> ModelSource | FileSource:
    if not stored:
        return _file(config, config.captions, encoding)
    load = functools.partial(stored.load, need_photos=not features)
    controls = Controls(stored.styles, config.style_strength, search=config.search)
    return ModelSource(config.model_dir or DEFAULT_MODEL, load, controls, features)


def _file(config: EvaluateConfig, file: str, encoding: str) -> FileSource:
    ids = reference_ids(config.reference.references, encoding)
    return FileSource(Path(file).expanduser(), config.style, ids, encoding)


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


if __name__ == "__main__":
    sys.exit(runner.run(main))
