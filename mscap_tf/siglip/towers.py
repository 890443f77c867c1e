"""SigLIP's image and text towers (Zhai et al. 2023), straight from a checkpoint's tensors.

keras-hub has the layers but cannot read this checkpoint, and importing it would take a third of
the time from a cold start to a first caption.
"""

import json
import math
import string
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors
import tensorflow as tf

from mscap_tf.siglip.checkpoint import CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE

_DEFAULT_HEADS = 12
_END_AND_PAD = 1
_MERGED_SHARE = 0.75
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


class _Tower:
    """A pre-norm Transformer encoder. Its weights keep the checkpoint's names."""

    def __init__(self, folder: Path, kind: str) -> None:
        config = json.loads((folder / CONFIG_FILE).read_bytes())[f"{kind}_config"]
        self._heads = config.get("num_attention_heads", _DEFAULT_HEADS)
        prefix = f"{kind}_model."
        with safetensors.safe_open(folder / WEIGHTS_FILE, "np") as file:
            names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
            self.weights = {
                name.removeprefix(prefix): tf.Variable(
                    file.get_tensor(name), trainable=False, dtype=tf.float32
                )
                for name in names
            }
        self._depth = sum(name.endswith("layer_norm1.bias") for name in names)
        self.positions, self._width = self.weights["embeddings.position_embedding.weight"].shape

    def _encode(self, tokens: tf.Tensor, merges: int = 0) -> tuple[tf.Tensor, tf.Tensor | None]:
        """Maps [B, T, E] to [B x T, E], with T falling by `merges` at each layer.

        If it falls, this also returns how many tokens each now stands for, [B, T].
        """
        rows = tokens + self.weights["embeddings.position_embedding.weight"]
        sizes = tf.ones_like(rows[:, :, 0]) if merges else None
        rows = tf.reshape(rows, [-1, self._width])
        for number in range(self._depth):
            layer, length = f"encoder.layers.{number}", self.positions - number * merges
            normal = self._norm(rows, f"{layer}.layer_norm1")
            parts = [self._linear(normal, f"{layer}.self_attn.{part}_proj") for part in "qkv"]
            queries, keys, values = (self._by_head(each, length) for each in parts)
            attended = self._attend(queries, keys, values, sizes)
            rows += self._linear(attended, f"{layer}.self_attn.out_proj")
            if sizes is not None:
                tokens = tf.reshape(rows, [-1, length, self._width])
                tokens, sizes = merged(tokens, sizes, tf.reduce_mean(keys, 1), merges)
                rows = tf.reshape(tokens, [-1, self._width])
            rows += self._mlp(self._norm(rows, f"{layer}.layer_norm2"), f"{layer}.mlp")
        return rows, sizes

    def _linear(self, rows: tf.Tensor, name: str) -> tf.Tensor:
        product = tf.matmul(rows, self.weights[f"{name}.weight"], transpose_b=True)
        return tf.nn.bias_add(product, self.weights[f"{name}.bias"])

    def _norm(self, rows: tf.Tensor, name: str) -> tf.Tensor:
        centred = rows - tf.reduce_mean(rows, -1, keepdims=True)
        scale = tf.math.rsqrt(tf.reduce_mean(tf.square(centred), -1, keepdims=True) + 1e-6)
        return centred * scale * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def _mlp(self, rows: tf.Tensor, name: str) -> tf.Tensor:
        wide = self._linear(rows, f"{name}.fc1")
        # GELU's tanh form, in fewer passes over memory.
        slope = math.sqrt(8 / math.pi)
        gate = tf.sigmoid(wide * (slope + 0.044715 * slope * tf.square(wide)))
        return self._linear(wide * gate, f"{name}.fc2")

    def _by_head(self, rows: tf.Tensor, length: int) -> tf.Tensor:
        split = tf.reshape(rows, [-1, length, self._heads, self._width // self._heads])
        return tf.transpose(split, [0, 2, 1, 3])  # [B, heads, T, E / heads]

    def _attend(
        self, queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, sizes: tf.Tensor | None
    ) -> tf.Tensor:
        scores = tf.matmul(queries * keys.shape[-1] ** -0.5, keys, transpose_b=True)
        if sizes is not None:  # A merged token draws the attention of all that it stands for.
            scores += tf.math.log(sizes)[:, None, None]
        mixed = tf.matmul(tf.nn.softmax(scores), values)
        return tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, self._width])


def merged(
    tokens: tf.Tensor, sizes: tf.Tensor, keys: tf.Tensor, count: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Token merging (Bolya et al. 2023): the `count` even tokens likest to an odd one join it."""
    places = np.arange(tokens.shape[1], dtype=np.int32)
    barred = np.where((places[:, None] % 2 == 0) & (places % 2 == 1), 0, -4).astype(np.float32)
    keys = tf.math.l2_normalize(keys, -1)
    likeness = tf.matmul(keys, keys, transpose_b=True) + barred
    likest = tf.math.top_k(tf.reduce_max(likeness, 2), count).indices
    moves = tf.reduce_any(likest[:, :, None] == places, 1)
    homes = tf.where(moves, tf.argmax(likeness, 2, tf.int32), places)
    staying = tf.math.top_k(tf.where(moves, -np.inf, np.float32(-places)), len(places) - count)
    shares = tf.cast(staying.indices[:, :, None] == homes[:, None], tf.float32) * sizes[:, None]
    sizes = tf.reduce_sum(shares, 2)
    return tf.matmul(shares / sizes[:, :, None], tokens), sizes


class ImageTower(_Tower):
    """With `merging`, it joins like patches as it goes: quicker, and a little less exact."""

    def __init__(self, folder: Path, merging: bool = False) -> None:
        super().__init__(folder, "vision")
        self._merges = int(merging * _MERGED_SHARE * self.positions) // max(self._depth, 3)
        self._patch = self.weights["embeddings.patch_embedding.weight"].shape[-1]
        self.image_size = self._patch * math.isqrt(self.positions)

    def __call__(self, pixels: tf.Tensor) -> tf.Tensor:
        """Maps [B, S, S, 3] in 0..255 to [B, E]."""
        weights = self.weights
        # As a convolution, this one step takes oneDNN three times as long as all the rest.
        side, patch = self.image_size // self._patch, self._patch
        grid = tf.reshape(pixels / 127.5 - 1, [-1, side, patch, side, patch, 3])
        patches = tf.reshape(tf.transpose(grid, [0, 1, 3, 5, 2, 4]), [-1, 3 * patch**2])
        kernel = tf.reshape(weights["embeddings.patch_embedding.weight"], [self._width, -1])
        patches = tf.matmul(patches, kernel, transpose_b=True)
        patches += weights["embeddings.patch_embedding.bias"]
        patches = tf.reshape(patches, [-1, self.positions, self._width])
        rows, sizes = self._encode(patches, self._merges)
        rows, left = self._norm(rows, "post_layernorm"), self.positions - self._depth * self._merges

        # Pooling: one learned query attends to the patches.
        query, keys, values = (
            self._by_head(tf.matmul(source, kernel, transpose_b=True) + bias, length)
            for source, length, kernel, bias in zip(
                (weights["head.probe"][0], rows, rows),
                (1, left, left),
                tf.split(weights["head.attention.in_proj_weight"], 3),
                tf.split(weights["head.attention.in_proj_bias"], 3),
                strict=True,
            )
        )
        pooled = self._linear(self._attend(query, keys, values, sizes), "head.attention.out_proj")
        return pooled + self._mlp(self._norm(pooled, "head.layernorm"), "head.mlp")


class TextTower(_Tower):
    def __init__(self, folder: Path) -> None:
        import tensorflow_text as tf_text

        super().__init__(folder, "text")
        self._tokenizer = tf_text.SentencepieceTokenizer((folder / TOKENIZER_FILE).read_bytes())
        spec = tf.TensorSpec([None, self.positions], tf.int32)
        self._embed = tf.function(self._pool, autograph=False).get_concrete_function(spec)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Returns [B, E]. Text past the tower's 63 tokens is not read."""
        plain = [" ".join(text.lower().translate(_NO_PUNCTUATION).split()) for text in texts]
        ids = self._tokenizer.tokenize(plain).to_tensor(_END_AND_PAD)[:, : self.positions - 1]
        # It was trained to attend to its padding, so none can be left out.
        padding = [[0, 0], [0, self.positions - ids.shape[1]]]
        return self._embed(tf.pad(ids, padding, constant_values=_END_AND_PAD)).numpy()

    def _pool(self, ids: tf.Tensor) -> tf.Tensor:
        rows, _ = self._encode(tf.gather(self.weights["embeddings.token_embedding.weight"], ids))
        last = rows[self.positions - 1 :: self.positions]
        return self._linear(self._norm(last, "final_layer_norm"), "head")
