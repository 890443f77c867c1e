"""Image encoders by name. TensorFlow is loaded only when a network is built."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from mscap_tf.support.errors import InputError
from mscap_tf.vision.checkpoints import (
    CHECKPOINT_FILES,
    HUB_PREFIX,
    TOKENIZER_FILE,
    checkpoint_folder,
    is_siglip,
    reading_checkpoint,
)

if TYPE_CHECKING:
    import tensorflow as tf

    from mscap_tf.vision.networks import Network

PIXELS = "pixels"
"""The encoder with no weights: the photo itself at 16x16, for the demo and for tests."""

PRETRAINED = {
    "resnet18": "hf://timm/resnet18.a1_in1k",
    "resnet50": "hf://timm/resnet50.a1_in1k",
    "resnet101": "hf://timm/resnet101.a1_in1k",
    "resnet152": "hf://timm/resnet152.a1_in1k",
    "siglip": "hf://google/siglip-base-patch16-224",
}

PREPROCESSING_VERSION = 1
"""Raise this with any change to decoding, resizing, scaling or pooling: it retires old caches."""

_HUB_ADDRESS = re.compile(rf"{HUB_PREFIX}\w[\w.-]*/\w[\w.-]*", re.ASCII)


class Encoder:
    """Turns square pictures into one feature vector each. Safe to share between threads.

    Attributes:
        image_size: The side S of the pictures that it takes.
        feature_size: The width F of its features.
    """

    def __init__(self, network: Network) -> None:
        self.image_size = network.image_size
        self._network = network  # The graph holds its weights only weakly.
        self._encode: Callable[[tf.Tensor], tf.Tensor] = network.trace()
        self.feature_size: int = self._encode.structured_outputs.shape[-1]

    def __call__(self, pixels: tf.Tensor) -> tf.Tensor:
        """Maps float32 [B, S, S, 3] in 0..255 to float32 [B, F], with core ops only."""
        import tensorflow as tf

        return self._encode(tf.convert_to_tensor(pixels, tf.float32))


def check_encoder_name(name: str) -> None:
    """Raises `InputError` unless `name` is a known name, a hub address or a checkpoint folder."""
    if name == PIXELS or name in PRETRAINED or _HUB_ADDRESS.fullmatch(name):
        return
    folder = Path(name).expanduser()
    if not name or not folder.is_dir():
        raise InputError(
            f"unknown encoder {name!r}: choose {', '.join([*PRETRAINED, PIXELS])}, "
            f"an address such as {PRETRAINED['resnet50']}, or a folder"
        )
    for file_name in CHECKPOINT_FILES:
        if not (folder / file_name).is_file():
            raise InputError(f"{folder}: not an encoder: it has no {file_name}")


def encoder_fingerprint(name: str) -> str:
    """Returns a digest that changes with the weights or the preprocessing."""
    digest = hashlib.sha256(f"preprocessing {PREPROCESSING_VERSION}".encode())
    if folder := _locate(name):
        for file_name in CHECKPOINT_FILES:
            with (folder / file_name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def load_encoder(name: str) -> Encoder:
    """Builds an encoder, after downloading its weights if this is their first use."""
    folder = _locate(name)
    from mscap_tf.vision import networks

    if folder is None:
        return Encoder(networks.pixels_network())
    with reading_checkpoint(folder):
        return Encoder(networks.load_network(folder))


def text_tower_folder(name: str) -> Path | None:
    """Returns the checkpoint of an encoder that also embeds text, or None for any other."""
    folder = _locate(name)
    if not (folder and is_siglip(folder)):
        return None
    folder = checkpoint_folder(PRETRAINED.get(name, name), (*CHECKPOINT_FILES, TOKENIZER_FILE))
    if not (folder / TOKENIZER_FILE).is_file():
        raise InputError(f"{folder}: cannot embed text: it has no {TOKENIZER_FILE}")
    return folder


def _locate(name: str) -> Path | None:
    check_encoder_name(name)
    return None if name == PIXELS else checkpoint_folder(PRETRAINED.get(name, name))
