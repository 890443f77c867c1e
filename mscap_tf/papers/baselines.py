"""The papers' baselines: NIC, fine-tuned copies of it, and multi-task training.

Each starts with NIC on the factual captions.
"""

from functools import partial

import numpy as np
import tensorflow as tf

from mscap_tf.data.records import FACTUAL_NUMBER
from mscap_tf.layers.lstm import LSTM
from mscap_tf.layers.noise import Noise
from mscap_tf.layers.routing import by_style
from mscap_tf.papers.batches import Batch, Examples
from mscap_tf.papers.config import TrainConfig
from mscap_tf.papers.likelihood import alternate, style_task, turn
from mscap_tf.papers.manifest import Manifest
from mscap_tf.papers.network import (
    CaptionNetwork,
    InjectDecoder,
    InjectState,
    Prediction,
    TeacherForcing,
)
from mscap_tf.training.loop import Phase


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


def nic_phases(network: NIC, _: Manifest, examples: Examples, config: TrainConfig) -> list[Phase]:
    task = style_task("factual", network, examples, config.method, FACTUAL_NUMBER)
    return [Phase("Training on captions", [turn(task, config.method.epochs)], [FACTUAL_NUMBER])]


def fine_tuned_phases(
    network: NICPerStyle, manifest: Manifest, examples: Examples, config: TrainConfig
) -> list[Phase]:
    """Then a copy of it trained on each style: with photos for nic_ft, else without."""
    factual, *others = network.members
    phases = nic_phases(factual, manifest, examples, config)
    for style, member in enumerate(others, 1):
        task = style_task(f"style_{style}", member, examples, config.method, style)
        turns, begin = [turn(task, config.method.text_epochs)], partial(_copy, factual, member)
        phases.append(Phase(f"Fine-tuning style {style}", turns, [style], True, begin=begin))
    return phases


def multitask_phases(
    network: NICPerStyle, manifest: Manifest, examples: Examples, config: TrainConfig
) -> list[Phase]:
    """Then for each style, one LSTM that alternates between captions and that style's text."""
    factual, *others = network.members
    phases = nic_phases(factual, manifest, examples, config)
    for style, member in enumerate(others, 1):
        tasks = [
            style_task(f"style_{style}_{kind}", member, examples, config.method, each)
            for each, kind in ((FACTUAL_NUMBER, "captions"), (style, "text"))
        ]
        turns = alternate(tasks, config.method.epochs)
        phases.append(Phase(f"Training style {style}", turns, [style], True))
    return phases


def _copy(source: NIC, target: NIC) -> None:
    target.set_weights(source.get_weights())
