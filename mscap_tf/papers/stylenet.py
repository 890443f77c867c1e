"""StyleNet (Gan et al. 2017). `layers/factored_lstm.py` has its equations.

Captions teach the shared weights, and a style's text teaches its `S`. Each task has its own
optimizer, so not even momentum moves a weight that is not its own.
"""

import numpy as np
import tensorflow as tf
from scipy import sparse

from mscap_tf.data.records import FACTUAL_NUMBER
from mscap_tf.layers.factored_lstm import FactoredLSTM
from mscap_tf.papers.batches import Examples
from mscap_tf.papers.config import TrainConfig
from mscap_tf.papers.likelihood import alternate, style_task
from mscap_tf.papers.manifest import Manifest
from mscap_tf.papers.network import InjectDecoder
from mscap_tf.papers.vocabulary import UNKNOWN
from mscap_tf.training.checkpoints import named_variables
from mscap_tf.training.loop import Phase

_PRIOR_COUNT = 3


class StyleNet(InjectDecoder):
    """NIC with a factored LSTM, in which a style is one set of `S` matrices."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__(manifest)
        config = manifest.config
        self.lstm = FactoredLSTM(
            config.word_size,
            config.units,
            config.factors,
            manifest.style_count,
            config.output_tanh,
        )

    def _project(self, inputs: tf.Tensor, styles: tf.Tensor) -> tf.Tensor:
        return self.lstm.project(inputs, styles)


def stylenet_phases(
    network: StyleNet, manifest: Manifest, examples: Examples, config: TrainConfig
) -> list[Phase]:
    method, weights, styles = config.method, named_variables(network), range(manifest.style_count)
    every_s = [f"lstm/s/{style}" for style in styles]
    shares = dict.fromkeys(("lstm/u", "lstm/v/kernel", *every_s), method.factor_rate_share)
    left_out = every_s[1:] if method.learn_factual_s else every_s
    shared = {name: weight for name, weight in weights.items() if name not in left_out}
    tasks = [style_task("factual", network, examples, method, FACTUAL_NUMBER, shared, shares)]
    for style in styles[1:]:
        masks = _own_word_masks(examples, manifest, style) if method.learn_style_words else {}
        trained = {name: weights[name] for name in (every_s[style], *masks)}
        tasks.append(
            style_task(f"style_{style}", network, examples, method, style, trained, shares, masks)
        )
    return [Phase("Training", alternate(tasks, method.epochs), styles, wants_style=True)]


def _own_word_masks(examples: Examples, manifest: Manifest, style: int) -> dict[str, np.ndarray]:
    """Masks the word tables to words that factual text lacks, or has `e` times less often."""
    factual, styled = (
        _bags_of_words(examples.words[examples.of_style(each)], manifest.vocabulary_size)
        for each in (FACTUAL_NUMBER, style)
    )
    counts, expected = styled.sum(axis=0), styled.shape[0] * factual.mean(axis=0)
    is_commoner = np.log((counts + _PRIOR_COUNT) / (expected + _PRIOR_COUNT)) > 1
    own = (is_commoner | ((counts > 0) & (expected == 0))).astype(np.float32)
    return {"words": own[:, None], "head/kernel": own, "head/bias": own}


def _bags_of_words(words: np.ndarray, size: int) -> sparse.csr_array:
    """Maps [N, T] token ids to [N, size], 1 where a sentence has a word."""
    sentences, places = np.nonzero(words > UNKNOWN)
    entries = np.ones(len(places), np.float32), (sentences, words[sentences, places])
    return sparse.csr_array(entries, (len(words), size)).sign()
