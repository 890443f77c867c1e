"""`vlm/describer.py` and `vlm/writer.py` again, in core ops."""

from typing import Any

import numpy as np
import tensorflow as tf

from mscap_tf.memory import tact
from mscap_tf.memory.composer import MILD_UP_TO, STRONG_FROM
from mscap_tf.memory.matching import Offer
from mscap_tf.memory.served import Request, each_row, has, is_within
from mscap_tf.serving.strings import (
    distinct,
    folded,
    has_a_name,
    is_in,
    mixed_with,
    place_of,
    words_of,
)
from mscap_tf.support.hashing import mixed
from mscap_tf.vlm import describer, prompts, writer
from mscap_tf.vlm.adapter import DESCRIBE, GENERAL, Adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.describer import OPENING_SCENES, TEMPERATURES
from mscap_tf.vlm.prompts import MILD, SHORT, SHORTEST, STRONG, WORD_LIMITS, Probe
from mscap_tf.vlm.search import MAX_TOKENS
from mscap_tf.vlm.served.rules import is_allowed, repeats
from mscap_tf.vlm.served.search import (
    UNTUNED,
    Drafts,
    Nodes,
    RowWriter,
    Sentences,
    Tree,
    drawn_tokens,
    log_odds,
    traced_once,
)
from mscap_tf.vlm.served.tokenizer import Tokenizer

_VECTOR = tf.TensorShape([None])


class Writer:
    def __init__(self, backbone: Backbone, adapter: Adapter) -> None:
        self._adapter, self._prompts = adapter, prompts.Prompts(backbone)
        self._tree, tokenizer = Tree(backbone, adapter), Tokenizer(backbone)
        self._encode = traced_once(tokenizer.encode, tf.TensorSpec([], tf.string))
        end, full_stop = self._prompts.end, self._prompts.full_stop
        self._rows = RowWriter(self._tree, tokenizer.pieces, end, full_stop)

    def offer(self, photo: tf.Tensor, scenes: tf.Tensor) -> Offer:
        tree, s, own = self._tree, self._tree.names.index(DESCRIBE), self._prompts
        seen = self._look(photo)
        node = tree.read(seen, tree.embed(own.describe), s)
        begun = [tf.strings.regex_replace(e, ".$", "") for e in tf.unstack(scenes[:OPENING_SCENES])]
        openings = [tf.zeros([0], tf.int32)] * len(TEMPERATURES)
        openings += [self._encode(" " + each) for each in begun]
        temperatures = tf.constant([*TEMPERATURES, *[0.0] * len(begun)])
        padded = tf.ragged.stack(openings).to_tensor(-1)
        seeds = tf.range(len(openings), dtype=tf.int64)
        written = self._rows.write(
            node, s, Drafts(padded, temperatures, seeds, describer.MAX_TOKENS)
        )
        texts, measures = self._whole_and_cut(written, tf.reduce_any(padded >= 0, 1))

        count = 2 * len(openings)
        people = tf.reduce_any(has(texts, tact.ANYONE))
        kept = is_allowed(texts, tf.constant(""), people, tf.constant(False))
        texts = tf.where(kept & ~has(texts, describer.GUESSES), texts, "")
        texts, measures = tf.ensure_shape(texts, [count]), tf.ensure_shape(measures, [count, 4])
        odds = self._odds(seen, tf.concat([texts, scenes], 0)) if begun else tf.zeros([count])
        return Offer(texts, measures, odds[:count], odds[count:])

    def main_words(self, photo: tf.Tensor) -> tf.Tensor:
        own, no = self._prompts, tf.constant(False)
        node = self._untuned(self._look(photo), self._tree.embed(own.main_words))
        limit = describer.MAX_PRINT_TOKENS
        draft = Drafts(tf.zeros([1, 0], tf.int32), tf.zeros([1]), tf.zeros([1], tf.int64), limit)
        read = self._rows.write(node, UNTUNED, draft)
        is_sure = read.scores > describer.MIN_PRINT_SCORE
        is_sure |= is_in(read.tokens, tf.constant([own.end, own.full_stop]))
        text = self._rows.whole_texts(read)[0]
        kept = tf.reduce_all(is_sure) & ~has(text, describer.NO_WORDS)
        kept &= tf.strings.regex_full_match(text, describer.BARE_WORDS)
        kept &= is_allowed(text, tf.constant(""), no, no)
        return tf.where(kept, tf.strings.regex_replace(text, describer.BARE_WORDS, r"\1"), "")

    def sounds_sad(self, context: tf.Tensor) -> tf.Tensor:
        is_listed = has(context, tact.SORROW_TOLD)
        if not (sorrow := self._prompts.sorrow):
            return is_listed
        values = self._probe(prompts.SAD, context).cache[1::2, :, -self._prompts.reply_length :]
        total = tf.reduce_sum(tf.reduce_mean(values, 2) * sorrow[0])
        return total + prompts.LISTED_SORROW * tf.cast(is_listed, tf.float32) > sorrow[1]

    def sounds_flirtatious(self, voice: tf.Tensor) -> tf.Tensor:
        if not self._adapter.memory:
            return tf.constant(False)
        odds = log_odds(self._probe(prompts.FLIRTATIOUS, voice), *self._prompts.flirting_or_not)
        return odds > prompts.MIN_FLIRTING_ODDS

    def knows_strength(self, voice: tf.Tensor) -> tf.Tensor:
        return ~is_in(voice, tf.constant(self._adapter.added, tf.string))

    def write(
        self, scene: tf.Tensor, seed: tf.Tensor, request: Request, situation: tact.Situation
    ) -> tf.Tensor:
        tree, voice, context = self._tree, request.voice, request.context
        name = tf.where(is_in(voice, list(self._adapter.styles)), voice, GENERAL)
        s = place_of(name, tree.names)
        read, seed = self._read_scene(scene, context), mixed_with(mixed(seed, 0), voice)
        is_added = ~self.knows_strength(voice)
        variants = tf.cond(is_added, lambda: tf.constant([""]), lambda: _variants(request))
        is_pattern = is_in(voice, list(self._adapter.built_in)) & ~is_in(
            variants[0], [MILD, STRONG]
        )
        enough = tf.where(
            is_pattern, writer.MIN_PATTERN_LOG_PROBABILITY, writer.MIN_LOG_PROBABILITY
        )
        tries = writer.OPENINGS + writer.MORE_PER_CAPTION * request.count

        def attempt(number: tf.Tensor, texts: tf.Tensor, merits: tf.Tensor) -> Any:
            variant = variants[number]
            label = tf.where(variant == "", voice, prompts.with_variant(voice, variant))
            node = tree.read(read, tree.embed(self._encode(prompts.voice_text(label))), s)
            openings = drawn_tokens(node.log_probabilities, tf.ones([1]), seed[None], 0)[0, :tries]
            zeros = tf.zeros_like(openings, tf.float32)
            drafts = Drafts(openings[:, None], zeros, tf.cast(zeros, tf.int64), MAX_TOKENS)
            written = self._rows.write(node, s, drafts)
            new = self._rows.whole_texts(written)
            rambles, is_learned = each_row(self._faults, new, (tf.TensorSpec([], bool),) * 2)
            kept = is_within(new, request) & ~is_learned
            kept &= written.scores[:, 0] > writer.MIN_OPENING
            kept &= is_allowed(new, scene + " " + context, situation.people, situation.innocent)
            lacks_name = has_a_name(context, context) & ~has_a_name(new, context)
            merit = tf.minimum(tf.reduce_min(written.scores[:, 1:], 1), enough)
            merit += writer.RAMBLES * tf.cast(is_added & rambles, tf.float32)
            merit += writer.NO_NAME * tf.cast(lacks_name, tf.float32)
            new = tf.where(kept, new, "")
            return number + 1, tf.concat([texts, new], 0), tf.concat([merits, merit], 0)

        def confident(texts: tf.Tensor, merits: tf.Tensor) -> tf.Tensor:
            return distinct(tf.boolean_mask(texts, merits == enough), tf.size(texts))

        _, texts, merits = tf.while_loop(
            lambda number, *found: (
                (number < tf.size(variants)) & (tf.size(confident(*found)) < request.count)
            ),
            attempt,
            (0, tf.zeros([0], tf.string), tf.zeros([0])),
            shape_invariants=(tf.TensorShape([]), _VECTOR, _VECTOR),
        )
        best = confident(texts, merits)
        return tf.cond(
            tf.size(best) >= request.count,
            lambda: best,
            lambda: distinct(tf.gather(texts, tf.argsort(-merits, stable=True)), request.count + 1),
        )

    def _whole_and_cut(
        self, written: Sentences, is_begun: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        tokens, scores, stops = written
        places = tf.range(tf.shape(tokens)[1])
        may_stop = (stops > describer.MAY_STOP) & (places > 0) & (tokens >= 0)
        place = tf.argmax(tf.cast(may_stop, tf.int32), 1, tf.int32)
        is_cut = (place > 0) & (tf.gather(tokens, place, batch_dims=1) != self._prompts.full_stop)
        before = (places < place[:, None]) & is_cut[:, None]
        cut = tf.where(is_cut, self._rows.texts(tf.where(before, tokens, -1)) + ".", "")
        scores = tf.concat([scores, tf.where(before, scores, 0)], 0)
        flags = tf.repeat([False, True], tf.size(place)), tf.tile(is_begun, [2])
        measures = [
            tf.reduce_sum(scores, 1),
            tf.reduce_min(scores, 1),
            *tf.unstack(tf.cast(flags, tf.float32)),
        ]
        return tf.concat([self._rows.whole_texts(written), cut], 0), tf.stack(measures, 1)

    def _odds(self, seen: Nodes, texts: tf.Tensor) -> tf.Tensor:
        own, embed = self._prompts, self._tree.embed
        question = self._untuned(seen, embed(own.question))

        def ask(text: tf.Tensor) -> tf.Tensor:
            phrase = self._encode(" " + tf.strings.regex_replace(folded(text), r"\.+$", ""))
            tokens = embed(tf.concat([phrase, own.after_question], 0))
            return log_odds(self._untuned(question, tokens), *own.yes_or_no)

        asked, places = tf.unique(texts)
        odds = each_row(
            lambda text: tf.cond(text == "", lambda: 0.0, lambda: ask(text)),
            asked,
            tf.TensorSpec([]),
        )
        return tf.ensure_shape(tf.gather(odds, places), texts.shape)

    def _look(self, photo: tf.Tensor) -> Nodes:
        before = self._tree.embed(self._prompts.before_photo)
        return self._untuned(self._tree.root(), tf.concat([before, photo], 0))

    def _untuned(self, node: Nodes, tokens: tf.Tensor) -> Nodes:
        return self._tree.read(node, tokens, UNTUNED)

    def _probe(self, probe: Probe, text: tf.Tensor) -> Nodes:
        return self._untuned(self._tree.root(), self._started(probe.before + text + probe.after))

    def _started(self, text: tf.Tensor) -> tf.Tensor:
        return self._tree.embed(tf.concat([[self._prompts.start], self._encode(text)], 0))

    def _read_scene(self, scene: tf.Tensor, context: tf.Tensor) -> Nodes:
        tree, general = self._tree, self._tree.names.index(GENERAL)
        facts = tf.where(context == "", "", prompts.facts_text(context))
        node = tree.read(tree.root(), self._started(prompts.scene_text(scene, facts)), general)
        kind = tf.argmax(node.log_probabilities[0], output_type=tf.int32)
        kind = tf.where(has(scene, tact.CHILD), self._prompts.answer(prompts.CHILD_KIND)[0], kind)
        tokens = tf.concat([[kind], self._prompts.after_kind], 0)
        return tree.read(node, tree.embed(tokens), general)

    def _faults(self, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Whether it rambles, and whether it is one of the user's own sentences."""
        digest = mixed_with(1, tf.strings.reduce_join(words_of(text), separator=" "))
        learned = np.array(sorted(self._adapter.learned_sentences), np.int64)
        return repeats(text), is_in(digest, learned)


def _variants(request: Request) -> tf.Tensor:
    variant = tf.where(request.strength >= STRONG_FROM, STRONG, "")
    variant, limit = tf.where(request.strength <= MILD_UP_TO, MILD, variant), request.max_words
    is_long = limit > WORD_LIMITS[SHORT]
    used = [
        is_long | (limit == 0),
        is_long & (variant != ""),
        limit > WORD_LIMITS[SHORTEST],
        limit > 0,
    ]
    return tf.boolean_mask(tf.stack([variant, "", SHORT, SHORTEST]), used)
