"""SmolVLM's Llama decoder, with StyleNet's factoring on the matrices of its upper layers.

A row holds any tokens in any order. Positions say where each stands in its own sentence, and a mask
says what it sees. So a scene is read once for all its captions, in training and in decoding alike.
keras-hub's Llama layers take neither such a mask nor an S for each token.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from mscap_tf.vlm.base import Sizes, Tensors
from mscap_tf.vlm.dense import FactoredDense, FrozenDense

KeysAndValues = tuple[tf.Tensor, tf.Tensor]  # [B, key_value_heads, T, head_width] each


class Styling(NamedTuple):
    """Which S each token uses.

    Attributes:
        s: For each factored matrix, the S of K styles side by side: [rank, K x rank].
        mix: Each style's share in each token, [B x T, K]. All zeros gives the pretrained model.
    """

    s: Sequence[tf.Tensor]
    mix: tf.Tensor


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
        unseen: tf.Tensor,
        styling: Styling,
        cache: Sequence[KeysAndValues] | None = None,
    ) -> tuple[tf.Tensor, list[KeysAndValues]]:
        """Returns hidden states, [B x T, width], and each layer's keys and values for these tokens.

        Args:
            tokens: [B x T, width].
            angles: From `Sizes.rotary_angles`, [B, T, head_width].
            unseen: Added to the attention scores: [B, T, C + T], 0 or very negative.
            styling: Each token's S.
            cache: Each layer's keys and values for C earlier tokens.
        """
        dtype = self._product_dtype
        rotation = [tf.cast(tf.expand_dims(part(angles), 1), dtype) for part in (tf.cos, tf.sin)]
        # Heads that share their keys are laid end to end, as more queries of one head.
        sharing = self._sizes.heads // self._sizes.key_value_heads
        unseen = tf.cast(tf.expand_dims(tf.concat([unseen] * sharing, axis=1), 1), dtype)
        spread = np.eye(styling.mix.shape[1], dtype=np.float32).repeat(self._rank, axis=1)
        factors = iter(styling.s), styling.mix @ spread
        added = []
        for number, block in enumerate(self.blocks):
            tokens, own = block.call(tokens, rotation, unseen, factors, cache and cache[number])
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
        unseen: tf.Tensor,
        factors: tuple[Iterator[tf.Tensor], tf.Tensor],
        earlier: Sequence[tf.Tensor] | None,
    ) -> tuple[tf.Tensor, KeysAndValues]:
        projected = self.qkv.call(self._attention_norm(rows), *factors)
        attended, own = self._attend(projected, rotation, unseen, earlier)
        rows += tf.cast(self.out.call(attended, *factors), tf.float32)
        gate, up = tf.split(self.gate_up.call(self._mlp_norm(rows), *factors), 2, axis=-1)
        change = self.down.call(gate * tf.sigmoid(gate) * up, *factors)
        return rows + tf.cast(change, tf.float32), own

    def _attend(
        self,
        projected: tf.Tensor,
        rotation: Sequence[tf.Tensor],
        unseen: tf.Tensor,
        earlier: Sequence[tf.Tensor] | None,
    ) -> tuple[tf.Tensor, KeysAndValues]:
        sizes, batch = self._sizes, unseen.shape[0]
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
        mixed = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) + unseen) @ values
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
