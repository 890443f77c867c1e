"""A separate NIC for each style, as the papers' single-style baselines need."""

import numpy as np
import tensorflow as tf

from mscap_tf.layers.noise import Noise
from mscap_tf.layers.routing import by_style
from mscap_tf.models.base import CaptionModel, Prediction, TeacherForcing
from mscap_tf.models.config import Blueprint
from mscap_tf.models.inject import NIC, InjectState
from mscap_tf.pipelines.examples import Batch


class NICPerStyle(CaptionModel):
    """Sends each sentence to its style's own model."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.members = [NIC(blueprint) for _ in range(blueprint.style_count)]

    def adapt(self, features: np.ndarray, word_counts: np.ndarray) -> None:
        for member in self.members:
            member.adapt(features, word_counts)

    def teacher_force(self, batch: Batch, noise: Noise) -> Prediction:
        # Training calls the members themselves, so this need not be quick.
        each = tf.stack([member.teacher_force(batch, noise).logits for member in self.members], 1)
        styles = tf.gather(batch.styles, TeacherForcing.of(batch.words).sentences)
        return Prediction(tf.gather(each, styles, batch_dims=1))

    def start(self, features: tf.Tensor, styles: tf.Tensor) -> InjectState:
        rows = (features, styles)
        return by_style(lambda s, own: self.members[s].start(*own), rows, styles, len(self.members))

    def step(self, words: tf.Tensor, state: InjectState) -> tuple[tf.Tensor, InjectState]:
        rows, count = (words, state), len(self.members)
        return by_style(lambda s, own: self.members[s].step(*own), rows, state.styles, count)
