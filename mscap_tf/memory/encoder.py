"""SigLIP's view of a photo, in int8 or float. Once converted, int8 needs no TensorFlow."""

import functools
import json
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mscap_tf.errors import InputError
from mscap_tf.siglip import checkpoint
from mscap_tf.support.backend import choose_runtime, load_tensorflow
from mscap_tf.support.hub import fingerprint, locate
from mscap_tf.support.litert import open_network, run_network

SIGLIP = f"hf://{checkpoint.REPOSITORY}@{checkpoint.REVISION}"
FOLDER_VARIABLE = "MSCAP_SIGLIP"
"""Names a folder to read in place of a download."""

TOO_TALL, TOP = 4, 2
"""Of a picture so many times as tall as it is wide, only the top so many widths are seen.

It is nearly always a screenshot, which squashed would look like ruled paper.
"""

_FILES = checkpoint.CONFIG_FILE, checkpoint.WEIGHTS_FILE


def square_picture(frames: Iterable[np.ndarray], side: int) -> np.ndarray:
    """Returns uint8 [side, side, 3], squashed as in the networks' own training.

    Of a clip it is the most typical frame, so neither a fade nor a title card.
    """
    tops = (e[: TOP * e.shape[1]] if len(e) > TOO_TALL * e.shape[1] else e for e in frames)
    resized = [Image.fromarray(e).resize((side, side), Image.Resampling.LANCZOS) for e in tops]
    small = np.array([np.asarray(each.reduce(8)) for each in resized], np.float32)
    distances = np.abs(small - np.median(small, axis=0)).mean(axis=(1, 2, 3))
    return np.asarray(resized[distances.argmin()])


def locate_siglip(address: str, *more_files: str) -> Path:
    variable = FOLDER_VARIABLE if address == SIGLIP else ""
    return locate(address, (*_FILES, *more_files), "a SigLIP", variable)


class PhotoEncoder:
    """Threads may share one. `merging` is as for `ImageTower`."""

    def __init__(self, address: str, runtime: str = "", merging: bool = False) -> None:
        self._merging = merging
        self.folder, self._runtime = locate_siglip(address), choose_runtime(runtime)
        try:
            config = json.loads((self.folder / checkpoint.CONFIG_FILE).read_bytes())
            self.image_size: int = config["vision_config"].get("image_size", 224)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{self.folder}: is damaged, or is not a SigLIP") from error
        self._lock = threading.Lock()

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """Maps a picture, [S, S, 3] in 0..255, to its features."""
        with self._lock:
            return np.asarray(self._network(np.asarray(pixels[None], np.float32)))[0]

    @functools.cached_property
    def tower(self) -> Any:
        return _load_tower(self.folder, self._merging)

    @functools.cached_property
    def _network(self) -> Callable[[np.ndarray], Any]:
        if self._runtime == "keras":
            import tensorflow as tf

            return tf.function(self.tower.__call__, autograph=False)
        form = "-merging" * self._merging
        name = f"siglip{form}-{fingerprint(self.folder / checkpoint.WEIGHTS_FILE)}"
        interpreter = open_network(name, "SigLIP", lambda: (__name__, self.folder, form))
        return functools.partial(run_network, interpreter)


def _load_tower(folder: Path, merging: bool) -> Any:
    load_tensorflow()
    from mscap_tf.siglip.towers import ImageTower

    try:
        return ImageTower(folder, merging)
    except Exception as error:  # safetensors has its own type.
        raise InputError(f"{folder}: is damaged, or is not a SigLIP") from error


def _convert(folder: str, merging: str) -> bytes:
    import keras
    import tensorflow as tf

    tower = _load_tower(Path(folder), bool(merging))
    matrices = {
        name: keras.Variable(weight.numpy())
        for name, weight in tower.weights.items()
        if name.startswith("encoder.") and len(weight.shape) == 2
    }
    tower.weights |= matrices
    inputs = {"pixels": tf.TensorSpec([1, tower.image_size, tower.image_size, 3], name="pixels")}
    return int8.convert(lambda named: tower(named["pixels"]), inputs, list(matrices.values()))


if __name__ == "__main__":
    from mscap_tf.support import int8

    int8.run_converter(_convert)
