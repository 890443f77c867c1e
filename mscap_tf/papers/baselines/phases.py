"""The baselines' training. Each starts with NIC on the factual captions."""

from functools import partial

from mscap_tf.data.records import FACTUAL_NUMBER
from mscap_tf.papers.baselines.networks import NIC, NICPerStyle
from mscap_tf.papers.config import TrainConfig
from mscap_tf.papers.examples import Examples
from mscap_tf.papers.likelihood import alternate, style_task, turn
from mscap_tf.papers.manifest import Manifest
from mscap_tf.training.task import Phase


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
