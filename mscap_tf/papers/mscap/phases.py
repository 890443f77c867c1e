"""MSCap's training: likelihood, then a warm-up of the other three networks, then all four."""

import math
from typing import Any

from mscap_tf.papers.batches import Examples, Stream
from mscap_tf.papers.config import TrainConfig
from mscap_tf.papers.constraints import TokenRules
from mscap_tf.papers.likelihood import LikelihoodTask
from mscap_tf.papers.manifest import Manifest
from mscap_tf.papers.mscap.generator import GATE_WEIGHTS, Generator
from mscap_tf.papers.mscap.joint import JointTask, Networks
from mscap_tf.papers.vocabulary import Vocabulary
from mscap_tf.training.checkpoints import named_variables
from mscap_tf.training.loop import Phase
from mscap_tf.training.optimizer import Adam


def mscap_phases(
    generator: Generator, manifest: Manifest, examples: Examples, config: TrainConfig
) -> list[Phase]:
    method, joint, styles = config.method, config.joint, range(manifest.style_count)
    every_style = [examples.of_style(style) for style in styles]
    (factual, *others), size = every_style, method.batch_size
    paired_share = method.paired_share if others else 1
    mixture = [(factual, paired_share)]
    mixture += [(rows, (1 - paired_share) / len(others)) for rows in others]

    def stream(name: str, groups: Any, size: int, **options: Any) -> Stream:
        return Stream(examples, groups, size, (method.seed, name), **options)

    optimizer = Adam(
        named_variables(generator),
        method.learning_rate,
        method.clip_norm,
        method.final_rate_share,
        rate_shares=dict.fromkeys(GATE_WEIGHTS, method.gate_rate_share),
    )
    as_text = {"photo_dropout": method.photo_dropout}
    sentences = stream("pretrain", mixture, size, **as_text)
    pretrain = LikelihoodTask("pretrain", generator, sentences, optimizer)
    steps = math.ceil(method.epochs / paired_share * len(factual) / size)
    phases = [Phase("Pretraining", [(pretrain, steps)], styles, keep_as="pretrained")]
    if not (joint.joint_steps and others):
        return phases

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
            name: stream(f"{task} {name}", groups, count, **options)
            for name, (groups, count, options) in plans.items()
        }

    networks = Networks(generator, manifest, method, joint)
    settings = (TokenRules.of(Vocabulary(manifest.words)), joint, manifest.styles)
    warm_up = JointTask(networks, streams("warm_up", 1), *settings, warm_up=True)
    together = JointTask(networks, streams("joint", joint.critic_updates), *settings)
    return [
        *phases,
        Phase("Warming up", [(warm_up, joint.warm_up_steps)]),
        Phase("Joint training", [(together, joint.joint_steps)], styles, wants_style=True),
    ]
