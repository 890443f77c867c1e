"""The `evaluate` command's job: from a model or a captions file to scores."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from mscap_tf.data.config import DataConfig
from mscap_tf.data.corpus import load_corpus
from mscap_tf.data.records import Caption, Split
from mscap_tf.evaluation.alignment import held_out_split
from mscap_tf.evaluation.comparison import compare_style_accuracy
from mscap_tf.evaluation.report import write_report
from mscap_tf.evaluation.scoring import score_captions
from mscap_tf.inference.controls import Controls
from mscap_tf.inference.writer import Writer
from mscap_tf.storage.manifest import read_manifest
from mscap_tf.storage.model_folder import load_model
from mscap_tf.support.errors import InputError
from mscap_tf.support.files import write_text
from mscap_tf.workflows.caption_files import read_captions, write_captions
from mscap_tf.workflows.config import EvaluateConfig, PhotoConfig
from mscap_tf.workflows.photo_features import photo_features


class Evaluation(NamedTuple):
    metrics: dict[str, Any]
    folder: Path | None
    unusable_photos: int


def evaluate(config: EvaluateConfig) -> Evaluation:
    model_dir = Path(config.model_dir).expanduser()
    data, features = _data_flags(config, model_dir)
    corpus = load_corpus(data, need_photos=bool(config.model_dir) and not features)
    split = held_out_split(corpus, config.split)
    baseline = config.baseline and read_captions(Path(config.baseline), split.photos, config.style)
    folder = Path(config.output_dir).expanduser() if config.output_dir else None
    problems: list[str] = []
    if config.captions:
        captions = read_captions(Path(config.captions).expanduser(), split.photos, config.style)
    else:
        captions, problems = _write_captions(config, model_dir, split, features, corpus.styles)
        folder = folder or model_dir / "eval" / config.split
    try:
        metrics = score_captions(captions, corpus, config.split, config.quick)
    except InputError as error:
        raise InputError(f"{config.captions or model_dir}: {error}") from error
    if baseline:
        metrics["comparison"] = compare_style_accuracy(captions, baseline, corpus)
    if folder:
        write_captions(folder / "captions.jsonl", captions)
        write_text(folder / "metrics.json", json.dumps(_rounded(metrics), indent=1) + "\n")
        if not config.quick:
            write_report(folder / "report.html", metrics, captions, split)
    return Evaluation(metrics, folder, len(problems))


def _data_flags(config: EvaluateConfig, model_dir: Path) -> tuple[DataConfig, tuple[str, ...]]:
    """Returns the data, and the features files."""
    flags = dict(read_manifest(model_dir).data) if config.model_dir else {}
    given = {name: value for name, value in vars(config.reference).items() if value}
    if "references" in given or "dataset" in given:
        flags = {}  # Other data altogether.
    flags = {"dataset": "flickr8k", **flags, **given, "download": config.reference.download}
    flags["captions"] = flags.pop("references", flags.get("captions", ""))
    features = tuple(flags.pop("features", ()))
    return DataConfig(**flags), features


def _write_captions(
    config: EvaluateConfig,
    model_dir: Path,
    split: Split,
    features: tuple[str, ...],
    styles: tuple[str, ...],
) -> tuple[list[Caption], list[str]]:
    manifest, model = load_model(model_dir)
    table, problems = photo_features(split.photos, PhotoConfig(manifest.encoder, features))
    photos = [photo for photo in split.photos if photo in table]
    known = [style for style in manifest.styles if style in styles]
    controls = Controls(style_strength=config.style_strength, search=config.search)
    return Writer(manifest, model).caption_table(table, photos, known, controls), problems


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return round(value, 4) if isinstance(value, float) else value
