"""The requests that TF Serving runs on loading, so that the first real one is not slow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog


def write_warm_up(folder: Path, signatures: Mapping[str, Any], style: str) -> None:
    """`suggest` gets none: under --enable_batching, its scalars would fail the model's load."""
    values = {
        "image_bytes": [tf.io.encode_jpeg(np.full((48, 64, 3), 128, np.uint8)).numpy()],
        "style": [style],
        "voice": [style],
        "context": [""],
        "max_words": [0],
    }
    (folder / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(folder / "assets.extra" / "tf_serving_warmup_requests")) as file:
        for name, function in signatures.items():
            if name == "suggest":
                continue
            log = PredictionLog()
            log.predict_log.request.model_spec.signature_name = name
            for spec in function.input_signature:
                value = values.get(spec.name) or np.ones((1, spec.shape[1]), np.float32)
                log.predict_log.request.inputs[spec.name].CopyFrom(tf.make_tensor_proto(value))
            file.write(log.SerializeToString(deterministic=True))
