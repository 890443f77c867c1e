"""Limits on a caption's next word.

Each function takes a step function and its first state, and returns the same with its limit added.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from mscap_tf.data import politeness
from mscap_tf.layers.routing import batch_size_of
from mscap_tf.papers.search import IMPOSSIBLE, Step
from mscap_tf.papers.vocabulary import END, PAD, START, UNKNOWN, Vocabulary

FUNCTION_WORDS = frozenset(
    "a an the and or but with of in at to for from into onto as by while his their its my "
    "your is are was were that who very near , ; : - & 's".split()
)

_NEARBY = 3  # as in "a woman and a woman", but not "a black dog and a white dog"
_REPEAT_PENALTY = 1.5
_REUSE_PENALTY = 1.0


class TokenRules(NamedTuple):
    """Penalties on tokens, which every way of decoding shares.

    Attributes:
        banned: [V], `IMPOSSIBLE` for the tokens that never appear, and otherwise 0.
        unfinished: [V], the same for the tokens that a caption cannot end on.
    """

    banned: tf.Tensor
    unfinished: tf.Tensor

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> "TokenRules":
        """No unknown token, no empty caption, and none that stops at "with a"."""
        banned, unfinished = np.zeros((2, len(vocabulary)), np.float32)
        banned[[PAD, START, UNKNOWN]] = IMPOSSIBLE
        unfinished[[START, *vocabulary.encode(FUNCTION_WORDS)]] = IMPOSSIBLE
        return cls(tf.constant(banned), tf.constant(unfinished))

    def word_penalties(self, words_left: tf.Tensor) -> tf.Tensor:
        end = tf.one_hot(END, tf.size(self.banned), IMPOSSIBLE, 0.0)
        is_last = tf.cast(words_left == 1, tf.float32)
        is_full = tf.cast(words_left < 1, tf.float32)
        return self.banned + end + is_last * self.unfinished + is_full * IMPOSSIBLE

    def end_penalties(self, previous: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.unfinished, previous)


def polite(step: Step, state: Any, vocabulary: Vocabulary) -> tuple[Step, Any]:
    """Allows only the sentences that `politeness.is_polite` does."""

    def among(words: Collection[str]) -> np.ndarray:
        return np.array([politeness.is_among(token, words) for token in vocabulary.tokens])

    never, unkind, people = map(
        among, (politeness.NEVER, politeness.NOT_OF_PEOPLE, politeness.PEOPLE)
    )
    kinds = (politeness.PHRASE_ENDS, politeness.LINKING, politeness.INTENSIFIERS)
    roles = np.stack([unkind, *(np.isin(vocabulary.tokens, list(each)) for each in kinds)], axis=1)
    cases = [never, never | people, never | unkind, never | people | unkind]
    penalties = tf.constant(IMPOSSIBLE * np.array(cases), tf.float32)

    def polite_step(words: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        inner, describing, linked = state
        scores, inner = step(words, inner)
        is_unkind, ends_phrase, links, intensifies = tf.unstack(tf.gather(roles, words), axis=1)
        describing = is_unkind | (describing & ~ends_phrase)
        linked = links | (linked & intensifies)
        case = tf.cast(describing, tf.int32) + 2 * tf.cast(linked, tf.int32)
        return scores + tf.gather(penalties, case), (inner, describing, linked)

    neither = tf.zeros([batch_size_of(state)], tf.bool)
    return polite_step, (state, neither, neither)


def without_repeats(
    step: Step, state: Any, vocabulary: Vocabulary, max_length: int
) -> tuple[Step, Any]:
    """No word twice in a row, and no content word twice nearby or twice after the same word.

    Any other return of a content word has a price.
    """
    is_content = np.isin(vocabulary.tokens, list(FUNCTION_WORDS), invert=True)
    age = np.arange(max_length)[::-1]

    def fresh_step(words: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        scores, inner = step(words, state[0])
        before, history = state[1], tf.concat([state[1][:, 1:], words[:, None]], axis=1)
        is_echo = (before == words[:, None]) | (age < _NEARBY)
        amounts = tf.where(is_echo, IMPOSSIBLE, -_REPEAT_PENALTY)
        amounts = tf.where(tf.gather(is_content, history) | (age == 0), amounts, 0)
        return _add(scores, history, amounts), (inner, history)

    return fresh_step, (state, tf.fill([batch_size_of(state), max_length], PAD))


def unlike(step: Step, state: Any, earlier: tf.Tensor) -> tuple[Step, Any]:
    """Rules out the `earlier` captions, [B, K, L], and charges for each word pair of theirs."""
    rows = tf.shape(earlier)[0]

    def unlike_step(words: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        inner, others, rest = state
        scores, inner = step(words, inner)
        said = words[:, None, None]
        reused = (others[..., :-1] == said) & (others[..., 1:] != PAD)
        flat = [tf.size(words), tf.shape(others)[1] * (others.shape[2] - 1)]
        amounts = tf.where(tf.reshape(reused, flat), -_REUSE_PENALTY, 0)
        # `rest` is what remains of each earlier caption, or END once this one has parted from it.
        rest = tf.where(rest[..., :1] == said, tf.roll(rest, -1, axis=2), END)
        is_repeat = tf.reduce_any(rest[..., 0] == PAD, axis=1)
        scores = _add(
            scores,
            tf.pad(tf.reshape(others[..., 1:], flat), [[0, 0], [0, 1]], constant_values=END),
            tf.concat([amounts, tf.where(is_repeat, IMPOSSIBLE, 0)[:, None]], axis=1),
        )
        return scores, (inner, others, rest)

    starts = tf.fill([rows, tf.shape(earlier)[1], 1], START)
    others = tf.concat([starts, earlier, tf.fill(tf.shape(starts), PAD)], axis=2)
    return unlike_step, (state, others, others)


def _add(scores: tf.Tensor, words: tf.Tensor, amounts: tf.Tensor) -> tf.Tensor:
    """Adds [B, N] amounts to [B, V] scores, at those [B, N] words."""
    rows = tf.broadcast_to(tf.range(tf.shape(words)[0])[:, None], tf.shape(words))
    return tf.tensor_scatter_nd_add(scores, tf.stack([rows, words], axis=2), amounts)
