"""A word-level model's `model.json`: everything but its weights. Needs no TensorFlow."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mscap_tf.errors import InputError
from mscap_tf.papers.config import ARCHITECTURES, UNRECORDED, DecodingConfig, ModelConfig
from mscap_tf.papers.vocabulary import Vocabulary
from mscap_tf.support.checks import check_choice, check_range
from mscap_tf.support.model_folder import (
    checking_manifest,
    read_model_json,
    text_list,
    write_model_json,
)


@dataclass(frozen=True)
class Guidance:
    """How a `grounded` model is steered to a style's own words. It is stored under `decoding`.

    Attributes:
        style_guidance: How much to favour a style's own words, until its goal is met.
        style_goal: How much style a caption should have. One strong word gives 2 to 4.
        plain_ending_cost: What it costs to end a caption, for each unit of that goal not yet met.
        style_variety: How much photos differ in which of a style's words they favour.
    """

    style_guidance: float = 0.0
    style_goal: float = 0.0
    plain_ending_cost: float = 0.0
    style_variety: float = 0.0

    def __post_init__(self) -> None:
        check_range(self, 0, 10, *vars(self))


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
        earlier_vocabularies: For `grounded`, the number of tokens before each added style.
        guidance: Likewise for `grounded` alone.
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
    guidance: Guidance = Guidance()

    def __post_init__(self) -> None:
        check_choice(self, "architecture", ARCHITECTURES)
        sizes = [*self.earlier_vocabularies, self.vocabulary_size]
        if sizes != sorted(sizes) or sizes[0] < 1 or len(sizes) > self.style_count:
            raise ValueError("its added styles do not fit its styles and words")
        if self.feature_size < 1 or not isinstance(self.encoder, str):
            raise ValueError("it names no encoder")

    @property
    def vocabulary_size(self) -> int:
        return len(Vocabulary(self.words))

    @property
    def style_count(self) -> int:
        return len(self.styles)

    def check_feature_size(self, size: int) -> None:
        if size != self.feature_size:
            raise InputError(
                f"the model reads {self.feature_size} features a photo, but was given {size}"
            )


def read_manifest(folder: Path) -> Manifest:
    content = read_model_json(folder)
    with checking_manifest(folder):
        sizes, decoding = content["config"], content["decoding"]
        sizes.pop("map_words", None)  # Earlier releases stored these two, and nothing reads them.
        decoding.pop("photo_guidance", None)
        guidance = {name: decoding.pop(name) for name in vars(Guidance()) if name in decoding}
        content["guidance"] = Guidance(**guidance)
        content["config"] = _as_stored(ModelConfig, sizes)
        content["decoding"] = _as_stored(DecodingConfig, decoding)
        content["words"] = text_list(content["words"])
        content["earlier_vocabularies"] = tuple(map(int, content.get("earlier_vocabularies", ())))
        return Manifest(**content)


def _as_stored(kind: type, stored: dict[str, Any]) -> Any:
    names = UNRECORDED.keys() & {field.name for field in dataclasses.fields(kind)}
    return kind(**{name: UNRECORDED[name] for name in names} | stored)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    content = dataclasses.asdict(manifest)
    content["decoding"] |= {name: value for name, value in content.pop("guidance").items() if value}
    write_model_json(folder, content)
