"""A Keras layer's graph as a LiteRT file with int8 matrices.

Given the weights as constants, the converter needs a minute and 7 GB for the vision tower alone. So
it converts the bare graph, with each matrix as an input, and the int8 matrices are put in after.
"""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import flatbuffers
import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from mscap_tf.errors import InputError
from mscap_tf.support.files import atomic_write

_MATRIX = "matrix_"


def run_converter(converter: Callable[..., bytes]) -> None:
    """The other side of `litert.open_network`: the last argument is the file to write."""
    *arguments, output = sys.argv[1:]
    try:
        model = converter(*arguments)
        with atomic_write(Path(output)) as file:
            file.write(model)
    except InputError as error:
        print(error)
        sys.exit(1)


def convert(
    function: Callable[..., Any],
    inputs: Mapping[str, tf.TensorSpec],
    matrices: list[keras.Variable],
) -> bytes:
    """Converts `function`, which takes `inputs` by name and multiplies by `matrices`."""
    holes = [tf.TensorSpec(each.shape, name=f"{_MATRIX}{n}") for n, each in enumerate(matrices)]

    def bare(named: Mapping[str, tf.Tensor], weights: list[tf.Tensor]) -> Any:
        with keras.StatelessScope(list(zip(matrices, weights, strict=True))):
            return function(named)

    graph = tf.function(bare, autograph=False).get_concrete_function(inputs, holes)
    model = schema.ModelT.InitFromPackedBuf(
        tf.lite.TFLiteConverter.from_concrete_functions([graph]).convert()
    )
    _fill(model, matrices)
    builder = flatbuffers.Builder(sum(np.prod(each.shape) for each in matrices) * 11 // 10)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return builder.Output()


def _fill(model: schema.ModelT, matrices: list[keras.Variable]) -> None:
    graph, inputs = model.subgraphs[0], []
    for index in graph.inputs:
        tensor = graph.tensors[index]
        if not (name := tensor.name.decode()).startswith(_MATRIX):
            inputs.append(index)
            continue
        values, scales = quantize(matrices[int(name.removeprefix(_MATRIX))].numpy())
        tensor.type, tensor.buffer = schema.TensorType.INT8, len(model.buffers)
        tensor.quantization = schema.QuantizationParametersT(
            scale=scales, zeroPoint=np.zeros(len(scales), np.int64)
        )
        model.buffers.append(schema.BufferT(data=values.ravel().view(np.uint8)))
    graph.inputs = inputs


def quantize(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns int8 [outputs, inputs], and each output's scale."""
    scales = np.maximum(np.abs(matrix).max(axis=1) / 127, np.float32(1e-12))
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales
