"""The float runtime, which is the model's definition and uses a GPU if there is one."""

import functools
from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

from mscap_tf.vlm import network
from mscap_tf.vlm.adapter import Adapter
from mscap_tf.vlm.base import Base
from mscap_tf.vlm.decoder import Decoder
from mscap_tf.vlm.vision import VisionTower


class KerasRuntime:
    """Given a `decoder` that is being trained, it follows that one's weights."""

    def __init__(self, base: Base, adapter: Adapter, decoder: Decoder | None = None) -> None:
        self._base, self._adapter, self._decoder = base, adapter, decoder

    @functools.cached_property
    def _step(self) -> Callable[..., tuple[tf.Tensor, tf.Tensor]]:
        decoder = self._decoder or network.load_decoder(self._base, self._adapter)
        inputs = network.step_inputs(self._base.sizes, self._adapter)
        return tf.function(functools.partial(network.step, decoder), [inputs], autograph=False)

    @functools.cached_property
    def _see(self) -> Callable[[np.ndarray], tf.Tensor]:
        return load_vision(self._base)

    def see(self, pixels: np.ndarray) -> np.ndarray:
        return self._see(pixels.astype(np.float32)).numpy()

    def step(
        self, inputs: Mapping[str, np.ndarray], s: np.ndarray, cache: np.ndarray, changed: slice
    ) -> tuple[np.ndarray, np.ndarray]:
        named = {f"s_{number}": each for number, each in enumerate(s)}
        named |= {f"cache_{number}": each[None] for number, each in enumerate(cache)}
        logits, added = self._step({**inputs, **named})
        return logits.numpy(), added.numpy()


def load_vision(base: Base) -> Callable[[np.ndarray], tf.Tensor]:
    tower = VisionTower(base.sizes, base.tensor)
    return tf.function(lambda pixels: tower(pixels), autograph=False)
