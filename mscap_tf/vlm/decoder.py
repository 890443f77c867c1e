"""SmolVLM's Llama decoder, with StyleNet's factoring on the matrices of its upper layers.

A row holds any tokens in any order. Positions say where each stands in its own sentence, and a mask
says what it sees. So a scene is read once for all its captions, in training and in decoding alike.
keras-hub's Llama layers take neither such a mask nor an S for each token.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from mscap_tf.errors import InputError
from mscap_tf.vlm.adapter import Adapter
from mscap_tf.vlm.backbone import Backbone, Sizes, Tensors
from mscap_tf.vlm.runtime import STYLES_AT_ONCE
from mscap_tf.vlm.vision import FrozenDense, product

KeysAndValues = tuple[tf.Tensor, tf.Tensor]  # [B, key_value_heads, T, head_width] each


class Styling(NamedTuple):
    """Which S each token uses.

    Attributes:
        s: For each factored matrix, the S of K styles side by side: [rank, K x rank].
        mix: Each style's share in each token, [B x T, K]. All zeros gives the pretrained model.
    """

    s: Sequence[tf.Tensor]
    mix: tf.Tensor


class FactoredDense(FrozenDense):
    """y = x (W + U S V). U and V are shared by all styles, and each has its own S.

    StyleNet (Eq. 9 to 12) has W = U S V. Adding that to a pretrained W keeps what it knows.
    All three are stored as [outputs, inputs].
    """

    def __init__(self, weight: np.ndarray, dtype: str, rank: int) -> None:
        super().__init__(weight, dtype)
        outputs, inputs = weight.shape
        keeps_scale = keras.initializers.VarianceScaling(mode="fan_out")
        self.u = keras.Variable(keeps_scale, (rank, inputs), "float32")
        self.v = keras.Variable("zeros", (outputs, rank), "float32")

    def call(self, x: tf.Tensor, s: Iterator[tf.Tensor], mix: tf.Tensor) -> tf.Tensor:  # type: ignore[override]
        """Takes the next of `s`, [rank, K x rank]. `mix` has each style's share, [N, K x rank]."""
        dtype, side_by_side = self._w.dtype, next(s)
        x = tf.cast(x, dtype)
        narrow = tf.cast(product(x, self.u, dtype), tf.float32)
        repeated = tf.concat([narrow] * (mix.shape[1] // narrow.shape[1]), axis=1)
        styled = tf.matmul(repeated * mix, side_by_side, transpose_b=True)
        return product(x, self._w, dtype) + product(styled, self.v, dtype)


class Decoder(keras.layers.Layer):
    """Maps embedded tokens to hidden states.

    Args:
        sizes: The checkpoint's sizes.
        tensors: Its weights.
        rank: The side of each S.
        factored_layers: How many of the last layers are factored. No gradient goes below them.
        dtype: Of the products. Norms and the residual stream are always float32.
    """

    def __init__(
        self, sizes: Sizes, tensors: Tensors, rank: int, factored_layers: int, dtype: str
    ) -> None:
        super().__init__(dtype="float32", autocast=False)
        self._sizes, self._rank, self._product_dtype = sizes, rank, dtype
        name, plain = "model.text_model", sizes.layers - factored_layers
        self.blocks = [
            Block(sizes, tensors, f"{name}.layers.{n}", rank if n >= plain else 0, dtype)
            for n in range(sizes.layers)
        ]
        self._norm = _norm(sizes, tensors, f"{name}.norm")
        self._head = FrozenDense(tensors("lm_head.weight"), dtype)
        self.built = True

    @property
    def factored(self) -> list[FactoredDense]:
        """In the order of `Styling.s`."""
        matrices = (each for b in self.blocks for each in (b.qkv, b.out, b.gate_up, b.down))
        return [each for each in matrices if isinstance(each, FactoredDense)]

    def call(
        self,
        tokens: tf.Tensor,
        angles: tf.Tensor,
        attention_mask: tf.Tensor,
        styling: Styling,
        cache: Sequence[KeysAndValues] | None = None,
    ) -> tuple[tf.Tensor, list[KeysAndValues]]:
        """Returns hidden states, [B x T, width], and each layer's keys and values for these tokens.

        Args:
            tokens: [B x T, width].
            angles: From `Sizes.rotary_angles`, [B, T, head_width].
            attention_mask: Added to the attention scores: [B, T, C + T], 0 or very negative.
            styling: Each token's S.
            cache: Each layer's keys and values for C earlier tokens.
        """
        dtype = self._product_dtype
        rotation = [tf.cast(tf.expand_dims(part(angles), 1), dtype) for part in (tf.cos, tf.sin)]
        # Heads that share their keys are laid end to end, as more queries of one head.
        sharing = self._sizes.heads // self._sizes.key_value_heads
        attention_mask = tf.cast(
            tf.expand_dims(tf.concat([attention_mask] * sharing, axis=1), 1), dtype
        )
        spread = np.eye(styling.mix.shape[1], dtype=np.float32).repeat(self._rank, axis=1)
        factors = iter(styling.s), styling.mix @ spread
        added = []
        for number, block in enumerate(self.blocks):
            tokens, own = block.call(
                tokens, rotation, attention_mask, factors, cache and cache[number]
            )
            added.append(own)
        return tokens, added

    def logits(self, hidden: tf.Tensor) -> tf.Tensor:
        """Maps [N, width] to [N, vocabulary]."""
        return tf.cast(self._head(self._norm(hidden)), tf.float32)


class Block(keras.layers.Layer):
    def __init__(self, sizes: Sizes, tensors: Tensors, name: str, rank: int, dtype: str) -> None:
        super().__init__(dtype="float32", autocast=False)

        def dense(*parts: str) -> FrozenDense:
            joined = np.concatenate([tensors(f"{name}.{part}_proj.weight") for part in parts])
            return FactoredDense(joined, dtype, rank) if rank else FrozenDense(joined, dtype)

        self._sizes = sizes
        self._attention_norm = _norm(sizes, tensors, f"{name}.input_layernorm")
        self._mlp_norm = _norm(sizes, tensors, f"{name}.post_attention_layernorm")
        self.qkv = dense("self_attn.q", "self_attn.k", "self_attn.v")
        self.out = dense("self_attn.o")
        self.gate_up = dense("mlp.gate", "mlp.up")
        self.down = dense("mlp.down")
        self.built = True

    def call(
        self,
        rows: tf.Tensor,
        rotation: Sequence[tf.Tensor],
        attention_mask: tf.Tensor,
        factors: tuple[Iterator[tf.Tensor], tf.Tensor],
        earlier: Sequence[tf.Tensor] | None,
    ) -> tuple[tf.Tensor, KeysAndValues]:
        projected = self.qkv.call(self._attention_norm(rows), *factors)
        attended, own = self._attend(projected, rotation, attention_mask, earlier)
        rows += tf.cast(self.out.call(attended, *factors), tf.float32)
        gate, up = tf.split(self.gate_up.call(self._mlp_norm(rows), *factors), 2, axis=-1)
        change = self.down.call(gate * tf.sigmoid(gate) * up, *factors)
        return rows + tf.cast(change, tf.float32), own

    def _attend(
        self,
        projected: tf.Tensor,
        rotation: Sequence[tf.Tensor],
        attention_mask: tf.Tensor,
        earlier: Sequence[tf.Tensor] | None,
    ) -> tuple[tf.Tensor, KeysAndValues]:
        sizes, batch = self._sizes, attention_mask.shape[0]
        heads, groups, width = sizes.heads, sizes.key_value_heads, sizes.head_width
        by_head = tf.reshape(projected, [batch, -1, heads + 2 * groups, width])
        by_head = tf.transpose(by_head, [0, 2, 1, 3])
        turning, values = _split_heads(by_head, heads + groups, groups)
        first, second = tf.split(turning, 2, axis=-1)
        turned = turning * rotation[0] + tf.concat([second, first], axis=-1) * rotation[1]
        queries, keys = _split_heads(turned, heads, groups)
        own = keys, values
        if earlier:
            pairs = zip(earlier, own, strict=True)
            keys, values = (tf.concat([tf.cast(old, new.dtype), new], 2) for old, new in pairs)
        queries = tf.reshape(queries * width**-0.5, [batch, groups, -1, width])
        mixed = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) + attention_mask) @ values
        by_token = tf.transpose(tf.reshape(mixed, [batch, heads, -1, width]), [0, 2, 1, 3])
        return tf.reshape(by_token, [-1, heads * width]), own


def _split_heads(by_head: tf.Tensor, first: int, second: int) -> list[tf.Tensor]:
    """LiteRT has a fast kernel for this slice, but none for an uneven split or a strided one."""
    parts = (0, first), (first, second)
    return [tf.slice(by_head, [0, start, 0, 0], [-1, count, -1, -1]) for start, count in parts]


def _norm(sizes: Sizes, tensors: Tensors, name: str) -> keras.layers.RMSNormalization:
    layer = keras.layers.RMSNormalization(epsilon=sizes.epsilon, dtype="float32", trainable=False)
    layer.build([None, sizes.width])
    layer.set_weights([tensors(f"{name}.weight").astype(np.float32)])
    return layer


def load_decoder(backbone: Backbone, adapter: Adapter, dtype: str = "float32") -> Decoder:
    decoder = Decoder(backbone.sizes, backbone.tensor, adapter.rank, adapter.factored_layers, dtype)
    for name, variable in shared_weights(decoder).items():
        if name not in adapter.shared or adapter.shared[name].shape != variable.shape:
            raise InputError(f"{backbone.folder}: is not the model that the adapter was trained on")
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
        "attention_mask": [1, None, None],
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
        inputs["tokens"],
        inputs["angles"],
        inputs["attention_mask"],
        Styling(s, inputs["mix"]),
        cache,
    )
    logits = decoder.logits(tf.gather(hidden, inputs["wanted"]))
    return logits, tf.cast(tf.concat(tf.nest.flatten(added), axis=0), tf.float32)
