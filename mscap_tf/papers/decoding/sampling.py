"""Drawing captions at random, in core ops, over any step function."""

from typing import Any

import tensorflow as tf

from mscap_tf.papers.decoding.step import Rules, Step, any_rows
from mscap_tf.papers.decoding.tokens import END, PAD, START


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
