"""The networks behind the encoders, each with its own pixel scaling and pooling."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf

from mscap_tf.vision.checkpoints import CONFIG_FILE, is_siglip
from mscap_tf.vision.siglip import ImageTower


@dataclass(frozen=True)
class Network:
    """A function from float32 [B, S, S, 3] in 0..255 to float32 [B, F]."""

    image_size: int
    encode: Callable[[tf.Tensor], tf.Tensor]

    def trace(self) -> Any:
        """Returns one graph that serves every batch size."""
        spec = tf.TensorSpec([None, self.image_size, self.image_size, 3], tf.float32)
        return tf.function(self.encode, autograph=False).get_concrete_function(spec)


def pixels_network() -> Network:
    """The picture itself, tiny and flattened, in -1..1."""
    side = 16
    return Network(side, lambda pixels: tf.reshape(pixels / 127.5 - 1, [-1, side * side * 3]))


def load_network(folder: Path) -> Network:
    return _siglip(folder) if is_siglip(folder) else _resnet(folder)


def _siglip(folder: Path) -> Network:
    tower = ImageTower(folder)
    return Network(tower.image_size, tower)


def _resnet(folder: Path) -> Network:
    """A timm classifier without its head: the mean of its last feature map."""
    import keras_hub

    # keras-hub takes a config with this key for timm's, and so imports nothing that it names.
    config = json.loads((folder / CONFIG_FILE).read_bytes())
    settings = config["pretrained_cfg"]
    if "class_name" in config or "resnet" not in config["architecture"]:
        raise ValueError("another architecture")
    backbone = keras_hub.models.Backbone.from_preset(str(folder), dtype="float32")

    def encode(pixels: tf.Tensor) -> tf.Tensor:
        scaled = (pixels / 255 - settings["mean"]) / settings["std"]
        return tf.reduce_mean(backbone(scaled, training=False), axis=(1, 2))

    return Network(settings["input_size"][-1], encode)
