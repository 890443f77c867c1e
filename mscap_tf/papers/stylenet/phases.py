"""StyleNet's training: captions teach the shared weights, and a style's text teaches its `S`.

Each task has its own optimizer, so not even momentum moves a weight that is not its own.
"""

import numpy as np

from mscap_tf.data.records import FACTUAL_NUMBER
from mscap_tf.papers.config import TrainConfig
from mscap_tf.papers.examples import Examples
from mscap_tf.papers.likelihood import alternate, style_task
from mscap_tf.papers.manifest import Manifest
from mscap_tf.papers.style_words import own_and_new_words
from mscap_tf.papers.stylenet.network import StyleNet
from mscap_tf.training.task import Phase
from mscap_tf.training.weights import named_variables


def stylenet_phases(
    network: StyleNet, manifest: Manifest, examples: Examples, config: TrainConfig
) -> list[Phase]:
    method, weights, styles = config.method, named_variables(network), range(manifest.style_count)
    every_s = [f"lstm/s/{style}" for style in styles]
    shares = dict.fromkeys(("lstm/u", "lstm/v/kernel", *every_s), method.factor_rate_share)
    left_out = every_s[1:] if method.learn_factual_s else every_s
    shared = {name: weight for name, weight in weights.items() if name not in left_out}
    tasks = [style_task("factual", network, examples, method, FACTUAL_NUMBER, shared, shares)]
    word_masks = _own_word_masks(examples, manifest) if method.learn_style_words else {}
    for style in styles[1:]:
        masks = word_masks.get(style, {})
        trained = {name: weights[name] for name in (every_s[style], *masks)}
        tasks.append(
            style_task(f"style_{style}", network, examples, method, style, trained, shares, masks)
        )
    return [Phase("Training", alternate(tasks, method.epochs), styles, wants_style=True)]


def _own_word_masks(examples: Examples, manifest: Manifest) -> dict[int, dict[str, np.ndarray]]:
    """For each style, the parts of the word tables that belong to its own words."""
    own_words = own_and_new_words(examples, manifest.vocabulary_size)
    return {
        style: {"words": own[:, None], "head/kernel": own, "head/bias": own}
        for style, own in enumerate(own_words.astype(np.float32))
    }
