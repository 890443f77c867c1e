"""Grounded training: likelihood on every sentence at once, each with its photo or a stand-in."""

import math
from typing import Any

import numpy as np

from mscap_tf.data.records import FACTUAL_NUMBER
from mscap_tf.papers.config import TrainConfig
from mscap_tf.papers.examples import NO_PHOTO, Examples
from mscap_tf.papers.grounded.network import Grounded
from mscap_tf.papers.grounded.stand_ins import Origins, StandIns
from mscap_tf.papers.likelihood import LikelihoodTask
from mscap_tf.papers.manifest import Manifest
from mscap_tf.papers.streams import Stream
from mscap_tf.papers.style_words import factual_frequency, style_salience
from mscap_tf.training.optimizer import Adam
from mscap_tf.training.task import Phase
from mscap_tf.training.weights import named_variables


def grounded_phases(
    network: Grounded, manifest: Manifest, examples: Examples, config: TrainConfig, origins: Origins
) -> list[Phase]:
    method, grounding = config.method, config.grounding
    frequency = factual_frequency(examples, manifest.vocabulary_size)
    salience, map_words = style_salience(examples, frequency), network.text_map.words.shape[0]
    stand_ins = StandIns.fit(
        examples, salience, origins, map_words, grounding.stand_in_noise, grounding.stand_in_share
    )
    [decoder] = network.decoders
    decoder.marks.assign(salience)
    network.frequency.assign(frequency)
    network.text_map.write(stand_ins.text_map)

    is_factual, is_paired = examples.styles == FACTUAL_NUMBER, examples.photos != NO_PHOTO
    kinds = (
        (is_paired, 1.0),
        (is_factual & ~is_paired, grounding.scene_repeats),
        (~is_factual, grounding.style_repeats),
    )
    groups = [(np.flatnonzero(own), repeats * own.sum()) for own, repeats in kinds if own.any()]
    options: dict[str, Any] = {"photo_dropout": method.photo_dropout, "stand_ins": stand_ins.draw}
    stream = Stream(examples, groups, method.batch_size, (method.seed, "grounded"), **options)
    optimizer = Adam(
        named_variables(decoder), method.learning_rate, method.clip_norm, method.final_rate_share
    )
    steps = math.ceil(method.epochs * sum(size for _, size in groups) / method.batch_size)
    turns = [(LikelihoodTask("grounded", decoder, stream, optimizer), steps)]
    return [Phase("Training", turns, range(manifest.style_count), wants_style=True)]
