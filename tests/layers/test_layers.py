from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf

from mscap_tf.layers.cross_entropy import cross_entropy
from mscap_tf.layers.factored_lstm import FactoredLSTM
from mscap_tf.layers.global_attention import GlobalAttention
from mscap_tf.layers.gru import GRU
from mscap_tf.layers.highway_cnn import HighwayCNN
from mscap_tf.layers.linear import Linear
from mscap_tf.layers.lstm import LSTM
from mscap_tf.layers.noise import Noise
from mscap_tf.layers.photo_projection import PhotoProjection
from mscap_tf.layers.style_gate import StyleGate
from tests import oracles
from tests.tiny import randomize


def normal(*shape):
    return tf.constant(np.random.default_rng(shape).normal(size=shape), tf.float32)


def outputs_and_gradients(function, sources):
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = function()
        loss = tf.reduce_sum(outputs * normal(*outputs.shape))
    return [outputs, *tape.gradient(loss, sources)]


@pytest.mark.parametrize("run", [lambda f: f, tf.function], ids=["eager", "graph"])
def test_lstm_and_its_gradients_equal_those_of_keras(run):
    ours, inputs = randomize(LSTM(3, 4)), normal(2, 5, 3)
    theirs = keras.layers.LSTM(4, return_sequences=True)
    theirs.build(inputs.shape)
    order = np.r_[0:8, 12:16, 8:12]  # Keras has the output gate last.
    weights = [ours.project.kernel.value, ours.recurrent_kernel.value, ours.project.bias.value]
    kernel, recurrent, bias = (weight.numpy()[..., order] for weight in weights)
    theirs.set_weights([kernel, recurrent, bias + np.repeat([0, 1, 0, 0], 4)])

    actual = run(lambda: outputs_and_gradients(lambda: ours(inputs), [inputs, *weights]))()
    expected = outputs_and_gradients(
        lambda: theirs(inputs), [inputs, *(w.value for w in theirs.weights)]
    )
    actual[2:] = [gradient.numpy()[..., order] for gradient in actual[2:]]
    for ours_, theirs_ in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours_, theirs_, atol=1e-5)


def test_gru_and_its_gradients_equal_those_of_keras():
    ours, inputs, first = randomize(GRU(3, 4)), normal(2, 5, 3), normal(2, 4)
    theirs = keras.layers.GRU(4, return_sequences=True)
    theirs.build(inputs.shape)
    kernels = [ours.project.kernel.value, ours.recurrent_kernel.value]
    theirs.set_weights([*kernels, np.stack([ours.project.bias.numpy(), np.zeros(12)])])

    actual = outputs_and_gradients(lambda: ours(inputs, first), [inputs, first, *kernels])
    sources = [inputs, first, *(weight.value for weight in theirs.weights[:2])]
    expected = outputs_and_gradients(lambda: theirs(inputs, initial_state=[first]), sources)
    for ours_, theirs_ in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours_, theirs_, atol=1e-5)


def test_highway_cnn_equals_numpy_whatever_is_in_the_padding():
    layer, words, lengths = randomize(HighwayCNN(3, 2, filters=4)), normal(3, 6, 3), [6, 1, 3]
    actual = layer(words, tf.sequence_mask(lengths, dtype=tf.float32))
    weights = oracles.weights_of(layer)
    expected = [oracles.highway_cnn(weights, words[i, :n].numpy()) for i, n in enumerate(lengths)]
    np.testing.assert_allclose(actual, expected, atol=1e-4)


LAYERS = [
    (Linear, (3, 4), [normal(2, 5, 3)]),
    (LSTM, (3, 4, False), [normal(2, 5, 3)]),
    (FactoredLSTM, (3, 4, 2, 2), [normal(2, 5, 3), tf.constant([1, 0])]),
    (GRU, (3, 4), [normal(2, 5, 3), normal(2, 4)]),
    (HighwayCNN, (3, 2, 4, (1, 3)), [normal(2, 5, 3), tf.ones([2, 5])]),
    (GlobalAttention, (3,), [normal(2, 4, 3), normal(2, 5, 3), tf.ones([2, 5])]),
    (PhotoProjection, (3, 4), [normal(2, 3)]),
    (
        StyleGate,
        (3, 2, 4),
        [normal(2, 4), normal(2, 4), tf.ones([2, 1]), normal(2, 4), normal(2, 4)],
    ),
]


@pytest.mark.parametrize(
    ("kind", "sizes", "inputs"), LAYERS, ids=[each[0].__name__ for each in LAYERS]
)
def test_a_layer_saves_and_loads_inside_someone_elses_model(kind, sizes, inputs, tmp_path):
    layer = randomize(kind(*sizes))
    symbols = [keras.Input(each.shape[1:], dtype=each.dtype.name) for each in inputs]
    keras.Model(symbols, layer(*symbols)).save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    actual = tf.nest.flatten(loaded(inputs if len(inputs) > 1 else inputs[0]))
    np.testing.assert_allclose(actual[0], tf.nest.flatten(layer(*inputs))[0], atol=1e-6)


def test_mixed_precision_is_close_to_float32_and_returns_it():
    exact, mixed = randomize(Linear(30, 4)), randomize(Linear(30, 4, dtype="mixed_bfloat16"))
    difference = np.abs(mixed(normal(8, 30)) - exact(normal(8, 30)))
    assert 0 < difference.max() < 0.1


@pytest.mark.parametrize("spread", [1, 200])
def test_cross_entropy_equals_tensorflows_even_where_a_chance_underflows(spread):
    logits, targets = spread * normal(6, 9), tf.constant([0, 3, 3, 8, 1, 5])
    ours, theirs = (
        outputs_and_gradients(partial(loss, targets, logits), [logits])
        for loss in (cross_entropy, tf.nn.sparse_softmax_cross_entropy_with_logits)
    )
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def test_noise_repeats_for_a_seed_and_differs_between_draws():
    first, second = Noise((1, 2), 0.25), Noise((1, 2), 0.25)
    mask = first.dropout(tf.ones(10_000))
    np.testing.assert_array_equal(mask, second.dropout(tf.ones(10_000)))
    assert np.mean(mask == 0) == pytest.approx(0.25, abs=0.02)
    assert np.mean(mask) == pytest.approx(1, abs=0.03)
    assert np.any(mask != first.dropout(tf.ones(10_000)))
    assert np.any(mask != Noise((1, 3), 0.25).dropout(tf.ones(10_000)))
