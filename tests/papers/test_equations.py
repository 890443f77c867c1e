import numpy as np
import pytest
import tensorflow as tf

from mscap_tf.layers.noise import Noise
from mscap_tf.papers.config import METHODS
from mscap_tf.papers.vocabulary import START
from tests import oracles, tiny


def stepped_logits(model, batch):
    state = model.start(tf.constant(batch.features), tf.constant(batch.styles))
    steps = []
    for previous in [np.full(len(batch.words), START, np.int32), *batch.words.T[:-1]]:
        logits, state = model.step(tf.constant(previous), state)
        steps.append(logits)
    return np.array(steps)[batch.words.T != 0]


def logits_of(model, batch, noise=None):
    return model.teacher_force(tiny.tensors(batch), noise or Noise()).logits.numpy()


def test_generator_follows_equations_1_to_3_with_and_without_a_photo():
    model, batch = tiny.model("mscap"), tiny.examples().batch(np.arange(9))
    weights = oracles.weights_of(model)
    rows = zip(batch.features, batch.has_photo, batch.styles, tiny.sentences(batch), strict=True)
    expected = [oracles.mscap_logits(weights, f if has else None, s, w) for f, has, s, w in rows]
    np.testing.assert_allclose(logits_of(model, batch), tiny.time_major(expected), atol=1e-5)


def test_the_gate_is_1_exactly_where_there_is_no_photo():
    batch = tiny.examples().batch(np.arange(9))
    gate = tiny.model("mscap").teacher_force(tiny.tensors(batch), Noise()).gate[:, 0]
    rows = zip(batch.has_photo[:, 0], tiny.sentences(batch), strict=True)
    np.testing.assert_array_equal(
        gate == 1, tiny.time_major([[not has] * len(w) for has, w in rows])
    )


@pytest.mark.parametrize(("output_tanh", "styled_start"), [(True, True), (False, False)])
@pytest.mark.parametrize("architecture", ["nic", "stylenet", "nic_per_style"])
def test_inject_decoders_equal_numpy(architecture, output_tanh, styled_start):
    model = tiny.model(architecture, output_tanh=output_tanh, styled_start=styled_start)
    batch = tiny.examples(paired_styles=(0, 1, 2)).batch(np.arange(9))
    weights = oracles.weights_of(model)
    expected = [
        oracles.inject_logits(
            oracles.under(weights, f"members/{s}") or weights, f, s, w, output_tanh, styled_start
        )
        for f, s, w in zip(batch.features, batch.styles, tiny.sentences(batch), strict=True)
    ]
    np.testing.assert_allclose(logits_of(model, batch), tiny.time_major(expected), atol=1e-5)


def test_stylenet_starts_text_from_noise_and_captions_from_their_photo():
    model, examples = tiny.model("stylenet"), tiny.examples()
    for style, is_random in ((0, False), (1, True)):
        batch = examples.batch(examples.of_style(style))
        first, second = (logits_of(model, batch, Noise((seed, 0))) for seed in (1, 2))
        assert np.any(first != second) == is_random


@pytest.mark.parametrize(
    ("architecture", "styled_start"),
    [*((each, True) for each in dict.fromkeys(METHODS.values())), ("stylenet", False)],
)
def test_decoding_steps_give_the_teacher_forced_logits(architecture, styled_start):
    model, batch = (
        tiny.model(architecture, styled_start=styled_start),
        tiny.examples(paired_styles=(0, 1, 2)).batch(np.arange(9)),
    )
    np.testing.assert_allclose(stepped_logits(model, batch), logits_of(model, batch), atol=1e-5)


def test_the_grounded_decoder_equals_numpy_with_and_without_a_photo():
    model, batch = tiny.model("grounded"), tiny.examples().batch(np.arange(9))
    weights = oracles.weights_of(model.decoders[0])
    rows = zip(batch.features, batch.styles, tiny.sentences(batch), strict=True)
    expected = [oracles.grounded_logits(weights, *row) for row in rows]
    np.testing.assert_allclose(stepped_logits(model, batch), tiny.time_major(expected), atol=1e-4)
