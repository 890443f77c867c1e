"""Generating with soft words, so that a loss on the caption has a gradient (MSCap, 3.8).

Soft words can carry hidden signals, so only text that is decoded in the usual way is ever scored.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from mscap_tf.layers.linear import matmul
from mscap_tf.layers.routing import batch_size_of, take
from mscap_tf.papers.search import Step, any_rows
from mscap_tf.papers.vocabulary import END, START

ENDED = 1e-4
"""A sentence less likely than this to be going on has ended, and costs no more work."""


class SoftText(NamedTuple):
    """Sentences as the critic, classifier and translator read them, real and generated alike.

    Attributes:
        words: [B, T, E] embeddings, the end token's included.
        present: [B, T], the probability that the sentence has not ended before this word.
    """

    words: tf.Tensor
    present: tf.Tensor

    def padded(self, steps: tf.Tensor) -> "SoftText":
        extra = steps - tf.shape(self.present)[1]
        words = tf.pad(self.words, [[0, 0], [0, extra], [0, 0]])
        return SoftText(words, tf.pad(self.present, [[0, 0], [0, extra]]))


def clip_gradient(words: tf.Tensor, limit: tf.Tensor) -> tf.Tensor:
    """Returns `words`, [B, E], but scales each row's gradient down to a norm of `limit`."""

    @tf.custom_gradient
    def unchanged(words: tf.Tensor) -> tuple[tf.Tensor, Any]:
        return tf.identity(words), lambda gradient: tf.clip_by_norm(gradient, limit, axes=[1])

    return unchanged(words)


def soft_rollout(
    step: Step,
    state: Any,
    table: tf.Tensor,
    adjust: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    max_length: int,
    dtype: str = "float32",
) -> tuple[tf.Tensor, tf.Tensor]:
    """Feeds each step the last one's expected embedding, `e = W_e softmax(adjust(logits))`.

    Args:
        step: Takes embeddings, [B, E], in place of words.
        state: One row for each sentence.
        table: [V, E], the word embeddings.
        adjust: Given the logits and the step's number, applies the temperature and any bans.
        max_length: The most steps.
        dtype: The precision of the product with the table.

    Returns:
        The soft words, [B, T, E], and the probability that each is reached, [B, T]. T is the
        longest sentence's length.
    """
    batch_size = batch_size_of(state)
    table = tf.convert_to_tensor(table)
    width = table.shape[1]

    def going(length: tf.Tensor, _: tf.TensorArray, rows: tf.Tensor, *rest: Any) -> tf.Tensor:
        return (length < max_length) & (tf.size(rows) > 0)

    def extend(
        length: tf.Tensor,
        written: tf.TensorArray,
        rows: tf.Tensor,
        present: tf.Tensor,
        previous: tf.Tensor,
        state: Any,
    ) -> tuple[Any, ...]:
        logits, state = step(previous, state)
        probabilities = tf.nn.softmax(adjust(logits, length))
        # Products with subnormal numbers are many times slower, and these add nothing.
        word = matmul(probabilities * tf.cast(probabilities > 1e-20, tf.float32), table, dtype)
        record = tf.concat([word, present[:, None]], axis=1)
        written = written.write(
            length, tf.scatter_nd(rows[:, None], record, [batch_size, width + 1])
        )
        present *= 1 - probabilities[:, END]
        unfinished = tf.where(present > ENDED)[:, 0]
        return length + 1, written, *take((rows, present, word, state), unfinished)

    first = tf.repeat(table[START][None], batch_size, axis=0)
    rows = (tf.range(batch_size), tf.ones([batch_size]), first, state)
    written = tf.TensorArray(tf.float32, max_length, element_shape=[None, width + 1])
    length, written, *_ = tf.while_loop(
        going,
        extend,
        (tf.constant(0), written, *rows),
        (tf.TensorShape([]), tf.TensorShape(None), *any_rows(rows)),
        parallel_iterations=1,
        maximum_iterations=max_length,
    )
    records = tf.transpose(written.gather(tf.range(length)), [1, 0, 2])
    words, present = tf.split(records, [width, 1], axis=2)
    return words, tf.squeeze(present, 2)
