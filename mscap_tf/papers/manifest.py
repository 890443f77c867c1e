"""A word-level model's `model.json`: everything but its weights. Needs no TensorFlow."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mscap_tf.errors import InputError
from mscap_tf.papers.config import ARCHITECTURES, DecodingConfig, ModelConfig
from mscap_tf.papers.vocabulary import Vocabulary
from mscap_tf.support.checks import check_choice
from mscap_tf.support.model_folder import checking_manifest, read_model_json, text_list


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
        content["config"] = ModelConfig(**content["config"])
        content["decoding"] = DecodingConfig(**content["decoding"])
        content["words"] = text_list(content["words"])
        content["earlier_vocabularies"] = tuple(map(int, content.get("earlier_vocabularies", ())))
        return Manifest(**content)
