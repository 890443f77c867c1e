"""The Keras networks at work: run in float, on a GPU if there is one, or converted to int8."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from mscap_tf.support import int8
from mscap_tf.vlm.adapter import Adapter, read_adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.decoder import Decoder, load_decoder, step, step_inputs
from mscap_tf.vlm.vision import VisionTower


class KerasRuntime:
    """Given a `decoder` that is being trained, it follows that one's weights."""

    def __init__(
        self, backbone: Backbone, adapter: Adapter, decoder: Decoder | None = None
    ) -> None:
        self._backbone, self._adapter, self._decoder = backbone, adapter, decoder

    @functools.cached_property
    def _step(self) -> Callable[..., tuple[tf.Tensor, tf.Tensor]]:
        decoder = self._decoder or load_decoder(self._backbone, self._adapter)
        inputs = step_inputs(self._backbone.sizes, self._adapter)
        return tf.function(functools.partial(step, decoder), [inputs], autograph=False)

    @functools.cached_property
    def _see(self) -> Callable[[np.ndarray], tf.Tensor]:
        return load_vision(self._backbone)

    def see(self, pixels: np.ndarray) -> np.ndarray:
        return self._see(pixels.astype(np.float32)).numpy()

    def step(
        self, inputs: Mapping[str, np.ndarray], s: np.ndarray, cache: np.ndarray, changed: slice
    ) -> tuple[np.ndarray, np.ndarray]:
        named = {f"s_{number}": each for number, each in enumerate(s)}
        named |= {f"cache_{number}": each[None] for number, each in enumerate(cache)}
        logits, added = self._step({**inputs, **named})
        return logits.numpy(), added.numpy()


def load_vision(backbone: Backbone) -> Callable[[np.ndarray], tf.Tensor]:
    tower = VisionTower(backbone.sizes, backbone.tensor)
    return tf.function(lambda pixels: tower(pixels), autograph=False)


def _convert(address: str, adapter_folder: str) -> bytes:
    """Converts the decoder with that adapter, or with none the vision tower."""
    backbone = Backbone(address)
    if not adapter_folder:
        tower, side = VisionTower(backbone.sizes, backbone.tensor), backbone.sizes.image_size
        inputs = {"pixels": tf.TensorSpec([side, side, 3], name="pixels")}
        return int8.convert(lambda named: tower(named["pixels"]), inputs, tower.matrices)
    adapter = read_adapter(Path(adapter_folder))
    decoder = load_decoder(backbone, adapter)
    matrices = [each for each in decoder.weights if each.ndim == 2]
    inputs = step_inputs(backbone.sizes, adapter)
    return int8.convert(functools.partial(step, decoder), inputs, matrices)


if __name__ == "__main__":
    int8.run_converter(_convert)
