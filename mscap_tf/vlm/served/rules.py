"""What a caption may not say."""

from typing import NamedTuple

import tensorflow as tf

from mscap_tf.data import politeness
from mscap_tf.data.politeness import NEVER, PEOPLE
from mscap_tf.vlm.rules import (
    CHILD,
    CONTROL,
    HARMLESS_ALONE,
    OPENERS,
    PLURALS,
    ROMANCE,
    with_plurals,
)
from mscap_tf.vlm.served.text import (
    LETTER,
    NO_LETTER,
    either,
    folded,
    has,
    is_in,
    spaced,
    valid,
    words_of,
)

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
