"""Steering a model towards its photo and its style, by how it would write without each."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from mscap_tf.decoding.config import DecodingConfig
from mscap_tf.decoding.rules import Step

_FACTUAL = 0
_MOST_EVIDENCE = 5.0


def unguided(step: Step) -> Step:
    """Turns a model's logits into log-probabilities."""

    def normalized(words: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        logits, state = step(words, state)
        return tf.nn.log_softmax(logits), state

    return normalized


def guided(
    start: Callable[[tf.Tensor, tf.Tensor], Any],
    step: Step,
    features: tf.Tensor,
    styles: tf.Tensor,
    strength: tf.Tensor,
    config: DecodingConfig,
) -> tuple[Step, Any]:
    styles = tf.where(strength > 0, styles, _FACTUAL)
    views = [(features, styles), (features, tf.fill(tf.shape(styles), _FACTUAL))]
    if config.photo_guidance:
        views.append((tf.zeros_like(features), styles))

    def by_view(rows: tf.Tensor) -> tf.Tensor:
        return tf.reshape(rows, [-1, len(views), *rows.shape[1:]])

    def flat(rows: tf.Tensor) -> tf.Tensor:
        return tf.reshape(rows, [-1, *rows.shape[2:]])

    def guided_step(words: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        logits, state = step(tf.repeat(words, len(views)), tf.nest.map_structure(flat, state))
        own, factual, *blind = tf.unstack(by_view(tf.nn.log_softmax(logits)), axis=1)
        evidence = tf.clip_by_value(own - factual, -_MOST_EVIDENCE, _MOST_EVIDENCE)
        scores = own + (strength - 1) * evidence
        if blind:
            scores += config.photo_guidance * (own - blind[0])
        return tf.nn.log_softmax(scores), tf.nest.map_structure(by_view, state)

    first = start(*(flat(tf.stack(each, axis=1)) for each in zip(*views, strict=True)))
    return guided_step, tf.nest.map_structure(by_view, first)
