"""Strings as tensors. The patterns are RE2's, which cannot look ahead and whose \\w is ASCII."""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from mscap_tf.vlm.hashing import mix_in
from mscap_tf.vlm.rules import MAX_OVERLAP

LETTER, NO_LETTER = r"[\pL\pN_]", r"[^\pL\pN_]"
_WORD = f"{LETTER}+(?:['\u2019]{LETTER}+)*"


def valid(text: tf.Tensor) -> tf.Tensor:
    """Bytes that are not UTF-8 become the replacement character."""
    return tf.strings.unicode_transcode(text, "UTF-8", "UTF-8")


def folded(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.lower(text, "utf-8")


def spaced(text: tf.Tensor) -> tf.Tensor:
    """Leaves only the words, each with a space of its own on both sides."""
    return tf.strings.regex_replace(text, f"({_WORD})|{NO_LETTER}", r" \1 ")


def words_of(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.split(spaced(folded(text)))


def repeats(text: tf.Tensor) -> tf.Tensor:
    words = words_of(text)
    pairs = words[:-1] + " " + words[1:]
    return tf.size(tf.unique(pairs).y) < tf.size(pairs)


def has(text: tf.Tensor, pattern: str | tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_full_match(text, "(?s).*(?:" + pattern + ").*")


def either(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(sorted(words))})"


def is_in(items: tf.Tensor | list[str], others: tf.Tensor | list[str]) -> tf.Tensor:
    return tf.reduce_any(tf.equal(tf.expand_dims(items, -1), others), -1)


def mixed_with(state: tf.Tensor | int, text: tf.Tensor) -> tf.Tensor:
    """Goes on with `hashing.mixed` over the text's bytes."""
    values = tf.cast(tf.io.decode_raw(text, tf.uint8), tf.int64)
    return tf.while_loop(
        lambda place, _: place < tf.size(values),
        lambda place, state: (place + 1, mix_in(state, values[place])),
        (0, tf.cast(state, tf.int64)),
    )[1]


def distinct(texts: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """The first `count` texts that are not empty, and that `rules.is_new` beside those before."""
    texts = tf.boolean_mask(texts, texts != "")
    words, size = words_of(texts), tf.size(texts)
    known, numbers = tf.unique(words.values, tf.int64)
    places = tf.stack([words.value_rowids(), numbers], 1)
    shape = tf.cast(tf.stack([size, tf.size(known)]), tf.int64)
    sets = tf.minimum(tf.scatter_nd(places, tf.ones_like(numbers, tf.float32), shape), 1)
    shared, sizes = tf.matmul(sets, sets, transpose_b=True), tf.reduce_sum(sets, 1)
    alike = shared >= MAX_OVERLAP * (sizes[:, None] + sizes - shared)

    def consider(place: tf.Tensor, kept: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        is_new = ~tf.reduce_any(alike[place] & kept)
        return place + 1, tf.tensor_scatter_nd_update(kept, [[place]], [is_new])

    start = np.int32(0), tf.zeros([size], tf.bool)
    _, kept = tf.while_loop(lambda place, _: place < size, consider, start)
    return tf.boolean_mask(texts, kept)[:count]
