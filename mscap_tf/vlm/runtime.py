"""What runs the two networks: LiteRT in int8, or Keras in float. Needs no TensorFlow."""

import functools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from mscap_tf.support.backend import choose_runtime
from mscap_tf.support.litert import open_network, run_network
from mscap_tf.vlm.adapter import Adapter
from mscap_tf.vlm.backbone import Backbone

STYLES_AT_ONCE = 8
"""How many different S one step of the decoder can use."""

MASKED = -1e4
"""Added to an attention score, this leaves it no weight."""

_CONVERTER = "mscap_tf.vlm.keras_runtime"


class Runtime(Protocol):
    """One thread at a time may use it."""

    def see(self, pixels: np.ndarray) -> np.ndarray:
        """Maps a photo, [S, S, 3] in 0..255, to its tokens, [photo_tokens, width]."""

    def step(
        self, inputs: Mapping[str, np.ndarray], s: np.ndarray, cache: np.ndarray, changed: slice
    ) -> tuple[np.ndarray, np.ndarray]:
        """Runs `decoder.step`.

        Args:
            inputs: All its inputs but the next two.
            s: From `side_by_side`.
            cache: [2 x layers, key_value_heads, C, head_width].
            changed: The only slots of the cache that may differ from the last call's.
        """


def open_runtime(backbone: Backbone, adapter: Adapter, name: str = "") -> Runtime:
    if choose_runtime(name) == "litert":
        return LiteRuntime(backbone, adapter)
    from mscap_tf.vlm.keras_runtime import KerasRuntime

    return KerasRuntime(backbone, adapter)


def side_by_side(s: Sequence[np.ndarray]) -> np.ndarray:
    """Maps up to `STYLES_AT_ONCE` of [matrices, rank, rank] to [matrices, rank, styles x rank]."""
    unused = [np.zeros_like(s[0])] * (STYLES_AT_ONCE - len(s))
    return np.concatenate([*s, *unused], axis=2).astype(np.float32)


def open_vision(backbone: Backbone) -> Any:
    name = f"vision-{backbone.fingerprint}"
    return open_network(name, "SmolVLM's vision tower", lambda: (_CONVERTER, backbone.folder, ""))


class LiteRuntime:
    def __init__(self, backbone: Backbone, adapter: Adapter) -> None:
        self._backbone = backbone
        name = f"decoder-{backbone.fingerprint}-{adapter.digest}"
        with tempfile.TemporaryDirectory() as folder:

            def converter() -> Sequence[str | Path]:
                Adapter(adapter.base, adapter.shared, adapter.s).save(Path(folder))
                return _CONVERTER, backbone.folder, folder

            self._interpreter = open_network(name, "SmolVLM's decoder", converter)
        self._inputs = {e["name"]: e["index"] for e in self._interpreter.get_input_details()}
        outputs = sorted(self._interpreter.get_output_details(), key=lambda e: len(e["shape"]))
        self._logits, self._added = (each["index"] for each in outputs)
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._s: np.ndarray | None = None

    @functools.cached_property
    def _vision(self) -> Any:
        return open_vision(self._backbone)

    def see(self, pixels: np.ndarray) -> np.ndarray:
        return run_network(self._vision, pixels)

    def step(
        self, inputs: Mapping[str, np.ndarray], s: np.ndarray, cache: np.ndarray, changed: slice
    ) -> tuple[np.ndarray, np.ndarray]:
        interpreter, index = self._interpreter, self._inputs
        shapes = {name: value.shape for name, value in inputs.items()}
        shapes |= {f"cache_{number}": (1, *cache.shape[1:]) for number in range(len(cache))}
        if shapes != self._shapes:
            for name, shape in shapes.items():
                interpreter.resize_tensor_input(index[name], shape)
            interpreter.allocate_tensors()  # This loses what the inputs held.
            self._shapes, self._s, changed = shapes, None, slice(None)
        if s is not self._s:
            for number, each in enumerate(s):
                interpreter.set_tensor(index[f"s_{number}"], each)
            self._s = s
        for number, each in enumerate(cache):
            interpreter.tensor(index[f"cache_{number}"])()[0, :, changed] = each[:, changed]
        for name, value in inputs.items():
            interpreter.set_tensor(index[name], value)
        interpreter.invoke()
        return interpreter.get_tensor(self._logits), interpreter.get_tensor(self._added)
