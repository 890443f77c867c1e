import keras
import numpy as np
import pytest
import tensorflow as tf

from mscap_tf.layers.noise import Noise
from mscap_tf.papers.batches import NO_PHOTO, Examples
from mscap_tf.training.optimizer import Adam
from tests import oracles, tiny


def moved_by(task, model, steps=2):
    """Returns the change in each weight that the steps change."""
    before = oracles.weights_of(model)
    for number in range(steps):
        task.step(tiny.batches(task, number), Noise((number, 0)), tf.constant(0.0))
    after = oracles.weights_of(model)
    return {k: after[k] - before[k] for k in before if np.any(after[k] != before[k])}


def test_a_stylenet_style_step_changes_only_that_styles_s():
    network, phases = tiny.training("stylenet", epochs=2)
    [phase] = phases
    assert [(task.name, steps) for task, steps in phase.turns] == 2 * [
        ("factual", 4),
        ("style_1", 4),
        ("style_2", 4),
    ]
    factual, first, second = (task for task, _ in phase.turns[:3])
    # In this order, momentum left over from an earlier task would show.
    shared = moved_by(factual, network)
    assert {"lstm/s/0", "lstm/u", "words"} <= shared.keys()
    assert not {"lstm/s/1", "lstm/s/2"} & shared.keys()
    assert moved_by(first, network).keys() == {"lstm/s/1"}
    assert moved_by(second, network).keys() == {"lstm/s/2"}


def test_learning_style_words_moves_only_the_rows_of_that_styles_own_words():
    factual = ["dog runs"] * 19 + ["dog red"]
    happy = ["dog runs red"] * 19 + ["dog love"]
    sad = ["dog ugly"] * 20
    sentences = [tiny.VOCABULARY.encode(text.split()) for text in (*factual, *happy, *sad)]
    photos = [*range(20), *[NO_PHOTO] * 40]
    examples = Examples(sentences, np.repeat(range(3), 20), photos, tiny.examples().features)
    network, phases = tiny.training("stylenet", sentences=examples, learn_style_words=True)
    moved = moved_by(phases[0].turns[1][0], network, steps=24)
    assert moved.keys() == {"lstm/s/1", "words", "head/kernel", "head/bias"}
    for rows in (moved["words"], moved["head/kernel"].T, moved["head/bias"][:, None]):
        assert np.flatnonzero(rows.any(axis=1)).tolist() == tiny.VOCABULARY.encode(["red", "love"])


def test_the_factual_s_can_be_left_as_it_is():
    network, phases = tiny.training("stylenet", learn_factual_s=False)
    moved = moved_by(phases[0].turns[0][0], network)
    assert "lstm/u" in moved
    assert not [name for name in moved if name.startswith("lstm/s/")]


def test_a_share_of_the_rate_slows_only_its_own_weights():
    network, phases = tiny.training("stylenet", photo_rate_share=0.1, factor_rate_share=0.4)
    (factual, _), (style, _), _ = phases[0].turns
    moved = moved_by(factual, network, 1) | moved_by(style, network, 1)
    # Adam's first step is as long as the rate.
    shares = {name: np.abs(change).max() / 5e-4 for name, change in moved.items()}
    expected = dict.fromkeys(shares, 1) | {"photo/project/kernel": 0.1}
    expected |= dict.fromkeys(("lstm/u", "lstm/s/0", "lstm/s/1", "lstm/v/kernel"), 0.4)
    assert shares == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("phase", "rate"), [(0, 5e-4), (1, 5e-5)], ids=["pretraining", "joint"])
def test_the_gates_share_slows_only_the_weights_of_equation_1(phase, rate):
    joint = {"adversarial_weight": 0, "translation_weight": 0, "likelihood_weight": 1}
    network, phases = tiny.training("mscap", joint, gate_rate_share=0.3, paired_share=1)
    moved = moved_by(phases[phase].turns[0][0], network, 1)
    shares = {name: np.abs(change).max() / rate for name, change in moved.items()}
    expected = {name: 0.3 if name.startswith("gate/gate_") else 1 for name in shares}
    assert list(expected.values()).count(0.3) == 3
    assert shares == pytest.approx(expected, rel=0.02)


def test_fine_tuning_starts_from_the_factual_model_and_leaves_the_other_styles_alone():
    network, phases = tiny.training("finetuned")
    members, phase = network.members, phases[2]
    phase.begin()
    np.testing.assert_array_equal(members[2].words, members[0].words)
    moved = moved_by(phase.turns[0][0], network)
    assert {name.split("/")[1] for name in moved} == {"2"}


def test_multitask_shares_all_but_the_photo_matrix():
    network, phases = tiny.training("multitask")
    (captions, _), (text, _) = phases[1].turns
    only_captions = moved_by(captions, network).keys() - moved_by(text, network).keys()
    assert only_captions == {"members/1/photo/project/kernel", "members/1/photo/project/bias"}


def test_adam_clips_decays_and_steps_as_its_paper_says():
    weight = keras.Variable(np.ones(3, np.float32))
    adam = Adam({"w": weight}, 0.1, clip_norm=2.0, final_rate_share=0.2)
    expected, m, v = np.ones(3), 0, 0
    for t, (scale, progress, rate) in enumerate(
        [(0.1, 0.0, 0.1), (9, 0.5, 0.06), (1, 1.0, 0.02)], 1
    ):
        gradient = scale * np.random.default_rng(t).normal(size=3)
        norm = adam.apply([tf.constant(gradient, tf.float32)], tf.constant(progress))
        assert float(norm) == pytest.approx(np.linalg.norm(gradient))
        gradient *= min(1, 2 / np.linalg.norm(gradient))
        m, v = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient**2
        expected -= rate * m / (1 - 0.9**t) / np.sqrt(v / (1 - 0.999**t))
        np.testing.assert_allclose(weight, expected, rtol=1e-4)
