"""The requests that TF Serving runs on loading, so that the first real one is not slow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf


def write_warm_up(
    folder: Path, signatures: Mapping[str, Any], style: str, feature_size: int
) -> None:
    values = {
        "image_bytes": [tf.io.encode_jpeg(np.full((48, 64, 3), 128, np.uint8)).numpy()],
        "style": [style],
        "features": np.ones((1, feature_size), np.float32),
        "style_strength": 1.0,
        "num_captions": 1,
        "block_words": "",
    }
    (folder / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(folder / "assets.extra" / "tf_serving_warmup_requests")) as file:
        for name, function in signatures.items():
            inputs = {tensor.op.name for tensor in function.inputs} & values.keys()
            file.write(_prediction_log(name, {key: values[key] for key in sorted(inputs)}))


def _prediction_log(signature: str, inputs: Mapping[str, Any]) -> bytes:
    """Encoded here, as tensorflow-serving-api would tie users to its own TensorFlow version."""
    request = _field(1, _field(3, signature.encode()))  # model_spec.signature_name
    for name, value in inputs.items():
        tensor = tf.make_tensor_proto(value).SerializeToString()
        request += _field(2, _field(1, name.encode()) + _field(2, tensor))  # an entry of `inputs`
    return _field(6, _field(1, request))  # predict_log.request


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited protocol buffer field."""
    length, rest = [], len(content)
    while rest > 0x7F:
        length.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes([number << 3 | 2, *length, rest]) + content
