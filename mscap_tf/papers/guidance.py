"""Steering a model by how it would write without the style.

With `own` and `factual` the log-probabilities of the next word in the style and without it:

    evidence = own - factual
    gain = min(1.2 salience, max(evidence, 0))       salience > 0 only for a style's own words
    score = own + (strength (1 - factual_share [salience = 0]) - 1) evidence
                + style_guidance min(gain, deficit) + style_variety min(salience, 1) jitter

A caption starts with a deficit of `strength * style_goal`, and each word's gain reduces it. A
steady push would overdo some captions and leave others plain; this stops when the style shows.
`jitter`, from -1 to 1, is fixed by the photo and the word, so two dogs get different jokes.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from mscap_tf.data.records import FACTUAL_NUMBER
from mscap_tf.papers.decoding.step import Step
from mscap_tf.papers.decoding.tokens import END
from mscap_tf.papers.manifest import Guidance

_MOST_EVIDENCE = 5.0  # The difference between two very unlikely words is noise.
_GAIN_PER_SALIENCE = 1.2


def unguided(step: Step) -> Step:
    """Turns a model's logits into log-probabilities."""

    def normalized(words: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        logits, state = step(words, state)
        return tf.nn.log_softmax(logits), state

    return normalized


def guided(
    start: Callable[[tf.Tensor, tf.Tensor], Any],
    step: Step,
    salience: tf.Tensor,
    shares: Sequence[float],
    features: tf.Tensor,
    styles: tf.Tensor,
    strength: tf.Tensor,
    config: Guidance,
) -> tuple[Step, Any]:
    """Returns a step function and its first state. `start`, `step` and `salience` are a network's.

    `shares` has each style's `factual_share`.
    """
    styles = tf.where(strength > 0, styles, FACTUAL_NUMBER)
    views = [(features, styles), (features, tf.fill(tf.shape(styles), FACTUAL_NUMBER))]
    salience = tf.gather(salience, styles)
    biases = config.style_variety * tf.minimum(salience, 1) * _jitter(features, salience.shape[1])
    pulls = strength * (1 - tf.where(salience == 0, tf.gather(shares, styles)[:, None], 0)) - 1
    most_gains, is_end = _GAIN_PER_SALIENCE * salience, tf.one_hot(END, salience.shape[1])

    def by_view(rows: tf.Tensor) -> tf.Tensor:
        return tf.reshape(rows, [-1, len(views), *rows.shape[1:]])

    def flat(rows: tf.Tensor) -> tf.Tensor:
        return tf.reshape(rows, [-1, *rows.shape[2:]])

    def guided_step(words: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        inner, rows, deficit, last_gains = state
        deficit = tf.nn.relu(deficit - tf.gather(last_gains, words[:, None], batch_dims=1))
        logits, inner = step(tf.repeat(words, len(views)), tf.nest.map_structure(flat, inner))
        own, factual = tf.unstack(by_view(tf.nn.log_softmax(logits)), axis=1)
        evidence = tf.clip_by_value(own - factual, -_MOST_EVIDENCE, _MOST_EVIDENCE)
        gains = tf.minimum(tf.gather(most_gains, rows), tf.nn.relu(evidence))
        scores = own + tf.gather(pulls, rows) * evidence + tf.gather(biases, rows)
        scores += config.style_guidance * tf.minimum(gains, deficit)
        scores = tf.nn.log_softmax(scores) - config.plain_ending_cost * deficit * is_end
        return scores, (tf.nest.map_structure(by_view, inner), rows, deficit, gains)

    first = start(*(flat(tf.stack(each, axis=1)) for each in zip(*views, strict=True)))
    deficit = strength * config.style_goal * tf.sign(tf.reduce_max(salience, axis=1, keepdims=True))
    return guided_step, (
        tf.nest.map_structure(by_view, first),
        tf.range(tf.size(styles)),
        deficit,
        0 * salience,
    )


def _jitter(features: tf.Tensor, words: int) -> tf.Tensor:
    """Like a hash of photo and word, but smooth, so that rounding cannot change a caption."""
    size = features.shape[1]
    waves = tf.sin(20 * size**0.5 * tf.math.l2_normalize(features, axis=1))
    return tf.gather(waves, tf.range(words) % size, axis=1)
