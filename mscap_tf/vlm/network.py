"""The Keras towers with an adapter's weights, and their inputs by name for either runtime."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from mscap_tf.errors import InputError
from mscap_tf.vlm.adapter import Adapter
from mscap_tf.vlm.base import Base, Sizes
from mscap_tf.vlm.decoder import Decoder, Styling
from mscap_tf.vlm.runtime import STYLES_AT_ONCE


def load_decoder(base: Base, adapter: Adapter, dtype: str = "float32") -> Decoder:
    decoder = Decoder(base.sizes, base.tensor, adapter.rank, adapter.factored_layers, dtype)
    for name, variable in shared_weights(decoder).items():
        if name not in adapter.shared or adapter.shared[name].shape != variable.shape:
            raise InputError(f"{base.folder}: is not the model that the adapter was trained on")
        variable.assign(adapter.shared[name].astype(np.float32))
    return decoder


def shared_weights(decoder: Decoder) -> dict[str, tf.Variable]:
    return {
        f"{name}/{number}": getattr(matrix, name)
        for number, matrix in enumerate(decoder.factored)
        for name in "uv"
    }


def step_inputs(sizes: Sizes, adapter: Adapter) -> dict[str, tf.TensorSpec]:
    """What `step` takes."""
    shapes = {
        "tokens": [None, sizes.width],
        "angles": [1, None, sizes.head_width],
        "unseen": [1, None, None],
        "mix": [None, STYLES_AT_ONCE],
    }
    for number in range(len(adapter.shared) // 2):
        shapes[f"s_{number}"] = [adapter.rank, STYLES_AT_ONCE * adapter.rank]
    for number in range(2 * sizes.layers):
        shapes[f"cache_{number}"] = [1, sizes.key_value_heads, None, sizes.head_width]
    specs = {name: tf.TensorSpec(shape, name=name) for name, shape in shapes.items()}
    return specs | {"wanted": tf.TensorSpec([None], tf.int32, "wanted")}


def step(decoder: Decoder, inputs: Mapping[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the `wanted` tokens' logits, and all tokens' additions to the cache."""
    s = [inputs[f"s_{number}"] for number in range(len(decoder.factored))]
    cache = [
        (inputs[f"cache_{2 * number}"], inputs[f"cache_{2 * number + 1}"])
        for number in range(len(decoder.blocks))
    ]
    hidden, added = decoder.call(
        inputs["tokens"], inputs["angles"], inputs["unseen"], Styling(s, inputs["mix"]), cache
    )
    logits = decoder.logits(tf.gather(hidden, inputs["wanted"]))
    return logits, tf.cast(tf.concat(tf.nest.flatten(added), axis=0), tf.float32)
