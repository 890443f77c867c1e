"""Batched beam search and sampling, in core ops, over any step function. Knows no model."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import tensorflow as tf

from mscap_tf.layers.routing import batch_size_of, take
from mscap_tf.papers.vocabulary import END, PAD, START

Step = Callable[[tf.Tensor, Any], tuple[tf.Tensor, Any]]
"""(words [B], state) -> (the next word's scores [B, V], state).

A state is a nest with one row a sentence. A model's scores are logits. A search wants
log-probabilities, or those less some penalty.
"""

IMPOSSIBLE = -1e9
"""The log-probability of what is ruled out. It is finite, so that sums stay comparable."""


class Rules(Protocol):
    """What a caption may not do, whatever its probability."""

    def word_penalties(self, words_left: tf.Tensor) -> tf.Tensor:
        """Returns [V] to add to the log-probabilities of going on, so `END` is ruled out."""

    def end_penalties(self, previous: tf.Tensor) -> tf.Tensor:
        """Returns what to add to the log-probability of ending after each of these words."""


def any_rows(tensors: Any) -> Any:
    """Returns the shapes of a nest whose number of rows changes inside a loop."""
    return tf.nest.map_structure(lambda tensor: tf.TensorShape([None, *tensor.shape[1:]]), tensors)


class Hypotheses(NamedTuple):
    """Captions and their scores: [B, L] and [B], or for a beam [B, K, L] and [B, K], best first.

    Words are padded with `PAD` and have no `END`. A score of `IMPOSSIBLE` marks an empty place.
    """

    words: tf.Tensor
    scores: tf.Tensor


def beam_search(
    step: Step, state: Any, rules: Rules, beam_size: int, length_penalty: float, limit: int
) -> Hypotheses:
    """Returns the best caption found for each row of `state`, of at most `limit` words.

    A caption's score is its log-probability over `length ** length_penalty`, the end included.
    Finished captions take no place in the beam. The search stops only when no unfinished one could
    still win, so a caption does not depend on what else is in the batch.
    """
    batch_size = batch_size_of(state)

    def normalize(scores: tf.Tensor, length: tf.Tensor | int) -> tf.Tensor:
        normalized = scores / tf.cast(length, tf.float32) ** length_penalty
        return tf.where(scores > IMPOSSIBLE / 2, normalized, IMPOSSIBLE)

    def undecided(length: tf.Tensor, alive: Hypotheses, done: Hypotheses, *_: Any) -> tf.Tensor:
        best_possible = normalize(alive.scores[:, 0], limit + 1)
        return (length <= limit) & tf.reduce_any(best_possible > done.scores)

    def extend(
        length: tf.Tensor, alive: Hypotheses, done: Hypotheses, previous: tf.Tensor, state: Any
    ) -> tuple[Any, ...]:
        beams = tf.shape(alive.scores)[1]
        log_probabilities, state = step(previous, state)  # [B x K, V]

        ending = log_probabilities[:, END] + rules.end_penalties(previous)
        ended = normalize(alive.scores + tf.reshape(ending, [batch_size, beams]), length + 1)
        best_score, best = tf.math.top_k(ended, 1)
        is_better = best_score > done.scores[:, None]
        done = Hypotheses(
            tf.where(is_better, tf.gather(alive.words, best[:, 0], batch_dims=1), done.words),
            tf.maximum(best_score[:, 0], done.scores),
        )

        going_on = log_probabilities + rules.word_penalties(limit - length)
        width = min(beam_size, going_on.shape[-1])
        gains, words = tf.math.top_k(going_on, width)  # [B x K, width]
        totals = tf.reshape(gains + tf.reshape(alive.scores, [-1, 1]), [batch_size, beams * width])
        scores, chosen = tf.math.top_k(totals, tf.minimum(beam_size, beams * width))
        words = tf.gather(tf.reshape(words, [batch_size, beams * width]), chosen, batch_dims=1)
        parents = chosen // width
        sentences = tf.gather(alive.words, parents, batch_dims=1)
        sentences += words[..., None] * tf.one_hot(length, limit, dtype=tf.int32)
        rows = tf.reshape(parents + beams * tf.range(batch_size)[:, None], [-1])
        alive = Hypotheses(sentences, scores)
        return length + 1, alive, done, tf.reshape(words, [-1]), take(state, rows)

    empty = tf.fill([batch_size, 1, limit], PAD)
    start = (
        tf.constant(0),
        Hypotheses(empty, tf.zeros([batch_size, 1])),
        Hypotheses(empty[:, 0], tf.fill([batch_size], IMPOSSIBLE)),
        tf.fill([batch_size], START),
        state,
    )
    any_beams = Hypotheses(tf.TensorShape([None, None, limit]), tf.TensorShape([None, None]))
    shapes = (tf.TensorShape([]), any_beams, *any_rows(start[2:]))
    return tf.while_loop(undecided, extend, start, shapes, parallel_iterations=1)[2]


def sample(
    step: Step, state: Any, rules: Rules, seeds: tf.Tensor, temperature: float, max_length: int
) -> tf.Tensor:
    """Returns [B, L] words, padded with `PAD` and with no `END`.

    Each row draws from its own seed, [B], so a caption does not depend on the rest of the batch.
    """
    batch_size = tf.size(seeds)
    draws = tf.map_fn(
        lambda seed: tf.random.stateless_uniform([max_length], tf.stack([seed, 0])),
        tf.cast(seeds, tf.int64),
        fn_output_signature=tf.float32,
    )

    def going(length: tf.Tensor, _: tf.Tensor, previous: tf.Tensor, state: Any) -> tf.Tensor:
        return (length < max_length) & tf.reduce_any(previous != PAD)

    def extend(
        length: tf.Tensor, sentences: tf.Tensor, previous: tf.Tensor, state: Any
    ) -> tuple[Any, ...]:
        scores, state = step(previous, state)
        is_end = tf.range(tf.shape(scores)[1]) == END
        penalties = tf.where(
            is_end,
            rules.end_penalties(previous)[:, None],
            rules.word_penalties(max_length - length),
        )
        cumulative = tf.cumsum(tf.nn.softmax(scores / temperature + penalties), axis=1)
        # A target in (0, total] lands only on a word that adds to the total.
        target = (1 - draws[:, length, None]) * cumulative[:, -1:]
        words = tf.searchsorted(cumulative, target)[:, 0]
        words = tf.where((words == END) | (previous == PAD), PAD, words)
        sentences += words[:, None] * tf.one_hot(length, max_length, dtype=tf.int32)
        return length + 1, sentences, words, state

    rows = (tf.fill([batch_size, max_length], PAD), tf.fill([batch_size], START), state)
    shapes = (tf.TensorShape([]), *any_rows(rows))
    return tf.while_loop(going, extend, (tf.constant(0), *rows), shapes, parallel_iterations=1)[1]
