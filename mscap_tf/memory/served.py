"""`composer.py` again, in core ops. A request stands alone, so there is no album and no seed."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from mscap_tf.data.records import FACTUAL
from mscap_tf.memory import served_voices, tact
from mscap_tf.memory.added.style import PLACE_COST, PLAIN_COST, Style, fitting_lines
from mscap_tf.memory.composer import BEFORE_ANOTHER, MILD_UP_TO, STRONG_FROM
from mscap_tf.memory.critic import FACTUAL_WORTH, GRADES, TRUE, Ops
from mscap_tf.memory.encoder import TOO_TALL, TOP, PhotoEncoder
from mscap_tf.memory.matching import FITS, QUICK_SCENES, Match, Matcher
from mscap_tf.memory.scenes import MAX_WORDS, SMALL_WORDS, WORD, Scenes
from mscap_tf.memory.store import Memory
from mscap_tf.model import FeatureGraph, ServingGraph
from mscap_tf.serving import strings
from mscap_tf.serving.strings import any_of, distinct, first_of, folded, has_a_name, is_in, kept

TENSORFLOW = Ops(
    constant=kept,
    take=tf.gather,
    top=lambda values, count: tf.math.top_k(values, count).indices,
    where=tf.where,
    concat=tf.concat,
    stack=tf.stack,
    max=tf.reduce_max,
    sum=tf.reduce_sum,
    float=partial(tf.cast, dtype=tf.float32),
    long=partial(tf.cast, dtype=tf.int64),
    exp=tf.exp,
    tanh=tf.tanh,
)
_BUCKETS = 2**62


class Reading(NamedTuple):
    """`descriptions` is padded with empty strings. With no memory, `match` has no scenes."""

    descriptions: tf.Tensor
    match: Match
    seed: tf.Tensor
    features: tf.Tensor


def reading_spec(texts: int, scenes: int, features: int) -> Reading:
    """For so many texts of the decoder's, scenes, and SigLIP's features."""
    match = Match(tf.TensorSpec([scenes], tf.int32), tf.TensorSpec([scenes, GRADES]))
    descriptions = tf.TensorSpec([texts + 3 * scenes], tf.string)
    return Reading(descriptions, match, tf.TensorSpec([], tf.int64), tf.TensorSpec([features]))


class Request(NamedTuple):
    """`blocked` is a vector, and the rest are scalars. A `max_words` of 0 is no limit."""

    voice: tf.Tensor
    context: tf.Tensor
    max_words: tf.Tensor
    strength: tf.Tensor
    blocked: tf.Tensor
    count: tf.Tensor


class Decoder(Protocol):
    def sounds_sad(self, context: tf.Tensor) -> tf.Tensor: ...

    def sounds_flirtatious(self, voice: tf.Tensor) -> tf.Tensor: ...

    def knows_strength(self, voice: tf.Tensor) -> tf.Tensor: ...

    def write(
        self, scene: tf.Tensor, seed: tf.Tensor, request: Request, situation: tact.Situation
    ) -> tf.Tensor: ...


class _AddedStyle:
    """Every wording is made beforehand."""

    def __init__(self, style: Style, scenes: Scenes, matcher: Matcher) -> None:
        self._matcher, self._line_count = matcher, len(scenes.line_scenes)
        self._embeddings = kept(style.embeddings)
        self._is_a_lovers = style.is_a_lovers
        lines = range(self._line_count + 1 + len(style.embeddings))
        wordings = [style.wordings(scenes, line) for line in lines]
        self._starts = kept(np.cumsum([0, *map(len, wordings)], dtype=np.int32))
        columns = zip(*(each for own in wordings for each in own), strict=True)
        self._columns = [kept(each) for each in columns]

    def captions(self, reading: Reading, request: Request, situation: tact.Situation) -> tf.Tensor:
        for_a_lover = has(request.voice, tact.FLIRTING) | self._is_a_lovers
        recalled = self._matcher.lines(reading.match, situation, for_a_lover)
        lines = fitting_lines(
            TENSORFLOW,
            self._matcher,
            self._embeddings,
            reading.features,
            recalled,
            situation.sad_photo | situation.sad_context,
            self._line_count,
        )
        lines = tf.boolean_mask(lines, lines >= 0)
        rows = tf.ragged.range(*(tf.gather(self._starts, lines + each) for each in (0, 1)))
        texts, plain, merits = (tf.gather(each, rows.values) for each in self._columns)
        may_be_whole, may_be_plain = (_is_allowed(e, request, situation) for e in (texts, plain))
        merits -= PLACE_COST * tf.cast(rows.value_rowids(), tf.int32)
        merits -= tf.where(may_be_whole, 0, PLAIN_COST)
        texts = tf.where(may_be_whole, texts, tf.where(may_be_plain, plain, ""))
        texts = tf.gather(texts, tf.math.top_k(merits, tf.size(merits)).indices)
        return tf.boolean_mask(texts, texts != "")


class Recall:
    """A memory as tensors, with the styles that were added to it."""

    def __init__(self, memory: Memory, added: Mapping[str, Style] | None = None) -> None:
        self.scenes = scenes = memory.scenes
        self.matcher = Matcher(scenes, memory.weights, TENSORFLOW)
        self.added = {n: _AddedStyle(e, scenes, self.matcher) for n, e in (added or {}).items()}
        self.feature_size = memory.weights["embeddings"].shape[1]
        self.sentences, self._styles = kept(scenes.sentences), list(scenes.captions)
        self._captions = kept([each for own in scenes.captions.values() for each in own])
        self._line_count = len(scenes.line_scenes)
        hashes = tf.strings.to_hash_bucket_fast(list(scenes.spellings), _BUCKETS).numpy()
        order = np.argsort(hashes)
        self._hashes = kept(hashes[order])
        self._ids = kept(np.asarray(list(scenes.spellings.values()), np.int32)[order])
        self._known_words = len(scenes.scene_words)

    def word_ids(self, texts: tf.Tensor) -> tf.Tensor:
        text = tf.strings.regex_replace(folded(texts), f"({WORD})|(?s:.)", r"\1 ")
        words = tf.strings.split(text)
        words = tf.ragged.boolean_mask(
            words, words.with_values(~is_in(words.values, sorted(SMALL_WORDS)))
        ).to_tensor("", shape=[texts.shape[0], MAX_WORDS])
        hashes = tf.strings.to_hash_bucket_fast(words, _BUCKETS)
        found = tf.searchsorted(self._hashes, tf.reshape(hashes, [-1]))
        found = tf.reshape(tf.minimum(found, self._hashes.shape[0] - 1), words.shape)
        unknown = self._known_words + tf.cast(hashes % 2**30, tf.int32)
        ids = tf.where(
            tf.gather(self._hashes, found) == hashes, tf.gather(self._ids, found), unknown
        )
        return tf.where(words == "", 0, ids)

    def reading(
        self, match: Match, texts: tf.Tensor, chances: tf.Tensor, features: tf.Tensor
    ) -> Reading:
        numbers, own = self.matcher.widened(match)
        texts = tf.concat([texts, tf.gather(self.sentences, numbers)], 0)
        chances = tf.concat([chances, own], 0)
        worth = tf.where(texts == "", -1.0, tf.reduce_sum(chances * FACTUAL_WORTH, 1))
        order = tf.math.top_k(worth, texts.shape[0]).indices
        fits = (tf.gather(chances[:, TRUE], order) >= FITS) | (order == order[0])
        descriptions = tf.where(fits, tf.gather(texts, order), "")
        return Reading(descriptions, match, tf.cast(match.scenes[0], tf.int64), features)

    def captions(self, reading: Reading, request: Request, situation: tact.Situation) -> tf.Tensor:
        branches = [
            (request.voice == name, partial(style.captions, reading, request, situation))
            for name, style in self.added.items()
        ]
        own = within(self._own(reading.match, request.voice, situation), request)
        return first_of(tf.case(branches, lambda: own[:0]), own) if branches else own

    def in_voice(
        self,
        library: served_voices.Library,
        named: served_voices.Named,
        reading: Reading,
        request: Request,
        situation: tact.Situation,
    ) -> tf.Tensor:
        def lines(for_a_lover: tf.Tensor) -> tf.Tensor:
            found = self.matcher.lines(reading.match, situation, for_a_lover)
            return tf.boolean_mask(found, found >= 0)

        subjects = library.subjects(lines(tf.constant(False)))
        return library.captions(
            named,
            library.recalled(named, lines(has(library.tones[named.role], tact.FLIRTING))),
            tf.boolean_mask(subjects, _is_mentionable(subjects[:, 0], request)),
            turn=reading.seed,
            is_allowed=lambda texts: _is_allowed(texts, request, situation),
        )

    def _own(self, match: Match, style: tf.Tensor, situation: tact.Situation) -> tf.Tensor:
        lines = self.matcher.lines(match, situation, has(style, tact.FLIRTING))
        knows = is_in(style, self._styles) | situation.sad_photo | situation.sad_context
        lines = tf.boolean_mask(lines, (lines >= 0) & knows)
        column = strings.place_of(style, self._styles)
        return tf.gather(self._captions, column * self._line_count + lines)


class Composer:
    def __init__(
        self, recall: Recall | None, decoder: Decoder | None, styles: Sequence[str] = ()
    ) -> None:
        """A voice that is none of `styles` is one in words, which needs a `decoder`."""
        self._recall, self._decoder, self._styles = recall, decoder, styles
        self._library = served_voices.Library(recall.scenes) if recall and decoder else None

    def rows(self, readings: Reading, requests: Request) -> tf.Tensor:
        """Returns [B, count] strings. `requests` has a voice, context and limit for each row."""

        def captions(row: tf.Tensor) -> tf.Tensor:
            request = Request._make([*(each[row] for each in requests[:3]), *requests[3:]])
            texts = self._captions(tf.nest.map_structure(lambda e: e[row], readings), request)
            return tf.concat([texts, tf.fill([request.count - tf.size(texts)], "")], 0)

        texts = each_row(
            captions, tf.range(tf.size(requests.voice)), tf.TensorSpec([None], tf.string)
        )
        return tf.reshape(texts, [-1, requests.count])

    def _captions(self, reading: Reading, request: Request) -> tf.Tensor:
        plain, context = (
            tf.boolean_mask(reading.descriptions, reading.descriptions != ""),
            request.context,
        )
        reading, no = reading._replace(descriptions=plain), tf.constant(False)
        seen, sounds_sad = tact.Evidence(no, no, no, no), no
        if self._recall:
            seen = self._recall.matcher.evidence(reading.match, unchecked=not self._decoder)
        if decoder := self._decoder:
            sounds_sad = tf.cond(context == "", lambda: no, lambda: decoder.sounds_sad(context))
        situation = tact.situation(
            seen, tf.strings.reduce_join(plain[:1]), context, sounds_sad, has
        )
        everything = tf.strings.reduce_join(plain, separator=" ")
        is_absent = tact.names_someone_absent(context, everything, situation.people, has)
        request = request._replace(context=tf.where(is_absent, "", context))
        texts = tf.cond(
            (request.voice == FACTUAL) | (request.strength == 0),
            lambda: distinct(within(plain, request), tf.size(plain)),
            lambda: self._styled(reading, request, situation),
        )
        return _with_context(texts, request)[: request.count]

    def _styled(self, reading: Reading, request: Request, situation: tact.Situation) -> tf.Tensor:
        texts, strength = tf.zeros([0], tf.string), request.strength
        if self._recall:
            texts = self._recall.captions(reading, request, situation)
        if decoder := self._decoder:
            voice, is_sad = request.voice, situation.sad_photo | situation.sad_context
            is_words = ~is_in(voice, list(self._styles)) & ~is_sad
            flirts = is_named = tf.constant(False)
            if (recall := self._recall) and (library := self._library):
                named = library.find(voice)
                is_named, recalled = is_words & named.is_found, texts
                flirts = is_named & (library.flirts[named.mood] | library.flirts[named.role])
                in_voice = partial(recall.in_voice, library, named, reading, request, situation)
                texts = tf.cond(is_named, in_voice, lambda: recalled)
            flirts |= tf.cond(
                situation.innocent & is_words & ~is_named,
                lambda: decoder.sounds_flirtatious(voice),
                lambda: tf.constant(False),
            )
            is_declined = situation.innocent & is_words & (flirts | has(voice, tact.FLIRTING))
            writes = (tf.size(texts) == 0) & ~is_sad & ~is_declined
            if self._recall and self._recall.added:
                writes &= ~is_in(voice, list(self._recall.added))
            strength = tf.where(writes & decoder.knows_strength(voice), 1.0, strength)
            found = tf.where(is_declined, "", texts)
            texts = tf.cond(
                writes, lambda: _written(decoder, reading, request, situation), lambda: found
            )
        texts = distinct(texts, tf.size(texts))
        mild = tf.reshape(within(reading.descriptions, request)[:1, None] + " " + texts, [-1])
        firsts = texts[:-1]
        for pattern, replacement in BEFORE_ANOTHER:
            firsts = tf.strings.regex_replace(firsts, pattern, replacement)
        strong = tf.boolean_mask(
            firsts + " " + texts[1:], (texts[1:] != "") & (strength >= STRONG_FROM)
        )
        joined = tf.cond(strength <= MILD_UP_TO, lambda: mild, lambda: strong)
        return first_of(within(joined, request), texts)


def _written(
    decoder: Decoder, reading: Reading, request: Request, situation: tact.Situation
) -> tf.Tensor:
    scenes = tf.boolean_mask(reading.descriptions, _is_mentionable(reading.descriptions, request))
    request = request._replace(blocked=tf.concat([request.blocked, tact.AIDS], 0))
    is_declined = situation.innocent & has(request.voice, tact.FLIRTING)
    return tf.cond(
        is_declined | (tf.size(scenes) == 0),
        lambda: scenes[:0],
        lambda: decoder.write(scenes[0], reading.seed, request, situation),
    )


def has(text: tf.Tensor, pattern: str) -> tf.Tensor:
    return strings.has(folded(text), pattern)


def within(texts: tf.Tensor, request: Request) -> tf.Tensor:
    return tf.boolean_mask(texts, is_within(texts, request))


def is_within(texts: tf.Tensor, request: Request) -> tf.Tensor:
    fits = (strings.word_counts(texts) <= request.max_words) | (request.max_words == 0)
    return fits & ~has(texts, any_of(request.blocked))


def _is_allowed(texts: tf.Tensor, request: Request, situation: tact.Situation) -> tf.Tensor:
    return is_within(texts, request) & ~(situation.innocent & has(texts, tact.NOT_BESIDE_A_CHILD))


def _is_mentionable(scenes: tf.Tensor, request: Request) -> tf.Tensor:
    return ~has(scenes, any_of(tf.concat([request.blocked, tact.AIDS], 0)))


def _with_context(texts: tf.Tensor, request: Request) -> tf.Tensor:
    context = request.context
    is_plain = strings.has(context, "^[a-z]+(?: |$)")
    lead = tf.where(is_plain, strings.capitalized(context), context)
    lead = tf.strings.regex_replace(lead, "([^.!?])$", r"\1.")
    wholes = tf.where(has_a_name(texts, context), texts, tf.strings.strip(lead + " " + texts))
    return first_of(within(wholes, request), texts)


def each_row(function: Callable[[Any], Any], rows: Any, spec: Any) -> Any:
    plain = tf.autograph.experimental.do_not_convert(function)
    return tf.map_fn(
        plain, rows, fn_output_signature=spec, parallel_iterations=1, infer_shape=False
    )


def in_styles(rows: Callable[..., tf.Tensor], names: Sequence[str]) -> Callable[..., tf.Tensor]:
    """Makes `Composer.rows` a `ServingGraph.generate`."""

    def generate(readings: Reading, styles: tf.Tensor, *controls: tf.Tensor) -> tf.Tensor:
        voices = tf.gather(names, styles)
        return rows(readings, Request(voices, tf.zeros_like(voices), 0 * styles, *controls))

    return generate


def resized(photo: tf.Tensor, side: int) -> tf.Tensor:
    """Across and then down, rounding each time, as Pillow does."""
    height, width = tf.shape(photo)[0], tf.shape(photo)[1]
    photo = photo[: tf.where(height > TOO_TALL * width, TOP * width, height)]
    for size in ([tf.shape(photo)[0], side], [side, side]):
        photo = tf.image.resize(photo, size, "lanczos3", antialias=True)
        photo = tf.clip_by_value(tf.floor(photo + 0.5), 0, 255)
    return photo


def serving_graph(
    memory: Memory, encoder: PhotoEncoder, added: Mapping[str, Style]
) -> ServingGraph:
    """An encoding is SigLIP's features."""
    features, side = (
        feature_graph(Recall(memory, added), (*memory.styles, *added)),
        encoder.image_size,
    )
    return ServingGraph(
        side, partial(resized, side=side), encoder.tower, features.generate, None, features
    )


def feature_graph(recall: Recall, styles: Sequence[str]) -> FeatureGraph:
    generate = in_styles(Composer(recall, None).rows, styles)

    def read(features: tf.Tensor) -> Reading:
        match = recall.matcher.unchecked(recall.matcher.nearby(features))
        return recall.reading(match, tf.zeros([0], tf.string), tf.zeros([0, GRADES]), features)

    def from_features(features: tf.Tensor, *rest: tf.Tensor) -> tf.Tensor:
        spec = reading_spec(0, QUICK_SCENES + 2, recall.feature_size)
        return generate(each_row(read, features, spec), *rest)

    return FeatureGraph(from_features, recall.feature_size)
