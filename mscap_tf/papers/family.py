"""The word-level models as a `Family`. Each job reads what it can before TensorFlow loads."""

from pathlib import Path

from mscap_tf.data.corpus import load_corpus
from mscap_tf.data.records import Corpus
from mscap_tf.errors import InputError
from mscap_tf.model import AddedStyle, Model
from mscap_tf.papers.config import TrainConfig
from mscap_tf.papers.manifest import read_manifest
from mscap_tf.support.backend import load_tensorflow


def load(folder: Path, need_photos: bool = True, runtime: str = "") -> Model:
    if runtime == "litert":
        raise InputError(f"{folder}: a word-level model runs only in Keras: leave out --runtime")
    manifest = read_manifest(folder)
    load_tensorflow()
    from mscap_tf.papers.encoders import load_encoder
    from mscap_tf.papers.model import load_model

    model = load_model(folder)
    if need_photos:
        model.encoder = load_encoder(manifest.encoder)
    return model


def add_style(folder: Path, name: str, corpus: Path, seed: int, encoding: str) -> AddedStyle:
    raise InputError(
        f"{folder}: a word-level model learns its styles in training: train one with --style_text, "
        "or leave out --model_dir to add the style to the default model"
    )


def summarize(config: TrainConfig) -> str:
    corpus = _start(config)
    from mscap_tf.papers.train import summarize

    return summarize(config, corpus)


def train(config: TrainConfig) -> int:
    corpus = _start(config)
    from mscap_tf.papers.train import train

    return train(config, corpus)


def _start(config: TrainConfig) -> Corpus:
    if config.data.data_dir and config.data.dataset == "demo" and not config.data.captions:
        raise InputError(
            "data_dir is set, but the demo reads none: add --flagfile=mscap or another"
        )
    if config.selection.init_from:
        read_manifest(Path(config.selection.init_from).expanduser())
    corpus = load_corpus(config.data, need_photos=not config.photos.features)
    load_tensorflow()
    return corpus
