"""Training a word-level model, from a corpus to a model folder, and its validation."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from mscap_tf.data.records import FACTUAL_NUMBER, Corpus, Sentence
from mscap_tf.errors import InputError
from mscap_tf.evaluation.validation import SPLIT, ValidationScorer, selection_score
from mscap_tf.media.frames import thumbnail
from mscap_tf.papers.baselines import fine_tuned_phases, multitask_phases, nic_phases
from mscap_tf.papers.batches import NO_PHOTO, Examples
from mscap_tf.papers.config import METHODS, TrainConfig
from mscap_tf.papers.feature_cache import photo_features
from mscap_tf.papers.feature_files import FeatureTable
from mscap_tf.papers.manifest import Manifest, read_manifest
from mscap_tf.papers.model import LSTMModel, build_network, load_weights
from mscap_tf.papers.mscap.generator import Generator
from mscap_tf.papers.mscap.phases import mscap_phases
from mscap_tf.papers.network import CaptionNetwork
from mscap_tf.papers.stylenet import stylenet_phases
from mscap_tf.papers.training_text import TrainingSentences
from mscap_tf.papers.vocabulary import PAD
from mscap_tf.training import run_folder
from mscap_tf.training.board import Board
from mscap_tf.training.checkpoints import named_variables
from mscap_tf.training.loop import Cluster, Phase, Trainer, join_cluster, prefixed

_log = logging.getLogger(__name__)

_PHOTOS_FOR_STATISTICS = 4096
_FEW_CAPTIONS = 1000
_PHASES: Mapping[str, Callable[..., list[Phase]]] = {
    "mscap": mscap_phases,
    "stylenet": stylenet_phases,
    "nic": nic_phases,
    "nic_ft": fine_tuned_phases,
    "finetuned": fine_tuned_phases,
    "multitask": multitask_phases,
}

SAMPLES = 4
_GATE_PHOTOS = 32
_LOGGED = {"content": 0, "style": 0, "ending": 0, "tic": 0, "gate": 2}  # with their decimals


def summarize(config: TrainConfig, corpus: Corpus) -> str:
    """Returns the summary of the data, without encoding a photo or writing to the model folder."""
    sentences = TrainingSentences(corpus, config)
    photos = _photos(corpus)
    if config.photos.features:
        return sentences.summary(
            photo_features(photos, config.photos.encoder, config.photos.features)[0]
        )
    return sentences.summary({photo for photo, path in photos.items() if path})


def train(config: TrainConfig, corpus: Corpus) -> int:
    """Trains to the end, or resumes. Returns the number of photos that could not be used."""
    folder = Path(config.run.model_dir).expanduser()
    run_folder.check_same_run(folder, _settings(config))
    cluster = join_cluster(config.run.distribute)
    _check_batches(config, cluster)
    with run_folder.exclusive_use(folder) if cluster.is_chief else contextlib.nullcontext():
        sentences = TrainingSentences(corpus, config)
        features, problems = photo_features(
            _photos(corpus), config.photos.encoder, config.photos.features
        )
        _log.info("%s", sentences.summary(features))
        examples = sentences.examples(features)
        _warn_if_small(examples, config)
        identity = _settings(config) | {
            "training sentences (digest)": sentences.digest(features),
            "photo features (digest)": features.digest,
        }
        run_folder.check_same_run(folder, identity)
        if cluster.is_chief:
            run_folder.record_run(folder, identity)

        manifest = Manifest(
            architecture=METHODS[config.method.method],
            config=config.model,
            decoding=config.decoding,
            encoder=config.photos.encoder,
            feature_size=features.feature_size,
            styles=sentences.styles,
            words=sentences.vocabulary.words,
            data=_data_flags(config),
        )
        keras.utils.set_random_seed(config.method.seed)
        keras.config.set_dtype_policy(config.run.precision)
        try:
            with cluster.strategy.scope():
                network = _first_network(manifest, examples, config.selection.init_from)
                phases = build_phases(network, manifest, examples, config)
        finally:
            keras.config.set_dtype_policy("float32")
        model, method = LSTMModel(manifest, network), config.method
        weights = named_variables(network)
        trainer = Trainer(
            weights, model.save, phases, config.run, cluster, method.seed, method.dropout
        )
        validation = Validation(corpus, model, features, config.selection.validation_photos)
        trainer.train(validation, config.selection.validations)
    return len(problems)


def build_phases(
    network: CaptionNetwork,
    manifest: Manifest,
    examples: Examples,
    config: TrainConfig,
) -> list[Phase]:
    """Makes the method's optimizers and any networks beyond the one that captions."""
    phases = _PHASES[config.method.method](network, manifest, examples, config)
    return [phase for phase in phases if phase.steps]


def _photos(corpus: Corpus) -> dict[str, Path | None]:
    return {**corpus.train.photos, **corpus.held_out["val"].photos}


def _check_batches(config: TrainConfig, cluster: Cluster) -> None:
    replicas = cluster.strategy.num_replicas_in_sync
    for name in ("batch_size", "text_batch_size"):
        if (size := getattr(config.method, name)) % replicas:
            raise InputError(f"{name} is {size}, which {replicas} replicas cannot share evenly")


def _warn_if_small(examples: Examples, config: TrainConfig) -> None:
    count = len(examples.of_style(FACTUAL_NUMBER))
    if count < _FEW_CAPTIONS and not config.selection.init_from:
        _log.warning(
            "%d factual captions are too few to learn English from, so expect broken sentences. "
            "To keep more words and train longer, lower --min_word_count and raise --epochs. "
            "For a voice of your own, `mscap add_style` needs only 20 sentences.",
            count,
        )


def _first_network(manifest: Manifest, examples: Examples, init_from: str) -> CaptionNetwork:
    model = build_network(manifest)
    assert isinstance(model, CaptionNetwork)
    if not init_from:
        rows = np.unique(examples.photos[examples.photos != NO_PHOTO])
        words = examples.words[examples.of_style(FACTUAL_NUMBER)]
        model.adapt(
            examples.features.take(rows[:: 1 + len(rows) // _PHOTOS_FOR_STATISTICS]),
            np.bincount(words[words != PAD], minlength=manifest.vocabulary_size),
        )
        return model
    folder = Path(init_from).expanduser()
    source = read_manifest(folder)
    if source.encoder != manifest.encoder:
        raise InputError(f"{folder}: cannot start this run: its encoder is {source.encoder}")
    if source.architecture != "nic" and source.styles != manifest.styles:
        raise InputError(
            f"{folder}: cannot start this run: it has weights for the styles "
            f"{', '.join(source.styles)}, and this run has {', '.join(manifest.styles)}. "
            "Give the same --styles, or leave out --init_from"
        )
    # One NIC starts every member of a model that has one for each style.
    for part in getattr(model, "members", [model]) if source.architecture == "nic" else [model]:
        load_weights(folder, part)
    return model


def _settings(config: TrainConfig) -> dict[str, Any]:
    """The flags that decide the weights. Paths may change, as digests stand for what they hold."""
    parts = (config.model, config.method, config.joint, config.decoding, config.selection)
    settings = {name: value for part in parts for name, value in vars(part).items()}
    return settings | {"encoder": config.photos.encoder, "init_from": bool(settings["init_from"])}


def _data_flags(config: TrainConfig) -> dict[str, Any]:
    """The data flags, with paths that hold wherever `evaluate` is run from."""

    def absolute(path: str | Path) -> str:
        return str(Path(path).expanduser().absolute()) if path else ""

    data = config.data
    return dataclasses.asdict(data) | {
        **{name: absolute(getattr(data, name)) for name in ("data_dir", "captions", "images")},
        "style_text": [f"{style}={absolute(file)}" for style, file in data.style_files()],
        "features": [absolute(file) for file in config.photos.features],
    }


class Validation:
    """Call it with a phase, a step and the board, for that phase's `selection_score`."""

    def __init__(
        self, corpus: Corpus, model: LSTMModel, features: FeatureTable, count: int
    ) -> None:
        paths = corpus.held_out[SPLIT].photos
        self._photos = [photo for photo in paths if photo in features][:count]
        if not self._photos:
            raise InputError("none of the validation photos can be used")
        self._features = features.of(self._photos)
        self._thumbnails = [thumbnail(paths[photo]) for photo in self._photos[:SAMPLES]]
        self._model = model
        self._scorer = ValidationScorer(corpus)

    def __call__(self, phase: Phase, step: int, board: Board) -> float:
        model, features = self._model, self._features
        texts, gates = {}, {}
        for number in phase.styles:
            style, numbers = model.styles[number], np.full(len(features), number)
            words = model.search(features, numbers)[:, 0]
            texts[style] = model.texts(words)
            if isinstance(model.network, Generator):
                few = [rows[:_GATE_PHOTOS] for rows in (features, numbers, words)]
                gates[f"gate/{style}"] = float(model.network.gates(*few).mean())
        scores = self._scorer.score(
            [
                Sentence(text, style, photo)
                for style, own in texts.items()
                for photo, text in zip(self._photos, own, strict=True)
            ]
        )
        result = selection_score(scores, list(texts), phase.wants_style)
        board.scalars(step, prefixed("validation", {**scores, "selection_score": result}) | gates)
        for index, photo in enumerate(self._thumbnails):
            board.sample(step, index, photo, {style: own[index] for style, own in texts.items()})
        _log.info(
            "Step %d: selection score %.1f\n%s", step, result, _describe(scores | gates, texts)
        )
        return result


def _describe(scores: Mapping[str, float], texts: Mapping[str, Sequence[str]]) -> str:
    lines = []
    for style, own in texts.items():
        figures = ", ".join(
            f"{name} {scores[f'{name}/{style}']:.{decimals}f}"
            for name, decimals in _LOGGED.items()
            if f"{name}/{style}" in scores
        )
        lines.append(f"  {style} ({figures}): {own[0]}")
    return "\n".join(lines)
