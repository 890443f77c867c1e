"""Pretrained image encoders. Training and captioning both go through this one resize."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from mscap_tf.errors import InputError
from mscap_tf.papers.config import (
    CHECKPOINT_FILES,
    CONFIG_FILE,
    HUB_PREFIX,
    PIXELS,
    PRETRAINED,
    check_encoder_name,
)
from mscap_tf.siglip import checkpoint as siglip
from mscap_tf.siglip.towers import ImageTower
from mscap_tf.support import hub

_PIXELS_SIDE = 16

REVISIONS = {
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
    siglip.REPOSITORY: siglip.REVISION,
}


class Encoder:
    """Turns square pictures into one feature vector each. Safe to share between threads.

    Args:
        image_size: The side S of the pictures that it takes.
        network: Maps float32 [B, S, S, 3] in 0..255 to float32 [B, F], with core ops only.
    """

    def __init__(self, image_size: int, network: Callable[[tf.Tensor], tf.Tensor]) -> None:
        self.image_size = image_size
        self._network = network  # The graph holds its weights only weakly.
        spec = tf.TensorSpec([None, image_size, image_size, 3], tf.float32)
        self._graph = tf.function(network, autograph=False).get_concrete_function(spec)
        self.feature_size: int = self._graph.structured_outputs.shape[-1]

    def __call__(self, pixels: tf.Tensor) -> tf.Tensor:
        return self._graph(tf.convert_to_tensor(pixels, tf.float32))

    def prepare(self, frames: Iterable[np.ndarray]) -> np.ndarray:
        with tf.device("CPU"):
            return np.stack([resize_photo(frame, self.image_size) for frame in frames])

    def encode(self, prepared: Sequence[np.ndarray]) -> list[np.ndarray]:
        """A clip's features are the mean of its frames'."""
        features = np.asarray(self(np.concatenate(prepared)))
        ends = np.cumsum([len(frames) for frames in prepared])
        return [own.mean(axis=0) for own in np.split(features, ends[:-1])]


def resize_photo(photo: tf.Tensor, size: int) -> tf.Tensor:
    """Squashes [H, W, 3] in 0..255 to float32 [size, size, 3], with core ops only.

    Nothing is cropped, as a caption is about the whole picture. A photo of the right size comes
    back unchanged.
    """
    resized = tf.image.resize(photo, (size, size), method="bicubic", antialias=True)
    return tf.clip_by_value(resized, 0.0, 255.0)  # Bicubic overshoots at sharp edges.


def load_encoder(name: str) -> Encoder:
    """Builds an encoder, after downloading its weights if this is their first use."""
    if (folder := locate(name)) is None:
        size = _PIXELS_SIDE**2 * 3
        return Encoder(_PIXELS_SIDE, lambda pixels: tf.reshape(pixels / 127.5 - 1, [-1, size]))
    try:
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        if config.get("model_type") != "siglip":
            return _resnet(folder, config)
        tower = ImageTower(folder)
        return Encoder(tower.image_size, tower)  # Only tracing it finds a missing tensor.
    except Exception as error:  # keras-hub and safetensors each have their own.
        raise InputError(
            f"{folder}: is damaged, or is not a ResNet in timm's layout or a SigLIP"
        ) from error


def _resnet(folder: Path, config: dict[str, Any]) -> Encoder:
    """A timm classifier without its head: the mean of its last feature map."""
    import keras_hub

    # keras-hub takes a config with this key for timm's, and so imports nothing that it names.
    settings = config["pretrained_cfg"]
    if "class_name" in config or "resnet" not in config["architecture"]:
        raise ValueError("another architecture")
    backbone = keras_hub.models.Backbone.from_preset(str(folder), dtype="float32")

    def encode(pixels: tf.Tensor) -> tf.Tensor:
        scaled = (pixels / 255 - settings["mean"]) / settings["std"]
        return tf.reduce_mean(backbone(scaled, training=False), axis=(1, 2))

    return Encoder(settings["input_size"][-1], encode)


def encoder_fingerprint(name: str) -> str:
    """Returns a digest that changes with the weights."""
    digest = hashlib.sha256(b"preprocessing 1")  # Stopped runs hold digests that began with this.
    if folder := locate(name):
        for file_name in CHECKPOINT_FILES:
            with (folder / file_name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def locate(name: str) -> Path | None:
    """Returns the encoder's folder, after any download, or None for `PIXELS`."""
    check_encoder_name(name)
    address = PRETRAINED.get(name, name)
    if not address.startswith(HUB_PREFIX):
        return None if name == PIXELS else Path(name).expanduser()
    repository = address.removeprefix(HUB_PREFIX)
    return hub.download(
        repository, REVISIONS.get(repository), CHECKPOINT_FILES, "give that as the encoder"
    )
