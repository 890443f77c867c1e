"""Each method as a list of phases."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from mscap_tf.data.records import FACTUAL_NUMBER
from mscap_tf.decoding.rules import Rules
from mscap_tf.models.base import CaptionModel
from mscap_tf.models.config import Blueprint
from mscap_tf.pipelines.examples import NO_PHOTO, Examples
from mscap_tf.pipelines.stand_ins import Origins, StandIns
from mscap_tf.pipelines.streams import Stream
from mscap_tf.pipelines.style_words import factual_frequency, own_and_new_words, style_marks
from mscap_tf.storage.arrays import named_variables
from mscap_tf.training.config import GroundingConfig, JointConfig, MethodConfig
from mscap_tf.training.joint import JointTask, Networks
from mscap_tf.training.likelihood import LikelihoodTask
from mscap_tf.training.optimizer import Adam
from mscap_tf.training.task import Phase, Task


@dataclass(frozen=True)
class Materials:
    """What a method is built from. `model` is of the architecture that `METHODS` gives it."""

    model: Any
    blueprint: Blueprint
    styles: Sequence[str]
    examples: Examples
    rules: Rules
    config: MethodConfig
    joint: JointConfig
    grounding: GroundingConfig = field(default_factory=GroundingConfig)
    origins: Origins | None = None

    @property
    def other_styles(self) -> range:
        return range(1, self.blueprint.style_count)

    def stream(
        self, name: str, groups: Sequence[tuple[np.ndarray, float]], size: int, **options: Any
    ) -> Stream:
        return Stream(self.examples, groups, size, (self.config.seed, name), **options)

    def style_task(
        self,
        name: str,
        model: CaptionModel,
        style: int,
        weights: Mapping[str, Any] | None = None,
        rate_shares: Mapping[str, float] | None = None,
        masks: Mapping[str, np.ndarray] | None = None,
    ) -> LikelihoodTask:
        """Likelihood training on one style, of `weights` or else of the whole model."""
        config = self.config
        size, rate = config.batch_size, config.learning_rate
        if style != FACTUAL_NUMBER:
            size, rate = config.text_batch_size, config.text_learning_rate
        stream = self.stream(name, [(self.examples.of_style(style), 1)], size)
        weights = weights or named_variables(model)
        optimizer = Adam(
            weights,
            rate,
            config.clip_norm,
            config.final_rate_share,
            masks=masks,
            rate_shares={"photo/project/kernel": config.photo_rate_share, **(rate_shares or {})},
        )
        return LikelihoodTask(name, model, stream, optimizer)

    def steps(self, style: int, epochs: float) -> int:
        size = self.config.batch_size if style == FACTUAL_NUMBER else self.config.text_batch_size
        return math.ceil(epochs * len(self.examples.of_style(style)) / size)

    def alternate(self, tasks: Mapping[int, Task]) -> list[tuple[Task, int]]:
        """An epoch of each style's task in turn, `epochs` times."""
        epochs = self.config.epochs
        return [
            (task, self.steps(style, min(1, epochs - epoch)))
            for epoch in range(math.ceil(epochs))
            for style, task in tasks.items()
        ]


def _mscap(materials: Materials) -> list[Phase]:
    model, examples, config, joint = (
        materials.model, materials.examples, materials.config, materials.joint,
    )  # fmt: skip
    styles, others = range(materials.blueprint.style_count), materials.other_styles
    factual, size = examples.of_style(FACTUAL_NUMBER), config.batch_size
    paired_share = config.paired_share if others else 1
    mixture = [(factual, paired_share)]
    mixture += [(examples.of_style(style), (1 - paired_share) / len(others)) for style in others]
    optimizer = Adam(
        named_variables(model), config.learning_rate, config.clip_norm, config.final_rate_share
    )
    as_text = {"photo_dropout": config.photo_dropout}
    stream = materials.stream("pretrain", mixture, size, **as_text)
    pretrain = LikelihoodTask("pretrain", model, stream, optimizer)
    pretraining = [(pretrain, materials.steps(FACTUAL_NUMBER, config.epochs / paired_share))]
    phases = [Phase("Pretraining", pretraining, styles, keep_as="pretrained")]
    if not (joint.joint_steps and others):
        return phases

    every_style = [examples.of_style(style) for style in styles]
    # The generator never writes the unknown token, which would give a real sentence away.
    known = [rows[examples.all_known[rows]] for rows in every_style]
    known = [own if len(own) else rows for own, rows in zip(known, every_style, strict=True)]

    def streams(task: str, critic_updates: int) -> dict[str, Stream]:
        critic_size = critic_updates * size
        photos, dealt = [(factual, 1.0)], {"deal_styles": len(styles)}
        plans: dict[str, tuple[Any, ...]] = {
            "pairs": (photos, size, dealt),
            "real": ([(rows, 1) for rows in every_style], size, {"bucket": False}),
            "critic_photos": (photos, critic_size, {"bucket": False, **dealt}),
            "critic_real": ([(rows, 1) for rows in known], critic_size, {"bucket": False}),
        }
        if joint.likelihood_weight:
            plans["likelihood"] = (mixture, size, as_text)
        return {
            name: materials.stream(f"{task} {name}", groups, count, **options)
            for name, (groups, count, options) in plans.items()
        }

    networks = Networks(model, materials.blueprint, config, joint)
    settings = (materials.rules, joint, materials.styles)
    warm_up = JointTask(networks, streams("warm_up", 1), *settings, warm_up=True)
    together = JointTask(networks, streams("joint", joint.critic_updates), *settings)
    return [
        *phases,
        Phase("Warming up", [(warm_up, joint.warm_up_steps)]),
        Phase("Joint training", [(together, joint.joint_steps)], styles, wants_style=True),
    ]


def _grounded(materials: Materials) -> list[Phase]:
    """Likelihood on every sentence at once, each with its photo or a stand-in for one."""
    model, examples, config, grounding = (
        materials.model, materials.examples, materials.config, materials.grounding,
    )  # fmt: skip
    assert materials.origins
    frequency = factual_frequency(examples, materials.blueprint.vocabulary_size)
    marks = style_marks(examples, frequency)
    stand_ins = StandIns.fit(
        examples,
        marks,
        materials.origins,
        model.text_map.words.shape[0],
        grounding.stand_in_noise,
        grounding.stand_in_share,
    )
    [decoder] = model.decoders
    decoder.marks.assign(marks)
    model.frequency.assign(frequency)
    model.text_map.write(stand_ins.text_map)
    is_factual, is_paired = examples.styles == FACTUAL_NUMBER, examples.photos != NO_PHOTO
    kinds = (
        (is_paired, 1.0),
        (is_factual & ~is_paired, grounding.scene_repeats),
        (~is_factual, grounding.style_repeats),
    )
    groups = [(np.flatnonzero(own), repeats * own.sum()) for own, repeats in kinds if own.any()]
    options = {"photo_dropout": config.photo_dropout, "stand_ins": stand_ins}
    stream = materials.stream("grounded", groups, config.batch_size, **options)
    optimizer = Adam(
        named_variables(decoder), config.learning_rate, config.clip_norm, config.final_rate_share
    )
    steps = math.ceil(config.epochs * sum(size for _, size in groups) / config.batch_size)
    turns = [(LikelihoodTask("grounded", decoder, stream, optimizer), steps)]
    return [Phase("Training", turns, range(len(materials.styles)), wants_style=True)]


def _own_word_masks(materials: Materials) -> dict[int, dict[str, np.ndarray]]:
    """For each style, the parts of the word tables that belong to its own words."""
    own_words = own_and_new_words(materials.examples, materials.blueprint.vocabulary_size)
    return {
        style: {"words": own[:, None], "head/kernel": own, "head/bias": own}
        for style, own in enumerate(own_words.astype(np.float32))
    }


def _stylenet(materials: Materials) -> list[Phase]:
    model, config = materials.model, materials.config
    weights = named_variables(model)
    every_s = [f"lstm/s/{style}" for style in range(materials.blueprint.style_count)]
    shares = dict.fromkeys(("lstm/u", "lstm/v/kernel", *every_s), config.factor_rate_share)

    left_out = [every_s[style] for style in materials.other_styles]
    left_out = left_out if config.learn_factual_s else every_s
    shared = {name: weight for name, weight in weights.items() if name not in left_out}
    tasks = {FACTUAL_NUMBER: materials.style_task("factual", model, FACTUAL_NUMBER, shared, shares)}
    word_masks = _own_word_masks(materials) if config.learn_style_words else {}
    for style in materials.other_styles:
        masks = word_masks.get(style, {})
        trained = {name: weights[name] for name in (every_s[style], *masks)}
        tasks[style] = materials.style_task(f"style_{style}", model, style, trained, shares, masks)
    return [Phase("Training", materials.alternate(tasks), list(tasks), wants_style=True)]


def _nic(materials: Materials, model: CaptionModel | None = None) -> list[Phase]:
    task = materials.style_task("factual", model or materials.model, FACTUAL_NUMBER)
    turns = [(task, materials.steps(FACTUAL_NUMBER, materials.config.epochs))]
    return [Phase("Training on captions", turns, [FACTUAL_NUMBER])]


def _fine_tuned(materials: Materials) -> list[Phase]:
    """NIC, then a copy of it trained on each style: with photos for nic_ft, else without."""
    members = materials.model.members
    phases = _nic(materials, members[FACTUAL_NUMBER])
    for style in materials.other_styles:
        task = materials.style_task(f"style_{style}", members[style], style)
        turns = [(task, materials.steps(style, materials.config.text_epochs))]
        begin = partial(_copy, members[FACTUAL_NUMBER], members[style])
        phases.append(Phase(f"Fine-tuning style {style}", turns, [style], True, begin=begin))
    return phases


def _multitask(materials: Materials) -> list[Phase]:
    """For each style, one LSTM that alternates between captions and that style's text."""
    members = materials.model.members
    phases = _nic(materials, members[FACTUAL_NUMBER])
    for style in materials.other_styles:
        tasks = {
            each: materials.style_task(f"style_{style}_{kind}", members[style], each)
            for each, kind in ((FACTUAL_NUMBER, "captions"), (style, "text"))
        }
        phases.append(Phase(f"Training style {style}", materials.alternate(tasks), [style], True))
    return phases


def _copy(source: CaptionModel, target: CaptionModel) -> None:
    target.set_weights(source.get_weights())


_METHODS: Mapping[str, Callable[[Materials], list[Phase]]] = {
    "mscap": _mscap,
    "stylenet": _stylenet,
    "nic": _nic,
    "nic_ft": _fine_tuned,
    "finetuned": _fine_tuned,
    "multitask": _multitask,
    "grounded": _grounded,
}


def build_phases(materials: Materials) -> list[Phase]:
    """Makes the method's optimizers and any networks beyond the captioning model."""
    return [phase for phase in _METHODS[materials.config.method](materials) if phase.steps]
