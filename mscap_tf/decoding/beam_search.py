"""Batched beam search, in core ops, over any step function."""

from typing import Any, NamedTuple

import tensorflow as tf

from mscap_tf.data.vocabulary import END, PAD, START
from mscap_tf.decoding.config import DecodingConfig
from mscap_tf.decoding.rules import IMPOSSIBLE, Rules, Step, batch_size_of
from mscap_tf.layers.routing import take


class Hypotheses(NamedTuple):
    """Several captions for each sentence of a batch, best first.

    Attributes:
        words: [B, K, L], padded with `PAD` and with no `END`.
        scores: [B, K]. `IMPOSSIBLE` marks a place that no caption was found for.
    """

    words: tf.Tensor
    scores: tf.Tensor

    def best(self) -> "Hypotheses":
        scores, order = tf.math.top_k(self.scores, 1)
        return Hypotheses(tf.gather(self.words, order, batch_dims=1), scores)


def beam_search(step: Step, state: Any, rules: Rules, config: DecodingConfig) -> Hypotheses:
    """Returns the best caption found for each row of `state`, so K is 1.

    A caption's score is its log-probability over `length ** length_penalty`, the end included.
    Finished captions take no place in the beam. The search stops only when no unfinished one could
    still win, so a caption does not depend on what else is in the batch.
    """
    batch_size = batch_size_of(state)
    limit = config.max_length

    def normalize(scores: tf.Tensor, length: tf.Tensor | int) -> tf.Tensor:
        normalized = scores / tf.cast(length, tf.float32) ** config.length_penalty
        return tf.where(scores > IMPOSSIBLE / 2, normalized, IMPOSSIBLE)

    def undecided(length: tf.Tensor, alive: Hypotheses, done: Hypotheses, *_: Any) -> tf.Tensor:
        best_possible = normalize(alive.scores[:, 0], limit + 1)
        return (length <= limit) & tf.reduce_any(best_possible > done.scores[:, 0])

    def extend(
        length: tf.Tensor, alive: Hypotheses, done: Hypotheses, previous: tf.Tensor, state: Any
    ) -> tuple[Any, ...]:
        beams = tf.shape(alive.scores)[1]
        log_probabilities, state = step(previous, state)  # [B x K, V]

        ending = log_probabilities[:, END] + rules.end_penalties(previous)
        ended = normalize(alive.scores + tf.reshape(ending, [batch_size, beams]), length + 1)
        candidates = tf.concat([done.words, alive.words], 1), tf.concat([done.scores, ended], 1)
        done = Hypotheses(*candidates).best()

        going_on = log_probabilities + rules.word_penalties(limit - length)
        width = min(config.beam_size, going_on.shape[-1])
        gains, words = tf.math.top_k(going_on, width)  # [B x K, width]
        totals = tf.reshape(gains + tf.reshape(alive.scores, [-1, 1]), [batch_size, beams * width])
        scores, chosen = tf.math.top_k(totals, tf.minimum(config.beam_size, beams * width))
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
        Hypotheses(empty, tf.fill([batch_size, 1], IMPOSSIBLE)),
        tf.fill([batch_size], START),
        state,
    )
    any_hypotheses = Hypotheses(tf.TensorShape([None, None, limit]), tf.TensorShape([None, None]))
    shapes = (tf.TensorShape([]), any_hypotheses, any_hypotheses, *any_rows(start[3:]))
    return tf.while_loop(undecided, extend, start, shapes, parallel_iterations=1)[2]


def any_rows(tensors: Any) -> Any:
    """Returns the shapes of a nest whose number of rows changes inside a loop."""
    return tf.nest.map_structure(lambda tensor: tf.TensorShape([None, *tensor.shape[1:]]), tensors)
