"""A model folder's `model.json`: everything about a model but its weights. Needs no TensorFlow."""

import dataclasses
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mscap_tf.data.json_files import read_record
from mscap_tf.data.style_names import check_style_name
from mscap_tf.data.vocabulary import Vocabulary
from mscap_tf.decoding.config import DecodingConfig
from mscap_tf.models.config import Blueprint, ModelConfig
from mscap_tf.support.errors import InputError
from mscap_tf.support.files import write_text

FORMAT_VERSION = 1
MANIFEST_FILE = "model.json"
SHIPPED_MODEL = Path(__file__).parents[1] / "shipped"


@dataclass(frozen=True)
class Manifest:
    """What a model is, apart from its weights.

    Attributes:
        architecture: The kind of model.
        config: Its sizes.
        decoding: How it chooses words unless told otherwise.
        encoder: The name of the image encoder whose features it reads.
        feature_size: Their width.
        styles: Its styles, in the order of their numbers.
        words: Its vocabulary, without the special tokens.
        data: The data flags that it was trained with, by which `evaluate` finds the same splits.
        earlier_vocabularies: The number of tokens before each style that `add_style` added.
    """

    architecture: str
    config: ModelConfig
    decoding: DecodingConfig
    encoder: str
    feature_size: int
    styles: tuple[str, ...]
    words: tuple[str, ...]
    data: dict[str, Any] = dataclasses.field(default_factory=dict)
    earlier_vocabularies: tuple[int, ...] = ()

    @property
    def blueprint(self) -> Blueprint:
        sizes = len(Vocabulary(self.words)), len(self.styles), self.feature_size
        return Blueprint(self.architecture, self.config, *sizes, self.earlier_vocabularies)

    def style_number(self, style: str) -> int:
        if style not in self.styles:
            raise InputError(f"unknown style {style!r}: this model has {', '.join(self.styles)}")
        return self.styles.index(style)

    def check_feature_size(self, size: int) -> None:
        if size != self.feature_size:
            raise InputError(
                f"the model reads {self.feature_size} features a photo, but was given {size}"
            )


def find_model(model_dir: str | os.PathLike[str] | None) -> Path:
    """Returns the folder that was named, or if none was, the model that ships in the package."""
    return Path(model_dir).expanduser() if model_dir else SHIPPED_MODEL


def write_manifest(folder: Path, manifest: Manifest) -> None:
    content = {"format_version": FORMAT_VERSION, **dataclasses.asdict(manifest)}
    write_text(folder / MANIFEST_FILE, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_FILE
    if not path.is_file():
        cause = f"it has no {MANIFEST_FILE}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder}: is not a model: {cause}")
    content = read_record(path, FORMAT_VERSION)
    try:
        content["config"] = ModelConfig(**content["config"])
        content["decoding"] = DecodingConfig(**content["decoding"])
        content["styles"], content["words"] = _names(content["styles"]), _names(content["words"])
        content["earlier_vocabularies"] = tuple(map(int, content.get("earlier_vocabularies", ())))
        manifest = Manifest(**content)
        for style in manifest.styles:
            check_style_name(style)
        if manifest.blueprint.feature_size < 1 or not isinstance(manifest.encoder, str):
            raise ValueError("it names no encoder")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is not a model's manifest ({error!r})") from error
    return manifest


def _names(items: Any) -> tuple[str, ...]:
    if not (isinstance(items, list) and items and all(isinstance(item, str) for item in items)):
        raise ValueError("its styles and words must be lists of text")
    return tuple(items)
