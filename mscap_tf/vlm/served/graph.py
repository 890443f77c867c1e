"""SmolVLM with an adapter, as a `ServingGraph`."""

from functools import partial
from typing import Any

import tensorflow as tf

from mscap_tf.model import ServingGraph
from mscap_tf.vlm.adapter import Adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.model import SEED_SQUARES
from mscap_tf.vlm.served.search import traced_once
from mscap_tf.vlm.served.writer import REQUEST, Request, Writer
from mscap_tf.vlm.vision import VisionTower

_BITS = SEED_SQUARES**2


def serving_graph(backbone: Backbone, adapter: Adapter) -> ServingGraph:
    """An encoding is the photo's tokens, and one more row with the bits of its seed."""
    sizes, tower = backbone.sizes, VisionTower(backbone.sizes, backbone.tensor)
    rows = REQUEST._replace(
        **{
            name: tf.TensorSpec([None], getattr(REQUEST, name).dtype)
            for name in REQUEST._fields[:3]
        }
    )
    encodings = tf.TensorSpec([None, sizes.photo_tokens + 1, sizes.width])
    write = traced_once(partial(_write, Writer(backbone, adapter)), encodings, rows)

    def see(pixels: tf.Tensor) -> tf.Tensor:
        bits = tf.pad(_seed_bits(pixels), [[0, sizes.width - _BITS]])
        return tf.concat([tower(pixels), bits[None]], 0)

    def generate(encodings: tf.Tensor, styles: tf.Tensor, *controls: tf.Tensor) -> tf.Tensor:
        voices = tf.gather(adapter.styles, styles)
        return write(encodings, Request(voices, tf.zeros_like(voices), 0 * styles, *controls))

    def compose(encodings: tf.Tensor, *by_row: tf.Tensor) -> tf.Tensor:
        return write(encodings, Request._make([*by_row, 1.0, tf.zeros([0], tf.string), 1]))[:, 0]

    each = tf.autograph.experimental.do_not_convert(see)
    side = sizes.image_size
    encode = traced_once(
        lambda pixels: tf.map_fn(each, pixels, parallel_iterations=1),
        tf.TensorSpec([None, side, side, 3]),
    )
    return ServingGraph(side, partial(_resize, side=side), encode, generate, compose=compose)


def _write(writer: Writer, encodings: tf.Tensor, requests: Request) -> tf.Tensor:
    """Returns [B, count] strings. `requests` has a voice, context and word limit for each row."""

    def add_row(row: tf.Tensor, last: tf.Tensor, captions: tf.Tensor) -> Any:
        request = Request._make([*(each[row] for each in requests[:3]), *requests[3:]])
        photo, bits = encodings[row, :-1], tf.cast(encodings[row, -1, :_BITS], tf.int64)
        seed = tf.reduce_sum(bits * [2**place for place in range(_BITS)])
        # Neighbours that are one photo in several styles share its description.
        is_same = (row > 0) & tf.reduce_all(encodings[row] == encodings[row - 1])
        plain = tf.cond(is_same, lambda: last, lambda: writer.describe(photo, seed, request))
        texts = tf.cond(
            tf.size(plain) > 0, lambda: writer.restyle(plain, seed, request), lambda: plain
        )
        padding = tf.fill([request.count - tf.size(texts)], "")
        return row + 1, plain, tf.concat([captions, texts, padding], 0)

    *_, captions = tf.while_loop(
        lambda row, *_: row < tf.size(requests.voice),
        add_row,
        (0, *[tf.zeros([0], tf.string)] * 2),
        shape_invariants=(tf.TensorShape([]), *[tf.TensorShape([None])] * 2),
    )
    return tf.reshape(captions, [-1, requests.count])


def _resize(photo: tf.Tensor, side: int) -> tf.Tensor:
    """Across and then down, rounding each time, as Pillow does."""
    for size in ([tf.shape(photo)[0], side], [side, side]):
        photo = tf.image.resize(photo, size, "lanczos3", antialias=True)
        photo = tf.clip_by_value(tf.floor(photo + 0.5), 0, 255)
    return photo


def _seed_bits(pixels: tf.Tensor) -> tf.Tensor:
    count, side = SEED_SQUARES, pixels.shape[0] // SEED_SQUARES
    grid = tf.reshape(pixels[: count * side, : count * side], [count, side, count, -1])
    squares = tf.reshape(tf.reduce_mean(tf.cast(grid, tf.float64), [1, 3]), [-1])
    return tf.cast(squares > tf.reduce_mean(squares), tf.float32)
