"""`voices.py` again, in core ops."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from mscap_tf.memory import voices
from mscap_tf.memory.scenes import Scenes
from mscap_tf.memory.store import in_tone
from mscap_tf.memory.voices import MAX_NAME_WORDS, NO_SUBJECT, SUBJECTS, Subject
from mscap_tf.serving.strings import capitalized, folded, kept, place_of


class Named(NamedTuple):
    """The numbers of two voices, which mean nothing unless `is_found`."""

    is_found: tf.Tensor
    mood: tf.Tensor
    role: tf.Tensor


class _Phrases:
    def __init__(self, table: Mapping[str, tuple[int, int]]) -> None:
        self._phrases = kept(list(table))
        self._meanings = kept(np.array(list(table.values()), np.int32))

    def namings(self, text: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """For every run of words: 1 if it is a phrase, its voice and merit, its start and end."""
        words = tf.concat([tf.strings.split(text), ["?"] * MAX_NAME_WORDS], 0)
        widths = range(1, MAX_NAME_WORDS + 1)
        runs = [tf.strings.ngrams(words, width) for width in widths]
        starts = tf.concat([tf.range(tf.size(each)) for each in runs], 0)
        ends = starts + tf.repeat(list(widths), [tf.size(each) for each in runs])
        is_phrase = tf.cast(tf.concat(runs, 0)[:, None] == self._phrases, tf.int32)
        meanings = tf.unstack(tf.gather(self._meanings, tf.argmax(is_phrase, 1)), 2, 1)
        return tf.reduce_max(is_phrase, 1), *meanings, starts, ends


class Library:
    def __init__(self, scenes: Scenes) -> None:
        own, names, habits, self._clause = voices.library()
        self.tones, self.flirts = kept([e.tone for e in own]), kept([e.flirts for e in own])
        self._is_mood = kept([bool(each.leads) for each in own])
        self._yields = kept([each.everyday or bool(each.leads) for each in own])
        self._names, self._habits = _Phrases(names), _Phrases(habits)
        self._leads = kept(["|".join(each.leads) for each in own])
        self._short = kept(["|".join(each.short) for each in own])
        self._kinds = ["", *sorted({kind for each in own for kind in each.by_kind})]
        self._by_kind = kept(
            [["|".join(e.by_kind.get(kind, ())) for kind in self._kinds] for e in own]
        )
        self._tones, lines = sorted({each.tone for each in own}), range(len(scenes.line_scenes))
        self._in_tone = kept([[in_tone(scenes, t, each) for each in lines] for t in self._tones])
        self._line_scenes = kept(scenes.line_scenes)
        self._subjects = kept([voices.subject_of(scenes, e) for e in range(len(scenes.texts))])

    def find(self, text: tf.Tensor) -> Named:
        text = folded(text)
        for pattern, replacement in voices.TO_A_NAME:
            text = tf.strings.regex_replace(text, pattern, replacement)
        head = tf.strings.regex_replace(text, self._clause, r"\1")
        named = self._named(head)
        start = tf.where(named.is_found, tf.strings.length(head), 0)
        found, numbers, merits, *_ = self._habits.namings(tf.strings.substr(text, start, -1))
        votes = tf.math.unsorted_segment_sum(found * merits, numbers, self.tones.shape[0])
        habit = tf.argmax(votes, output_type=tf.int32)
        mood, role = (tf.where(named.is_found, each, habit) for each in (named.mood, named.role))
        yields = ~named.is_found | self._yields[role]
        mood = tf.where(~self._is_mood[mood] & (yields | self._is_mood[habit]), habit, mood)
        return tf.cond(
            votes[habit] > tf.cast(named.is_found, tf.int32),
            lambda: Named(tf.constant(True), mood, tf.where(yields, habit, role)),
            lambda: named,
        )

    def _named(self, text: tf.Tensor) -> Named:
        found, numbers, merits, starts, ends = self._names.namings(text)
        scores = found * (1 + merits * tf.size(starts) + starts)
        best = tf.argmax(scores, output_type=tf.int32)
        is_apart = (ends <= starts[best]) | (starts >= ends[best])
        others = tf.where(is_apart & (numbers != numbers[best]), scores, 0)
        other = tf.where(tf.reduce_max(others) > 0, tf.argmax(others, output_type=tf.int32), best)
        pair = tf.where(starts[other] < starts[best], [other, best], [best, other])
        first, second = tf.unstack(tf.gather(numbers, pair))
        mood = tf.where(~self._is_mood[first] & self._is_mood[second], second, first)
        return Named(scores[best] > 0, mood, tf.where(self._is_mood[first], second, first))

    def recalled(self, named: Named, lines: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._in_tone[place_of(self.tones[named.role], self._tones)], lines)

    def subjects(self, lines: tf.Tensor) -> tf.Tensor:
        """Returns a row for each, with a column for each field of `Subject`."""
        return tf.gather(self._subjects, tf.unique(tf.gather(self._line_scenes, lines)).y)

    def captions(
        self,
        named: Named,
        recalled: tf.Tensor,
        subjects: tf.Tensor,
        *,
        turn: tf.Tensor,
        is_allowed: Callable[[tf.Tensor], tf.Tensor],
    ) -> tf.Tensor:
        rows = tf.concat([subjects, [list(NO_SUBJECT)] * SUBJECTS], 0)
        own = [Subject(*tf.unstack(rows[n], len(NO_SUBJECT))) for n in range(SUBJECTS)]
        kinds, by_kind = voices.kinds_in_order(own), self._by_kind[named.role]
        frames = [
            (_turned(by_kind[place_of(kind, self._kinds)], turn), each) for kind, each in kinds
        ]
        short = _turned(self._short[named.role], turn)
        frames += [(short, each._replace(thing=each.short)) for each in (own[0], NO_SUBJECT)]
        texts = tf.concat(
            [recalled, *(voices.filled(*e, _replace, capitalized) for e in frames)], 0
        )
        texts = tf.boolean_mask(texts, texts != "")
        leads = _turned(self._leads[named.mood], turn) + " "
        leads = leads[: tf.where(named.mood != named.role, tf.size(leads), 0)]
        wholes = tf.concat([leads, [""]], 0) + texts[:, None]
        fits = is_allowed(wholes)
        is_first = fits & (tf.cumsum(tf.cast(fits, tf.int32), 1) == 1)
        return tf.unique(tf.boolean_mask(wholes, is_first)).y


def _replace(pattern: str, replacement: tf.Tensor, texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(texts, pattern, replacement)


def _turned(phrases: tf.Tensor, turn: tf.Tensor) -> tf.Tensor:
    texts = tf.strings.split(phrases, "|")
    return tf.roll(texts, -(turn % tf.size(texts, tf.int64)), 0)
