"""SmolVLM's eyes: a SigLIP tower, then a pixel shuffle and a projection to the decoder's width."""

import keras
import numpy as np
import tensorflow as tf

from mscap_tf.vlm.backbone import Sizes, Tensors


class VisionTower(keras.layers.Layer):
    """Maps one photo, [S, S, 3] in 0..255, to its tokens, [photo_tokens, width]. It is frozen."""

    def __init__(self, sizes: Sizes, tensors: Tensors) -> None:
        super().__init__(dtype="float32", trainable=False)
        self._sizes = sizes
        name = "model.vision_model"
        self.patches = Affine(tensors, f"{name}.embeddings.patch_embedding")
        self.places = frozen(tensors(f"{name}.embeddings.position_embedding.weight"))
        self.blocks = [
            Block(sizes, tensors, f"{name}.encoder.layers.{number}")
            for number in range(sizes.vision_layers)
        ]
        self.norm = LayerNorm(tensors, f"{name}.post_layernorm")
        self.projection = FrozenDense(tensors("model.connector.modality_projection.proj.weight"))
        self.built = True

    @property
    def matrices(self) -> list[keras.Variable]:
        return [each for each in self.weights if each.ndim == 2 and each is not self.places]

    def call(self, pixels: tf.Tensor) -> tf.Tensor:
        patch, shuffle = self._sizes.patch_size, self._sizes.shuffle
        side = self._sizes.image_size // patch
        # As a convolution, this one step takes oneDNN longer than all the rest.
        grid = tf.reshape(pixels / 127.5 - 1, [side, patch, side, patch, 3])
        patches = tf.reshape(tf.transpose(grid, [0, 2, 4, 1, 3]), [side**2, -1])
        rows = self.patches(patches) + self.places
        for block in self.blocks:
            rows = block(rows)
        # Each square of shuffle x shuffle patches becomes one token.
        squares = tf.reshape(self.norm(rows), [side // shuffle, shuffle, side // shuffle, -1])
        tokens = tf.reshape(tf.transpose(squares, [0, 2, 1, 3]), [self._sizes.photo_tokens, -1])
        return self.projection(tokens)


class Block(keras.layers.Layer):
    """A pre-norm Transformer layer over [T, E]."""

    def __init__(self, sizes: Sizes, tensors: Tensors, name: str) -> None:
        super().__init__(dtype="float32")
        self._heads = sizes.vision_heads
        self.attention_norm, self.mlp_norm = (
            LayerNorm(tensors, f"{name}.layer_norm{n}") for n in "12"
        )
        self.query, self.key, self.value, self.out = (
            Affine(tensors, f"{name}.self_attn.{part}_proj") for part in ("q", "k", "v", "out")
        )
        self.up, self.down = (Affine(tensors, f"{name}.mlp.fc{n}") for n in "12")
        self.built = True

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        normal = self.attention_norm(rows)
        scale = (rows.shape[-1] // self._heads) ** -0.5
        parts = self.query(normal) * scale, self.key(normal), self.value(normal)
        by_head = (self._by_head(each) for each in parts)
        # One head at a time keeps its scores in the processor's cache.
        attended = [
            tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True)) @ values
            for queries, keys, values in zip(*by_head, strict=True)
        ]
        rows += self.out(tf.reshape(tf.concat(attended, axis=-1), rows.shape))
        return rows + self.down(keras.ops.gelu(self.up(self.mlp_norm(rows)), approximate=True))

    def _by_head(self, rows: tf.Tensor) -> list[tf.Tensor]:
        return tf.split(tf.reshape(rows, [1, *rows.shape]), self._heads, axis=-1)


class Affine(keras.layers.Layer):
    def __init__(self, tensors: Tensors, name: str) -> None:
        super().__init__(dtype="float32")
        weight = tensors(f"{name}.weight")
        self.dense = FrozenDense(weight.reshape(len(weight), -1))
        self.bias = frozen(tensors(f"{name}.bias"))
        self.built = True

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        return self.dense(rows) + self.bias


class LayerNorm(keras.layers.Layer):
    """Keras's own converts to twice the passes over memory, some outside LiteRT's fast kernels."""

    def __init__(self, tensors: Tensors, name: str) -> None:
        super().__init__(dtype="float32")
        self.scale, self.bias = (frozen(tensors(f"{name}.{part}")) for part in ("weight", "bias"))
        self.built = True

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        centred = rows - tf.reduce_mean(rows, -1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
        return centred * tf.math.rsqrt(variance + 1e-6) * self.scale + self.bias


class FrozenDense(keras.layers.Layer):
    """y = x W, for a pretrained `weight` of shape [outputs, inputs]."""

    def __init__(self, weight: np.ndarray, dtype: str = "float32") -> None:
        super().__init__(dtype="float32", autocast=False)
        self._w = frozen(weight, dtype)
        self.built = True

    def call(self, x: tf.Tensor, *_: object) -> tf.Tensor:
        return product(x, self._w, self._w.dtype)


def frozen(values: np.ndarray, dtype: str = "float32") -> keras.Variable:
    return keras.Variable(values.astype(dtype), dtype=dtype, trainable=False)


def product(x: tf.Tensor, weight: keras.Variable, dtype: str) -> tf.Tensor:
    return tf.matmul(tf.cast(x, dtype), tf.cast(weight.value, dtype), transpose_b=True)
