"""SmolVLM with an adapter and a memory, as a `ServingGraph`. An encoding is a `Reading`."""

from collections.abc import Mapping
from functools import partial

import tensorflow as tf

from mscap_tf.memory import critic, served
from mscap_tf.memory.added.style import Style
from mscap_tf.memory.encoder import PhotoEncoder
from mscap_tf.memory.matching import Match
from mscap_tf.memory.served import Reading, Recall, Request, each_row, resized
from mscap_tf.memory.store import Memory
from mscap_tf.model import ServingGraph
from mscap_tf.serving.strings import is_in, words_of
from mscap_tf.siglip.towers import ImageTower
from mscap_tf.vlm.adapter import Adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.describer import (
    CHECKED_SCENES,
    MIN_PRINT_SHARE,
    OPENING_SCENES,
    PRINT,
    TEMPERATURES,
    with_words,
)
from mscap_tf.vlm.model import SEED_SQUARES
from mscap_tf.vlm.served.search import traced_once
from mscap_tf.vlm.served.writer import Writer
from mscap_tf.vlm.vision import VisionTower

_TEXTS = tf.TensorSpec([None], tf.string)
_REQUESTS = Request(
    _TEXTS,
    _TEXTS,
    tf.TensorSpec([None], tf.int32),
    tf.TensorSpec([]),
    _TEXTS,
    tf.TensorSpec([], tf.int32),
)


def serving_graph(
    backbone: Backbone,
    adapter: Adapter,
    memory: tuple[Memory, PhotoEncoder] | None,
    added: Mapping[str, Style],
) -> ServingGraph:
    tower, writer = VisionTower(backbone.sizes, backbone.tensor), Writer(backbone, adapter)
    recall, features, spec = None, None, served.reading_spec(2 * len(TEMPERATURES), 0, 0)
    read, styles = partial(_unchecked, writer), (*adapter.styles, *added)
    if memory:
        recall = Recall(memory[0], added)
        features = served.feature_graph(recall, styles)
        texts = 2 * (len(TEMPERATURES) + OPENING_SCENES) + 1  # whole, cut, and with its print
        spec = served.reading_spec(texts, CHECKED_SCENES + 2, recall.feature_size)
        read = partial(_checked, writer, recall, memory[1].tower)
    readings = tf.nest.map_structure(lambda e: tf.TensorSpec([None, *e.shape], e.dtype), spec)
    rows = traced_once(served.Composer(recall, writer, styles).rows, readings, _REQUESTS)

    def compose(readings: Reading, *by_row: tf.Tensor) -> tf.Tensor:
        return rows(readings, Request._make([*by_row, 1.0, tf.zeros([0], tf.string), 1]))[:, 0]

    side = backbone.sizes.image_size
    encode = traced_once(
        lambda photos: each_row(lambda each: read(each, tower(each)), photos, spec),
        tf.TensorSpec([None, side, side, 3]),
    )
    generate = served.in_styles(rows, styles)
    return ServingGraph(side, partial(resized, side=side), encode, generate, compose, features)


def _unchecked(writer: Writer, pixels: tf.Tensor, tokens: tf.Tensor) -> Reading:
    texts = writer.offer(tokens, tf.zeros([0], tf.string)).texts
    nothing = Match(tf.zeros([0], tf.int32), tf.zeros([0, critic.GRADES]))
    return Reading(texts, nothing, _seed(pixels), tf.zeros([0]))


def _checked(
    writer: Writer, recall: Recall, siglip: ImageTower, pixels: tf.Tensor, tokens: tf.Tensor
) -> Reading:
    matcher = recall.matcher
    features = siglip(resized(pixels, siglip.image_size)[None])[0]
    near = matcher.nearby(features)
    match = matcher.match(near, CHECKED_SCENES)
    offer = writer.offer(tokens, tf.gather(recall.sentences, match.scenes))
    match, chances = matcher.checked(near, match, offer, recall.word_ids(offer.texts))
    descriptions = recall.reading(match, offer.texts, chances, features).descriptions
    is_print = served.has(tf.gather(recall.sentences, near.scenes), PRINT)
    share = tf.reduce_sum(tf.boolean_mask(near.shares, is_print))
    words = tf.cond(
        (share > MIN_PRINT_SHARE) | tf.reduce_any(served.has(descriptions, PRINT)),
        lambda: writer.main_words(tokens),
        lambda: tf.constant(""),
    )
    is_news = ~tf.reduce_all(is_in(words_of(words), words_of(descriptions[0])))
    printed = tf.reshape(tf.where(is_news, with_words(descriptions[0], words), ""), [1])
    return Reading(tf.concat([printed, descriptions], 0), match, _seed(pixels), features)


def _seed(pixels: tf.Tensor) -> tf.Tensor:
    count, side = SEED_SQUARES, pixels.shape[0] // SEED_SQUARES
    grid = tf.reshape(pixels[: count * side, : count * side], [count, side, count, -1])
    squares = tf.reshape(tf.reduce_mean(tf.cast(grid, tf.float64), [1, 3]), [-1])
    bits = tf.cast(squares > tf.reduce_mean(squares), tf.int64)
    return tf.reduce_sum(bits * [2**place for place in range(count**2)])
