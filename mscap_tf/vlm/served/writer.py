"""Describe, then restyle: one photo's captions in one voice."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from mscap_tf.support.hashing import mix_in
from mscap_tf.vlm import prompts
from mscap_tf.vlm.adapter import DESCRIBE, FACTUAL, GENERAL, Adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.describer import BEAM_SIZE, DRAWS_PER_CAPTION, UNSURE
from mscap_tf.vlm.prompts import MILD, SHORT, SHORTEST, STRONG, WORD_LIMITS
from mscap_tf.vlm.search import MAX_TOKENS
from mscap_tf.vlm.served.rules import (
    distinct,
    has_a_name,
    has_child,
    is_in,
    mixed_with,
    repeats,
    rules_for,
    valid,
    words_of,
)
from mscap_tf.vlm.served.search import Nodes, Plan, Searcher, Tree, traced_once
from mscap_tf.vlm.served.tokenizer import Tokenizer
from mscap_tf.vlm.writer import (
    MILD_UP_TO,
    MIN_LOG_PROBABILITY,
    MIN_PATTERN_LOG_PROBABILITY,
    ROUNDS,
    STRONG_FROM,
)


class Request(NamedTuple):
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
REQUEST = Request(_TEXT, _TEXT, _NUMBER, tf.TensorSpec([]), _TEXTS, _NUMBER)


class Writer:
    def __init__(self, backbone: Backbone, adapter: Adapter) -> None:
        self._adapter, self._prompts = adapter, prompts.Prompts(backbone)
        self._tree, tokenizer = Tree(backbone, adapter), Tokenizer(backbone)
        self._encode = traced_once(tokenizer.encode, _TEXT)
        (full_stop,) = backbone.encode(".")
        self._search = Searcher(self._tree, tokenizer.pieces, self._prompts.end, full_stop).search
        self._write = traced_once(self._write_voice, _TEXT, _SEED, REQUEST)

    def describe(self, photo: tf.Tensor, seed: tf.Tensor, request: Request) -> tf.Tensor:
        """Returns up to `request.count` descriptions, the likeliest first."""
        tree, s = self._tree, self._tree.names.index(DESCRIBE)
        before, after = map(tree.embed, (self._prompts.before_photo, self._prompts.describe))
        plain = before.shape[0] + tf.shape(photo)[0]
        node = tree.read(tree.root(), tf.concat([before, photo, after], 0), s, plain)
        rules = rules_for(tf.constant(""), request.blocked, tf.constant(False))

        def add(number: tf.Tensor, texts: tf.Tensor) -> Any:
            is_drawn = number >= 0
            plan = Plan(tf.where(is_drawn, 1, BEAM_SIZE), tf.where(is_drawn, MAX_TOKENS + 1, 0))
            own = mix_in(_first_seed(seed), tf.cast(number, tf.int64))
            found, has_ended = self._search(node, s, rules, plan, own)
            is_unsure = found.lowest_after_stop < UNSURE
            text = tf.where(is_unsure, _text(found.stop) + ".", _text(found.text))
            texts = tf.concat([texts, [tf.where(has_ended | ~is_drawn, text, "")]], 0)
            return number + 1, distinct(texts, request.count)

        return tf.while_loop(
            lambda number, texts: (
                (number < DRAWS_PER_CAPTION * request.count) & (tf.size(texts) < request.count)
            ),
            add,
            (-1, tf.zeros([0], tf.string)),
            shape_invariants=(_NUMBER.shape, _TEXTS.shape),
        )[1]

    def restyle(self, descriptions: tf.Tensor, seed: tf.Tensor, request: Request) -> tf.Tensor:
        """A styled caption that cannot be written within the limits gives way to the factual."""
        scene, plain = descriptions[0], request._replace(voice=tf.constant(FACTUAL))

        def factual() -> tf.Tensor:
            texts = tf.boolean_mask(
                descriptions, _fits(descriptions, request) & (request.context == "")
            )
            return tf.cond(
                tf.size(texts) > 0, lambda: texts, lambda: self._write(scene, seed, plain)
            )

        def styled() -> tf.Tensor:
            texts = self._write(scene, seed, request)
            return tf.cond(tf.size(texts) > 0, lambda: texts, lambda: factual()[:1])

        return tf.cond((request.voice == FACTUAL) | (request.strength == 0), factual, styled)

    def _write_voice(self, scene: tf.Tensor, seed: tf.Tensor, request: Request) -> tf.Tensor:
        variant = tf.where(request.strength >= STRONG_FROM, STRONG, "")
        variant = tf.where(request.strength <= MILD_UP_TO, MILD, variant)
        variant = tf.where(request.voice == FACTUAL, "", variant)
        is_added = self._is_added(request)
        variants = tf.cond(
            is_added, lambda: tf.constant([""]), lambda: _variants(variant, request.max_words)
        )
        count = request.count + tf.cast(is_added & (variant == STRONG), tf.int32)
        texts = self._captions(scene, seed, request._replace(count=count), variants)
        joined = tf.cond(
            variant == MILD, lambda: scene + " " + texts, lambda: texts[:-1] + " " + texts[1:]
        )
        joined = tf.boolean_mask(joined, _fits(joined, request) & is_added & (variant != ""))
        return tf.cond(tf.size(joined) > 0, lambda: joined, lambda: texts[: request.count])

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
        self, scene: tf.Tensor, seed: tf.Tensor, request: Request, variants: tf.Tensor
    ) -> tf.Tensor:
        """Tries each variant in turn, and more openings, until enough are confident."""
        tree, is_styled, tries = self._tree, request.voice != FACTUAL, ROUNDS * request.count
        is_named = is_in(request.voice, list(self._adapter.styles[1:]))
        s = tf.argmax(
            tf.where(is_named, request.voice, GENERAL) == tree.names, output_type=tf.int32
        )
        rules = rules_for(scene + " " + request.context, request.blocked, is_styled)
        read, own = (
            self._read_scene(scene, request.context),
            mixed_with(_first_seed(seed), request.voice),
        )

        is_pattern = is_in(request.voice, list(self._adapter.built_in[1:]))
        is_pattern &= ~is_in(variants[0], [MILD, STRONG])
        threshold = tf.where(
            is_pattern, np.float64(MIN_PATTERN_LOG_PROBABILITY), np.float64(MIN_LOG_PROBABILITY)
        )

        def attempt(number: tf.Tensor, texts: tf.Tensor, merits: tf.Tensor) -> Any:
            variant = variants[number // tries]
            label = tf.where(
                variant == "", request.voice, prompts.with_variant(request.voice, variant)
            )
            node = tree.read(read, tree.embed(self._encode(prompts.voice_text(label))), s)
            plan = Plan(1, tf.cast(is_styled, tf.int32), number % tries)
            found, has_ended = self._search(node, s, rules, plan, own)
            text = _text(found.text)
            text = tf.where(has_ended & _fits(text, request) & ~self._is_learned(text), text, "")
            merit = tf.minimum(found.lowest, threshold)
            merit = tf.where(self._is_added(request) & repeats(text), merit + _RAMBLES, merit)
            merit = tf.where(has_a_name(text, request.context), merit, merit + _NO_NAME)
            return number + 1, tf.concat([texts, [text]], 0), tf.concat([merits, [merit]], 0)

        def wants_more(number: tf.Tensor, texts: tf.Tensor, merits: tf.Tensor) -> tf.Tensor:
            confident = distinct(tf.boolean_mask(texts, merits == threshold), request.count)
            return (number < tries * tf.size(variants)) & (tf.size(confident) < request.count)

        _, texts, merits = tf.while_loop(
            wants_more,
            attempt,
            (0, tf.zeros([0], tf.string), tf.zeros([0], tf.float64)),
            shape_invariants=(_NUMBER.shape, _TEXTS.shape, _TEXTS.shape),
        )
        return distinct(tf.gather(texts, tf.argsort(-merits, stable=True)), request.count)

    def _is_added(self, request: Request) -> tf.Tensor:
        return is_in(request.voice, tf.constant(self._adapter.added, tf.string))

    def _is_learned(self, text: tf.Tensor) -> tf.Tensor:
        digest = mixed_with(1, tf.strings.reduce_join(words_of(text), separator=" "))
        return is_in(digest, np.array(sorted(self._adapter.learned_sentences), np.int64))


def _first_seed(photo_seed: tf.Tensor) -> tf.Tensor:
    """A served request has no seed of its own, so it is the default, 0."""
    return mix_in(mix_in(1, photo_seed), 0)


def _text(content: tf.Tensor) -> tf.Tensor:
    return tf.strings.strip(valid(content))


def _variants(variant: tf.Tensor, limit: tf.Tensor) -> tf.Tensor:
    is_long = limit > WORD_LIMITS[SHORT]
    used = [
        is_long | (limit == 0),
        is_long & (variant != ""),
        limit > WORD_LIMITS[SHORTEST],
        limit > 0,
    ]
    return tf.boolean_mask(tf.stack([variant, "", SHORT, SHORTEST]), used)


def _fits(texts: tf.Tensor, request: Request) -> tf.Tensor:
    marks = tf.strings.regex_replace(texts, r"\s*\S+\s*", "x")
    return (tf.strings.length(marks) <= request.max_words) | (request.max_words == 0)
