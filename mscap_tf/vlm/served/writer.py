"""Describe, then restyle: one photo's captions in one voice."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from mscap_tf.vlm import prompts
from mscap_tf.vlm.adapter import DESCRIBE, FACTUAL, GENERAL, Adapter
from mscap_tf.vlm.base import Base
from mscap_tf.vlm.describer import BEAM_SIZE, DRAWS_PER_CAPTION, UNSURE
from mscap_tf.vlm.hashing import mix_in
from mscap_tf.vlm.prompts import MILD, SHORT, SHORTEST, STRONG, WORD_LIMITS
from mscap_tf.vlm.search import MAX_TOKENS
from mscap_tf.vlm.served.rules import has_a_name, has_child, rules_for
from mscap_tf.vlm.served.search import Plan, Searcher
from mscap_tf.vlm.served.text import distinct, is_in, mixed_with, repeats, valid, words_of
from mscap_tf.vlm.served.tokenizer import Tokenizer
from mscap_tf.vlm.served.tree import Nodes, Tree, traced_once
from mscap_tf.vlm.writer import DOUBT, MILD_UP_TO, PATTERN_DOUBT, ROUNDS, STRONG_FROM


class Wish(NamedTuple):
    """`blocked` is a vector, and the rest are scalars. A `max_words` of 0 is no limit."""

    voice: tf.Tensor
    context: tf.Tensor
    max_words: tf.Tensor
    strength: tf.Tensor
    blocked: tf.Tensor
    count: tf.Tensor


_TEXT, _TEXTS = tf.TensorSpec([], tf.string), tf.TensorSpec([None], tf.string)
_NUMBER, _SEED = tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.int64)
_NO_NAME, _RAMBLES = -1000, -100
WISH = Wish(_TEXT, _TEXT, _NUMBER, tf.TensorSpec([]), _TEXTS, _NUMBER)


class Writer:
    def __init__(self, base: Base, adapter: Adapter) -> None:
        self._adapter, self._prompts = adapter, prompts.Prompts(base)
        self._tree, tokenizer = Tree(base, adapter), Tokenizer(base)
        self._encode = traced_once(tokenizer.encode, _TEXT)
        (full_stop,) = base.encode(".")
        self._search = Searcher(self._tree, tokenizer.pieces, self._prompts.end, full_stop).search
        self._write = traced_once(self._write_voice, _TEXT, _SEED, WISH)

    def describe(self, photo: tf.Tensor, seed: tf.Tensor, wish: Wish) -> tf.Tensor:
        """Returns up to `wish.count` descriptions, the likeliest first."""
        tree, s = self._tree, self._tree.names.index(DESCRIBE)
        before, after = map(tree.embed, (self._prompts.before_photo, self._prompts.describe))
        plain = before.shape[0] + tf.shape(photo)[0]
        node = tree.read(tree.root(), tf.concat([before, photo, after], 0), s, plain)
        rules = rules_for(tf.constant(""), wish.blocked, tf.constant(False))

        def add(number: tf.Tensor, texts: tf.Tensor) -> Any:
            is_drawn = number >= 0
            plan = Plan(tf.where(is_drawn, 1, BEAM_SIZE), tf.where(is_drawn, MAX_TOKENS + 1, 0))
            own = mix_in(_first_seed(seed), tf.cast(number, tf.int64))
            found, has_ended = self._search(node, s, rules, plan, own)
            is_unsure = found.lowest_after_stop < UNSURE
            text = tf.where(is_unsure, _text(found.stop) + ".", _text(found.text))
            texts = tf.concat([texts, [tf.where(has_ended | ~is_drawn, text, "")]], 0)
            return number + 1, distinct(texts, wish.count)

        return tf.while_loop(
            lambda number, texts: (
                (number < DRAWS_PER_CAPTION * wish.count) & (tf.size(texts) < wish.count)
            ),
            add,
            (-1, tf.zeros([0], tf.string)),
            shape_invariants=(_NUMBER.shape, _TEXTS.shape),
        )[1]

    def restyle(self, descriptions: tf.Tensor, seed: tf.Tensor, wish: Wish) -> tf.Tensor:
        """A styled caption that cannot be written within the limits gives way to the factual."""
        scene, plain = descriptions[0], wish._replace(voice=tf.constant(FACTUAL))

        def factual() -> tf.Tensor:
            texts = tf.boolean_mask(descriptions, _fits(descriptions, wish) & (wish.context == ""))
            return tf.cond(
                tf.size(texts) > 0, lambda: texts, lambda: self._write(scene, seed, plain)
            )

        def styled() -> tf.Tensor:
            texts = self._write(scene, seed, wish)
            return tf.cond(tf.size(texts) > 0, lambda: texts, lambda: factual()[:1])

        return tf.cond((wish.voice == FACTUAL) | (wish.strength == 0), factual, styled)

    def _write_voice(self, scene: tf.Tensor, seed: tf.Tensor, wish: Wish) -> tf.Tensor:
        form = tf.where(wish.strength >= STRONG_FROM, STRONG, "")
        form = tf.where(wish.strength <= MILD_UP_TO, MILD, form)
        form = tf.where(wish.voice == FACTUAL, "", form)
        is_added = self._is_added(wish)
        forms = tf.cond(is_added, lambda: tf.constant([""]), lambda: _forms(form, wish.max_words))
        count = wish.count + tf.cast(is_added & (form == STRONG), tf.int32)
        texts = self._captions(scene, seed, wish._replace(count=count), forms)
        joined = tf.cond(
            form == MILD, lambda: scene + " " + texts, lambda: texts[:-1] + " " + texts[1:]
        )
        joined = tf.boolean_mask(joined, _fits(joined, wish) & is_added & (form != ""))
        return tf.cond(tf.size(joined) > 0, lambda: joined, lambda: texts[: wish.count])

    def _read_scene(self, scene: tf.Tensor, context: tf.Tensor) -> Nodes:
        tree, general = self._tree, self._tree.names.index(GENERAL)
        facts = tf.where(context == "", "", prompts.facts_text(context))
        tokens = tf.concat(
            [[self._prompts.start], self._encode(prompts.scene_text(scene, facts))], 0
        )
        node = tree.read(tree.root(), tree.embed(tokens), general)
        kind = tf.argmax(node.log_probabilities[0], output_type=tf.int32)
        kind = tf.where(has_child(scene), self._prompts.answer(prompts.CHILD_KIND)[0], kind)
        return tree.read(
            node, tree.embed(tf.concat([[kind], self._prompts.after_kind], 0)), general
        )

    def _captions(
        self, scene: tf.Tensor, seed: tf.Tensor, wish: Wish, forms: tf.Tensor
    ) -> tf.Tensor:
        """Tries each form in turn, and more of its openings, until there are enough sound ones."""
        tree, is_styled, tries = self._tree, wish.voice != FACTUAL, ROUNDS * wish.count
        is_named = is_in(wish.voice, list(self._adapter.styles[1:]))
        s = tf.argmax(tf.where(is_named, wish.voice, GENERAL) == tree.names, output_type=tf.int32)
        rules = rules_for(scene + " " + wish.context, wish.blocked, is_styled)
        read, own = self._read_scene(scene, wish.context), mixed_with(_first_seed(seed), wish.voice)

        is_pattern = is_in(wish.voice, list(self._adapter.built_in[1:]))
        is_pattern &= ~is_in(forms[0], [MILD, STRONG])
        doubt = tf.where(is_pattern, np.float64(PATTERN_DOUBT), np.float64(DOUBT))

        def attempt(number: tf.Tensor, texts: tf.Tensor, merits: tf.Tensor) -> Any:
            form = forms[number // tries]
            label = tf.where(form == "", wish.voice, prompts.with_form(wish.voice, form))
            node = tree.read(read, tree.embed(self._encode(prompts.voice_text(label))), s)
            plan = Plan(1, tf.cast(is_styled, tf.int32), number % tries)
            found, has_ended = self._search(node, s, rules, plan, own)
            text = _text(found.text)
            text = tf.where(has_ended & _fits(text, wish) & ~self._is_learned(text), text, "")
            merit = tf.minimum(found.lowest, doubt)
            merit = tf.where(self._is_added(wish) & repeats(text), merit + _RAMBLES, merit)
            merit = tf.where(has_a_name(text, wish.context), merit, merit + _NO_NAME)
            return number + 1, tf.concat([texts, [text]], 0), tf.concat([merits, [merit]], 0)

        def wants_more(number: tf.Tensor, texts: tf.Tensor, merits: tf.Tensor) -> tf.Tensor:
            sound = distinct(tf.boolean_mask(texts, merits == doubt), wish.count)
            return (number < tries * tf.size(forms)) & (tf.size(sound) < wish.count)

        _, texts, merits = tf.while_loop(
            wants_more,
            attempt,
            (0, tf.zeros([0], tf.string), tf.zeros([0], tf.float64)),
            shape_invariants=(_NUMBER.shape, _TEXTS.shape, _TEXTS.shape),
        )
        return distinct(tf.gather(texts, tf.argsort(-merits, stable=True)), wish.count)

    def _is_added(self, wish: Wish) -> tf.Tensor:
        return is_in(wish.voice, tf.constant(self._adapter.added, tf.string))

    def _is_learned(self, text: tf.Tensor) -> tf.Tensor:
        digest = mixed_with(1, tf.strings.reduce_join(words_of(text), separator=" "))
        return is_in(digest, np.array(sorted(self._adapter.learned_sentences), np.int64))


def _first_seed(photo_seed: tf.Tensor) -> tf.Tensor:
    """A served request has no seed of its own, so it is the default, 0."""
    return mix_in(mix_in(1, photo_seed), 0)


def _text(content: tf.Tensor) -> tf.Tensor:
    return tf.strings.strip(valid(content))


def _forms(form: tf.Tensor, limit: tf.Tensor) -> tf.Tensor:
    is_long = limit > WORD_LIMITS[SHORT]
    used = [
        is_long | (limit == 0),
        is_long & (form != ""),
        limit > WORD_LIMITS[SHORTEST],
        limit > 0,
    ]
    return tf.boolean_mask(tf.stack([form, "", SHORT, SHORTEST]), used)


def _fits(texts: tf.Tensor, wish: Wish) -> tf.Tensor:
    marks = tf.strings.regex_replace(texts, r"\s*\S+\s*", "x")
    return (tf.strings.length(marks) <= wish.max_words) | (wish.max_words == 0)
