"""What a caption may not say. The patterns are RE2's, which cannot look ahead."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from mscap_tf.data import politeness
from mscap_tf.data.politeness import NEVER, PEOPLE
from mscap_tf.support.hashing import mix_in
from mscap_tf.vlm.rules import (
    CHILD,
    CONTROL,
    HARMLESS_ALONE,
    MAX_OVERLAP,
    OPENERS,
    PLURALS,
    ROMANCE,
    with_plurals,
)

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


_NOTHING = r"[^\s\S]"


class Rules(NamedTuple):
    """Scalars: two patterns, and whether adjectives that insult only people are checked."""

    blocked: tf.Tensor
    unkind: tf.Tensor
    about_people: tf.Tensor


RULES = Rules(tf.TensorSpec([], tf.string), tf.TensorSpec([], tf.string), tf.TensorSpec([], bool))


def has_child(text: tf.Tensor) -> tf.Tensor:
    return has(folded(text), CHILD)


def rules_for(scene: tf.Tensor, blocked: tf.Tensor, styled: tf.Tensor) -> Rules:
    known, child = words_of(scene), has_child(scene)
    about_people = tf.reduce_any(is_in(known, sorted(PEOPLE))) | child
    words = sorted(NEVER | ROMANCE)
    always, beside_people, to_a_child = (
        tf.constant([word in own for word in words])
        for own in (NEVER - HARMLESS_ALONE, NEVER, ROMANCE)
    )
    unkind = always | (beside_people & about_people) | (to_a_child & child & styled)
    forms = tf.boolean_mask([either(with_plurals(w)) for w in words], unkind & ~is_in(words, known))
    return Rules(_whole_words(_forms(blocked)), _whole_words(forms), about_people & styled)


def allows(rules: Rules, text: tf.Tensor, is_whole: tf.Tensor) -> tf.Tensor:
    text = folded(valid(text))
    ended = tf.where(is_whole, text, tf.strings.regex_replace(text, f"{LETTER}+$", ""))
    broken = has(text, f"{CONTROL}|\ufffd[^\ufffd]") | (is_whole & has(text, "\ufffd"))
    refused = has(text, rules.blocked) | has(ended, rules.unkind)
    return ~(broken | refused | (rules.about_people & _insults(ended)))


def has_a_name(text: tf.Tensor, context: tf.Tensor) -> tf.Tensor:
    """True too if the context has none."""
    words = tf.strings.split(spaced(context))
    names = tf.boolean_mask(words, has(words, r"^\p{Lu}") & ~is_in(words, sorted(OPENERS)))
    return has(text, tf.strings.reduce_join(names, separator="|"))


def _insults(text: tf.Tensor) -> tf.Tensor:
    def word(among: frozenset[str]) -> str:
        return f" +{either(among)} "

    words = tf.strings.regex_replace(spaced(text), word(NEVER), "")
    unkind = word(politeness.NOT_OF_PEOPLE)
    linked = f"{word(politeness.LINKING)}(?:{word(politeness.INTENSIFIERS)})*{unkind}"
    phrases = tf.strings.regex_replace(words, word(politeness.PHRASE_ENDS), "|")
    return has(words, linked) | has(phrases, f"{unkind}[^|]*{word(PEOPLE)}")


def _forms(words: tf.Tensor) -> tf.Tensor:
    words = folded(valid(words))
    bare = tf.strings.regex_replace(words, f"^{NO_LETTER}+|{NO_LETTER}+$", "")
    words = tf.where(bare == "", words, bare)
    forms = [words, *(tf.strings.regex_replace(words, *plural, False) for plural in PLURALS)]
    return tf.strings.regex_replace(tf.unique(tf.concat(forms, 0)).y, "[[:punct:]]", r"\\\0")


def _whole_words(patterns: tf.Tensor) -> tf.Tensor:
    any_of = tf.strings.reduce_join(tf.concat([patterns, [_NOTHING]], 0), separator="|")
    return f"(?:^|{NO_LETTER})(?:" + any_of + f")(?:$|{NO_LETTER})"
