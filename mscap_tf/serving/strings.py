"""Words and patterns in core ops. The patterns are RE2's, which cannot look ahead."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import tensorflow as tf

from mscap_tf.data.words import MAX_OVERLAP, NOT_NAMING, OPENERS, PLURALS
from mscap_tf.support.hashing import mix_in

LETTER, NO_LETTER = r"[\pL\pN_]", r"[^\pL\pN_]"
_WORD = f"{LETTER}+(?:['\u2019]{LETTER}+)*"
_NOTHING = r"[^\s\S]"

kept = partial(tf.Variable, trainable=False)  # A constant would be copied into each signature.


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


def has(text: tf.Tensor, pattern: str | tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_full_match(text, "(?s).*(?:" + pattern + ").*")


def either(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(sorted(words))})"


def is_in(items: tf.Tensor | list[str], others: tf.Tensor | list[str]) -> tf.Tensor:
    return tf.reduce_any(tf.equal(tf.expand_dims(items, -1), others), -1)


def place_of(item: tf.Tensor, others: list[str]) -> tf.Tensor:
    """It is 0 if the item is not among them."""
    return tf.argmax(tf.cast(item == others, tf.int32), output_type=tf.int32)


def capitalized(text: tf.Tensor) -> tf.Tensor:
    first = tf.strings.substr(text, 0, 1, unit="UTF8_CHAR")
    return tf.strings.upper(first, "utf-8") + tf.strings.regex_replace(text, "^.", "")


def mixed_with(state: tf.Tensor | int, text: tf.Tensor) -> tf.Tensor:
    """Goes on with `hashing.mixed` over the text's bytes."""
    values = tf.cast(tf.io.decode_raw(text, tf.uint8), tf.int64)
    return tf.while_loop(
        lambda place, _: place < tf.size(values),
        lambda place, state: (place + 1, mix_in(state, values[place])),
        (0, tf.cast(state, tf.int64)),
    )[1]


def distinct(texts: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """The first `count` texts that are not empty, and no earlier one with a word changed."""
    texts = tf.boolean_mask(texts, texts != "")
    words, size = words_of(texts), tf.size(texts)
    known, numbers = tf.unique(words.values, tf.int64)
    places = tf.stack([words.value_rowids(), numbers], 1)
    shape = tf.cast(tf.stack([size, tf.size(known)]), tf.int64)
    sets = tf.minimum(tf.scatter_nd(places, tf.ones_like(numbers, tf.float32), shape), 1)
    shared, sizes = tf.matmul(sets, sets, transpose_b=True), tf.reduce_sum(sets, 1)
    alike = shared >= MAX_OVERLAP * (sizes[:, None] + sizes - shared)

    def consider(place: tf.Tensor, chosen: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        is_new = ~tf.reduce_any(alike[place] & chosen)
        return place + 1, tf.tensor_scatter_nd_update(chosen, [[place]], [is_new])

    start = np.int32(0), tf.zeros([size], tf.bool)
    _, chosen = tf.while_loop(lambda place, _: place < size, consider, start)
    return tf.boolean_mask(texts, chosen)[:count]


def has_a_name(texts: tf.Tensor, context: tf.Tensor) -> tf.Tensor:
    words = tf.strings.split(spaced(context))
    names = tf.boolean_mask(words, has(words, r"^\p{Lu}") & ~is_in(words, sorted(OPENERS)))
    return has(tf.strings.regex_replace(texts, NOT_NAMING, ""), whole_words(names))


def any_of(words: tf.Tensor) -> tf.Tensor:
    """A pattern that finds any of `words` or their regular plurals in folded text."""
    words = folded(valid(words))
    bare = tf.strings.regex_replace(words, f"^{NO_LETTER}+|{NO_LETTER}+$", "")
    words = tf.where(bare == "", words, bare)
    forms = [words, *(tf.strings.regex_replace(words, *plural, False) for plural in PLURALS)]
    forms = tf.unique(tf.concat(forms, 0)).y
    return whole_words(tf.strings.regex_replace(forms, "[[:punct:]]", r"\\\0"))


def whole_words(patterns: tf.Tensor) -> tf.Tensor:
    any_of = tf.strings.reduce_join(tf.concat([patterns, [_NOTHING]], 0), separator="|")
    return f"(?:^|{NO_LETTER})(?:" + any_of + f")(?:$|{NO_LETTER})"


def word_counts(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(tf.strings.regex_replace(texts, r"\s*\S+\s*", "x"))


def first_of(*groups: tf.Tensor) -> tf.Tensor:
    """The first of these vectors that is not empty."""
    first, *others = groups
    return (
        tf.cond(tf.size(first) > 0, lambda: first, lambda: first_of(*others)) if others else first
    )
