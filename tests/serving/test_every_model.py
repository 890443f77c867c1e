import numpy as np
import pytest
import tensorflow as tf

from mscap_tf.papers.config import ARCHITECTURES
from mscap_tf.papers.decoding import DecodingGraph
from mscap_tf.papers.model import LSTMModel
from mscap_tf.papers.vocabulary import PAD, pieces
from tests import tiny


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_kind_of_model_saves_and_gives_the_same_text(architecture, tmp_path):
    model, manifest = tiny.model(architecture), tiny.manifest(architecture)
    features, styles = tiny.examples().features.take(np.arange(6)), np.arange(6, dtype=np.int32) % 3
    graph = DecodingGraph(model, manifest, manifest.decoding)

    @tf.function(
        input_signature=[tf.TensorSpec([None, 5]), tf.TensorSpec([None], tf.int32)], autograph=False
    )
    def write(features, styles):
        return graph.text(graph.suggest(features, styles, 1.0, tf.constant([], tf.string), 1))

    module = tf.Module()
    module.write, module.weights = write, list(write.get_concrete_function().variables)
    tf.saved_model.save(module, str(tmp_path))
    loaded = tf.saved_model.load(tmp_path)
    served = loaded.write(features, styles)[:, 0].numpy().astype(str)
    words = LSTMModel(manifest, model).search(features, styles)[:, 0]
    tokens = ([tiny.VOCABULARY.tokens[word] for word in row if word != PAD] for row in words)
    assert list(served) == ["".join(pieces(own)) for own in tokens]
