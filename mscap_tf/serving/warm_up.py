"""The requests that TF Serving runs on loading, so that the first real one is not slow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog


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
            log = PredictionLog()
            log.predict_log.request.model_spec.signature_name = name
            for key in {tensor.op.name for tensor in function.inputs} & values.keys():
                log.predict_log.request.inputs[key].CopyFrom(tf.make_tensor_proto(values[key]))
            file.write(log.SerializeToString(deterministic=True))
