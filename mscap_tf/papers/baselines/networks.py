"""NIC, and a separate NIC for each style, as the papers' single-style baselines need."""

import numpy as np
import tensorflow as tf

from mscap_tf.layers.lstm import LSTM
from mscap_tf.layers.noise import Noise
from mscap_tf.layers.routing import by_style
from mscap_tf.papers.examples import Batch
from mscap_tf.papers.inject import InjectDecoder, InjectState
from mscap_tf.papers.manifest import Manifest
from mscap_tf.papers.network import CaptionNetwork, Prediction, TeacherForcing


class NIC(InjectDecoder):
    """Show and Tell (Vinyals et al. 2015): a plain LSTM, which knows no styles."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__(manifest)
        config = manifest.config
        self.lstm = LSTM(config.word_size, config.units, config.output_tanh)

    def _project(self, inputs: tf.Tensor, styles: tf.Tensor) -> tf.Tensor:
        return self.lstm.project(inputs)


class NICPerStyle(CaptionNetwork):
    """Sends each sentence to its style's own model."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__()
        self.members = [NIC(manifest) for _ in range(manifest.style_count)]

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
