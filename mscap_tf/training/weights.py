"""A Keras layer's weights by name, to and from arrays."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from mscap_tf.errors import InputError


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
