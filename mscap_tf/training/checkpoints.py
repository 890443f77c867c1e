"""A Keras layer's weights by name, and a run's resumable state, one file a checkpoint."""

import json
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from mscap_tf.errors import InputError
from mscap_tf.support.arrays import read_arrays, write_arrays
from mscap_tf.support.files import check_version

_log = logging.getLogger(__name__)

FORMAT_VERSION = 1
KEPT = 2
_PROGRESS = "progress.json"


def named_variables(layer: keras.layers.Layer) -> dict[str, keras.Variable]:
    """Names each weight by the attributes that lead to it, as in `gate/from_word/kernel`.

    Stored files use these names, so renaming an attribute needs a new format version.
    """
    return dict(_walk(layer, ()))


def _walk(item: Any, path: tuple[str, ...]) -> Iterator[tuple[str, keras.Variable]]:
    if isinstance(item, keras.Variable):
        yield "/".join(path), item
    elif isinstance(item, keras.layers.Layer):
        for name, child in vars(item).items():
            if not name.startswith("_"):
                yield from _walk(child, (*path, name))
    elif isinstance(item, list):
        for index, child in enumerate(item):
            yield from _walk(child, (*path, str(index)))


def values_of(variables: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {name: variable.numpy() for name, variable in variables.items()}


def assign(variables: Mapping[str, Any], arrays: Mapping[str, np.ndarray], source: Path) -> None:
    """Sets every variable, or none if `arrays`, read from `source`, does not fit."""
    for name, variable in variables.items():
        if name not in arrays:
            raise InputError(f"{source}: has no weight named {name}")
        if arrays[name].shape != tuple(variable.shape) or arrays[name].dtype.kind not in "fi":
            raise InputError(
                f"{source}: {name} is {arrays[name].dtype}{list(arrays[name].shape)}, "
                f"but the model needs numbers of shape {list(variable.shape)}"
            )
    for name, variable in variables.items():
        variable.assign(arrays[name].astype(keras.backend.standardize_dtype(variable.dtype)))


class Checkpoints:
    """Saves and restores `variables`, with a JSON record of how far the run has come."""

    def __init__(self, folder: Path, variables: Mapping[str, Any]) -> None:
        self._folder = folder
        self._variables = variables

    def save(self, step: int, progress: Mapping[str, Any]) -> None:
        record = json.dumps({"format_version": FORMAT_VERSION, **progress}).encode()
        path = self._folder / f"step-{step:09d}.npz"
        write_arrays(
            path, {_PROGRESS: np.frombuffer(record, np.uint8), **values_of(self._variables)}
        )
        # Any later file is one that `restore` found damaged.
        earlier = [other for other in self._newest_first() if other <= path]
        for other in set(self._newest_first()) - set(earlier[:KEPT]):
            other.unlink()

    def restore(self) -> dict[str, Any] | None:
        """Loads the newest checkpoint that is whole. Returns its record, or None if new."""
        paths = self._newest_first()
        for path in paths:
            try:
                arrays = read_arrays(path)
            except InputError as error:
                _log.warning("%s; trying the checkpoint before it", error)
                continue
            try:
                progress = json.loads(arrays.pop(_PROGRESS).tobytes())
                check_version(progress.pop("format_version"), FORMAT_VERSION, path)
            except (KeyError, ValueError) as error:
                raise InputError(f"{path}: is not a checkpoint") from error
            assign(self._variables, arrays, path)
            return progress
        if paths:
            raise InputError(
                f"{self._folder}: every checkpoint is damaged: delete it to start over"
            )
        return None

    def _newest_first(self) -> list[Path]:
        return sorted(self._folder.glob("step-*.npz"), reverse=True)
