"""Steering a model by how it would write without the style, and without the photo.

With `own`, `factual` and `blind` the log-probabilities of the next word in those three cases:

    evidence = own - factual
    gain = min(1.2 mark, max(evidence, 0))       mark > 0 only for a style's own words
    score = own + (strength (1 - factual_share [mark = 0]) - 1) evidence
                + photo_guidance (own - blind) + style_guidance min(gain, owed)
                + style_variety min(mark, 1) whim

A caption starts out owing `strength * style_goal`, and each word's gain pays some off. A steady
push would overdo some captions and leave others plain; this one stops when the style shows.
`whim`, from -1 to 1, is a photo's own liking for a word, so that not every dog gets the same joke.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from mscap_tf.data.records import FACTUAL_NUMBER
from mscap_tf.data.vocabulary import END
from mscap_tf.decoding.config import DecodingConfig
from mscap_tf.decoding.rules import Step

_MOST_EVIDENCE = 5.0  # The difference between two very unlikely words is noise.
_GAIN_PER_MARK = 1.2


def unguided(step: Step) -> Step:
    """Turns a model's logits into log-probabilities."""

    def normalized(words: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        logits, state = step(words, state)
        return tf.nn.log_softmax(logits), state

    return normalized


def guided(
    start: Callable[[tf.Tensor, tf.Tensor], Any],
    step: Step,
    marks: tf.Tensor,
    shares: Sequence[float],
    features: tf.Tensor,
    styles: tf.Tensor,
    strength: tf.Tensor,
    config: DecodingConfig,
) -> tuple[Step, Any]:
    """Returns a step function and its first state. `start`, `step` and `marks` are a model's.

    `shares` has each style's `factual_share`.
    """
    styles = tf.where(strength > 0, styles, FACTUAL_NUMBER)
    views = [(features, styles), (features, tf.fill(tf.shape(styles), FACTUAL_NUMBER))]
    if config.photo_guidance:
        views.append((tf.zeros_like(features), styles))
    marks = tf.gather(marks, styles)
    likings = config.style_variety * tf.minimum(marks, 1) * _whims(features, marks.shape[1])
    pulls = strength * (1 - tf.where(marks == 0, tf.gather(shares, styles)[:, None], 0)) - 1
    most_gains, is_end = _GAIN_PER_MARK * marks, tf.one_hot(END, marks.shape[1])

    def by_view(rows: tf.Tensor) -> tf.Tensor:
        return tf.reshape(rows, [-1, len(views), *rows.shape[1:]])

    def flat(rows: tf.Tensor) -> tf.Tensor:
        return tf.reshape(rows, [-1, *rows.shape[2:]])

    def guided_step(words: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        inner, rows, owed, last_gains = state
        owed = tf.nn.relu(owed - tf.gather(last_gains, words[:, None], batch_dims=1))
        logits, inner = step(tf.repeat(words, len(views)), tf.nest.map_structure(flat, inner))
        own, factual, *blind = tf.unstack(by_view(tf.nn.log_softmax(logits)), axis=1)
        evidence = _bounded(own - factual)
        gains = tf.minimum(tf.gather(most_gains, rows), tf.nn.relu(evidence))
        scores = own + tf.gather(pulls, rows) * evidence + tf.gather(likings, rows)
        scores += config.style_guidance * tf.minimum(gains, owed)
        if blind:
            scores += config.photo_guidance * _bounded(own - blind[0])
        scores = tf.nn.log_softmax(scores) - config.plain_ending_cost * owed * is_end
        return scores, (tf.nest.map_structure(by_view, inner), rows, owed, gains)

    first = start(*(flat(tf.stack(each, axis=1)) for each in zip(*views, strict=True)))
    owed = strength * config.style_goal * tf.sign(tf.reduce_max(marks, axis=1, keepdims=True))
    return guided_step, (
        tf.nest.map_structure(by_view, first),
        tf.range(tf.size(styles)),
        owed,
        0 * marks,
    )


def _whims(features: tf.Tensor, words: int) -> tf.Tensor:
    """Like a hash of photo and word, but smooth, so that rounding cannot change a caption."""
    size = features.shape[1]
    waves = tf.sin(20 * size**0.5 * tf.math.l2_normalize(features, axis=1))
    return tf.gather(waves, tf.range(words) % size, axis=1)


def _bounded(difference: tf.Tensor) -> tf.Tensor:
    return tf.clip_by_value(difference, -_MOST_EVIDENCE, _MOST_EVIDENCE)
