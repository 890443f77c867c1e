"""`mscap_tf.layers`, by its import paths and the names of its arguments."""

import keras
import numpy as np
import tensorflow as tf

from mscap_tf.layers.cross_entropy import cross_entropy
from mscap_tf.layers.factored_lstm import FactoredLSTM
from mscap_tf.layers.global_attention import GlobalAttention
from mscap_tf.layers.gru import GRU
from mscap_tf.layers.highway_cnn import HighwayCNN
from mscap_tf.layers.linear import Layer, Linear, matmul
from mscap_tf.layers.lstm import LSTM, BaseLSTM, LSTMState
from mscap_tf.layers.noise import Noise
from mscap_tf.layers.photo_projection import PhotoProjection
from mscap_tf.layers.recurrence import unroll
from mscap_tf.layers.routing import by_style, once_each, take
from mscap_tf.layers.style_gate import StyleGate

INPUTS = ("words", "present", "styles", "features", "has_photo")


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-5)


def model_of_every_layer():
    words, present = keras.Input((5, 3)), keras.Input((5,))
    styles, features, has_photo = keras.Input((), dtype="int32"), *map(keras.Input, [(6,), (1,)])
    photo = PhotoProjection(feature_size=6, units=4)(features=features)
    linear = Linear(input_size=3, units=4, use_bias=False)(inputs=words)
    lstm = LSTM(input_size=3, units=4, output_tanh=False)(inputs=words)
    factored = FactoredLSTM(input_size=3, units=4, factors=2, style_count=2, output_tanh=False)(
        inputs=words, styles=styles
    )
    gru = GRU(input_size=3, units=4)(inputs=words, state=photo)
    attended = GlobalAttention(units=4)(queries=gru, source=factored, present=present)
    read = HighwayCNN(input_size=4, outputs=4, filters=2, widths=(1, 3))(
        words=attended, present=present
    )
    context, gate = StyleGate(word_size=3, style_size=2, units=4)(
        input_terms=read, visual=photo, has_photo=has_photo, hidden=lstm[:, 0], memory=linear[:, 0]
    )
    outputs = [photo, linear, lstm, factored, gru, attended, read, context, gate]
    return keras.Model([words, present, styles, features, has_photo], outputs)


def test_a_users_saved_model_and_weights_give_the_same_outputs():
    rebuilt = model_of_every_layer()
    rebuilt.load_weights("layers.keras")
    with np.load("layers.npz") as stored:
        for model in (keras.saving.load_model("layers.keras"), rebuilt):
            for number, output in enumerate(model([stored[name] for name in INPUTS])):
                assert_close(output, stored[f"output{number}"])


def test_an_lstm_can_be_run_step_by_step():
    words, styles = tf.random.stateless_normal((2, 1, 3), (0, 0)), tf.constant([1, 0])
    lstm = FactoredLSTM(3, 4, 2, 2)
    assert isinstance(lstm, BaseLSTM) and isinstance(lstm, Layer)
    projected, zeros = (
        lstm.project(inputs=words[:, 0], styles=styles),
        lstm.zero_state(batch_size=2),
    )
    state = lstm.step(projected=projected, state=LSTMState(hidden=zeros[0], memory=zeros[1]))
    assert_close(state.hidden, lstm(words, styles)[:, 0])
    assert_close(state.memory, lstm.first_step(projected=projected).memory)
    assert_close(state.memory, lstm.unroll(projected=projected[None], state=zeros).memory[0])


def test_a_projection_adapts_to_features():
    projection, features = PhotoProjection(1, 4), np.float32([[1], [5]])
    projection.adapt(features=features)
    assert_close(projection.standardize(features=features), [[-1], [1]])


def test_the_functions():
    rows, picks = tf.constant([[1.0], [2.0]]), tf.constant([1, 0])
    assert_close(matmul(left=rows, right=rows, dtype="float32", transpose_a=True), [[5]])
    assert_close(cross_entropy(targets=picks, logits=tf.zeros([2, 3])), np.log([3, 3]))
    assert_close(take(rows=rows, places=picks), [[2], [1]])
    assert_close(once_each(apply=tf.square, keys=tf.constant([3, 2, 3])), [9, 4, 9])
    styled = by_style(apply=lambda style, own: 10 * style + own, rows=rows, styles=picks, count=2)
    assert_close(styled, [[11], [2]])
    sums = unroll(
        update=lambda current, recurrent, _: current + recurrent,
        inputs=rows[:, None],
        state=tf.zeros([1, 1]),
        kernel=tf.ones([1, 1]),
        dtype="float32",
    )
    assert_close(sums, [[[1]], [[3]]])


def test_noise_draws_the_same_numbers(as_released):
    noise = Noise(seed=(1, 2), dropout_rate=0.5)
    draws = noise.dropout(values=tf.ones(4)), noise.normal(shape=[2]), noise.uniform(shape=[2])
    as_released("noise", [round(float(each), 3) for each in np.concatenate([*draws, noise.seed()])])
