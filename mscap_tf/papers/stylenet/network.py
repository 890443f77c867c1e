"""StyleNet's decoder. `layers/factored_lstm.py` has its equations."""

import tensorflow as tf

from mscap_tf.layers.factored_lstm import FactoredLSTM
from mscap_tf.papers.inject import InjectDecoder
from mscap_tf.papers.manifest import Manifest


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
