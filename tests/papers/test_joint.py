import numpy as np
import pytest
import tensorflow as tf

from mscap_tf.layers.highway_cnn import HighwayCNN
from mscap_tf.layers.noise import Noise
from mscap_tf.papers.likelihood import likelihood_loss
from mscap_tf.papers.mscap.joint import (
    WEIGHT_BOUND,
    gradient_penalty,
    wasserstein_estimate,
)
from mscap_tf.papers.mscap.soft_text import SoftText, clip_gradient
from mscap_tf.papers.vocabulary import START, UNKNOWN
from tests import oracles, tiny

LOSSES = ("adversarial", "classification", "translation")


def joint_task(name="joint", **joint):
    network, phases = tiny.training(joint={"warm_up_steps": 1} | joint)
    tasks = {task.name: task for phase in phases for task, _ in phase.turns}
    return tasks[name], tasks["joint"].state, network


def values(named):
    return {name: variable.numpy() for name, variable in named.items()}


def changed(before, after):
    return {name for name in before if np.any(before[name] != after[name])}


def step(task):
    return task.step(tiny.batches(task), Noise(), tf.constant(0.5))


def test_equation_4_is_the_likelihood_of_paired_and_unpaired_sentences():
    task, _, model = joint_task("pretrain")
    stream, weights = task.streams["sentences"], oracles.weights_of(model)
    batch = next(b for b in map(stream.batch, range(9)) if 0 < b.has_photo.mean() < 1)
    rows = zip(batch.features, batch.has_photo, batch.styles, tiny.sentences(batch), strict=True)
    expected = sum(
        oracles.negative_log_likelihood(oracles.mscap_logits(weights, f if has else None, s, w), w)
        for f, has, s, w in rows
    )
    actual = likelihood_loss(model, tiny.tensors(batch), stream, Noise())
    assert float(actual) == pytest.approx(expected / (6 * stream.mean_length), rel=1e-5)


def test_equations_5_to_7_equal_numpy():
    task, state, model = joint_task()
    batches, table = tiny.batches(task), model.embeddings.words.numpy()
    pairs, written = batches["pairs"], batches["real"]
    actual = task.generator_losses(model.embeddings.text(written.words), batches, Noise())

    critic, classifier, translator = (
        oracles.under(values(state), name) for name in ("critic", "classifier", "translator")
    )
    expected = dict.fromkeys(LOSSES, 0.0)
    rows = zip(tiny.sentences(written), pairs.styles.numpy(), tiny.sentences(pairs), strict=True)
    for words, style, factual in rows:
        expected["adversarial"] -= oracles.highway_cnn(critic, table[words])[0]
        verdict = oracles.softmax(oracles.highway_cnn(classifier, table[words]))
        expected["classification"] -= np.log(verdict[style])
        embedded = model.embeddings.styles.numpy()[style], table[[START, *factual[:-1]]]
        logits = oracles.translator_logits(translator, table[words], *embedded)
        length = task.streams["pairs"].mean_length
        expected["translation"] += oracles.negative_log_likelihood(logits, factual) / length
    assert {k: 6 * float(v) for k, v in actual.items()} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_alone_moves_the_generator_through_the_soft_words(loss):
    off = {f"{other}_weight": 0 for other in LOSSES if other != loss}
    task, _, model = joint_task(critic_updates=1, **off)
    before = oracles.weights_of(model)
    metrics = step(task)
    assert [name for name in LOSSES if f"{name}_loss" in metrics] == [loss]
    # These weights touch no loss but by way of the generated words.
    through_words = {
        "head/kernel",
        "photo/project/kernel",
        "lstm/recurrent_kernel",
        "gate/gate_output/kernel",
    }
    assert through_words <= changed(before, oracles.weights_of(model))


def test_equation_8_weighs_the_losses():
    weights = {"adversarial": 0.3, "classification": 2.0, "translation": 0.7, "likelihood": 1.1}
    joint = {f"{name}_weight": value for name, value in weights.items()}
    task, _, model = joint_task(critic_learning_rate=0, critic_updates=1, **joint)
    batches = tiny.batches(task)
    with tf.GradientTape() as tape:
        fake = task.rollout(batches["pairs"], tf.constant(0.1), Noise())
        losses = task.generator_losses(fake, batches, Noise())
        total = sum(weights[name] * losses[name] for name in weights)
    gradients = map(tf.convert_to_tensor, tape.gradient(total, model.trainable_weights))
    expected = tf.linalg.global_norm(list(gradients))
    assert float(step(task)["generator_gradient_norm"]) == pytest.approx(float(expected), rel=1e-4)


def test_the_content_loss_is_the_factual_captions_likelihood_scaled_by_style():
    task, _, model = joint_task(content_weight=1, content_scale=("sad=3", "factual=0"))
    batches, weights = tiny.batches(task), oracles.weights_of(model)
    pairs = task.streams["pairs"].batch(0)
    expected = sum(
        (0, 1, 3)[s] * oracles.negative_log_likelihood(oracles.mscap_logits(weights, f, s, w), w)
        for f, s, w in zip(pairs.features, pairs.styles, tiny.sentences(pairs), strict=True)
    )
    losses = task.generator_losses(model.embeddings.text(pairs.words), batches, Noise())
    assert float(losses["content"]) == pytest.approx(
        expected / (6 * task.streams["pairs"].mean_length), rel=1e-4
    )


def test_the_critic_is_updated_five_times_on_fresh_batches_to_the_others_once(monkeypatch):
    seen, estimate = [], wasserstein_estimate

    def spy(critic, real, fake):
        seen.extend(text.words.numpy().tobytes() for text in (real, fake))
        assert len(real.words) == len(fake.words) == 6
        return estimate(critic, real, fake)

    monkeypatch.setattr("mscap_tf.papers.mscap.joint.wasserstein_estimate", spy)
    task, state, _ = joint_task()
    step(task)
    updates = {
        name.partition("_")[0]: int(v) for name, v in state.items() if name.endswith("updates")
    }
    assert updates == {"critic": 5, "generator": 1, "classifier": 1, "translator": 1}
    assert len(set(seen)) == 10


@pytest.mark.parametrize("constraint", ["clip", "penalty"])
def test_the_warm_up_trains_the_other_three_and_never_the_shared_embeddings(constraint):
    task, state, model = joint_task("warm_up", critic_constraint=constraint)
    generator, before = oracles.weights_of(model), values(state)
    step(task)
    assert not changed(generator, oracles.weights_of(model))
    trained = {f"{name}/head/kernel" for name in ("critic", "classifier", "translator")}
    assert trained <= changed(before, values(state))
    largest = max(np.abs(each).max() for each in oracles.under(values(state), "critic").values())
    assert (largest <= np.float32(WEIGHT_BOUND)) == (constraint == "clip")


def test_the_critic_learns_to_score_real_text_higher():
    task, _, _ = joint_task(
        "warm_up", classification_weight=0, translation_weight=0, critic_learning_rate=3e-3
    )
    compiled = tf.function(lambda: step(task)["wasserstein_estimate"])
    estimates = [float(compiled()) for _ in range(40)]
    assert estimates[-1] > max(estimates[0], 0) + 0.3


def test_the_temperature_anneals_geometrically():
    off = {"adversarial_weight": 0, "translation_weight": 0}
    task, _, _ = joint_task(temperature=1.0, final_temperature=0.04, **off)
    assert float(step(task)["temperature"]) == pytest.approx(0.2)


def test_soft_words_never_hold_the_unknown_token():
    task, _, model = joint_task()
    before = task.rollout(tiny.batches(task)["pairs"], tf.constant(1.0), Noise()).words
    model.head.bias.assign_add(tf.one_hot(UNKNOWN, len(tiny.VOCABULARY)) * 100)
    after = task.rollout(tiny.batches(task)["pairs"], tf.constant(1.0), Noise()).words
    np.testing.assert_array_equal(before, after)


def some_text(steps):
    return SoftText(tf.random.stateless_normal([4, steps, 3], (steps, 0)), tf.ones([4, steps]))


def test_the_gradient_penalty_of_a_linear_critic_is_known():
    def critic(words, present):
        return 3 * words[:, 0, 0] + 4 * words[:, 1, 2]

    penalty = gradient_penalty(critic, some_text(5), some_text(2), Noise())
    assert float(penalty) == pytest.approx((5 - 1) ** 2)


def test_the_gradient_penalty_of_a_constant_critic_has_finite_gradients():
    critic = HighwayCNN(3, 1)
    critic.head.kernel.assign(tf.zeros_like(critic.head.kernel))
    with tf.GradientTape() as tape:
        penalty = gradient_penalty(critic, some_text(5), some_text(2), Noise())
    weights = [weight.value for weight in critic.trainable_weights]
    gradients = tape.gradient(penalty, weights, unconnected_gradients="zero")
    assert float(penalty) == pytest.approx(1, abs=1e-4)
    assert all(np.isfinite(gradient).all() for gradient in gradients)


def test_without_the_feedback_gradient_a_soft_word_no_longer_reaches_the_one_before_it():
    for flows in (True, False):
        task, _, model = joint_task(feedback_gradient=flows)
        logits, head = [], model.head.call
        model.head.call = lambda x, seen=logits, head=head: seen.append(head(x)) or seen[-1]
        with tf.GradientTape() as tape:
            third_word = task.rollout(tiny.batches(task)["pairs"], tf.constant(1.0), Noise()).words[
                :, 2
            ]
        first, third = tape.gradient(
            third_word, [logits[0], logits[2]], unconnected_gradients="zero"
        )
        assert np.any(third != 0)
        assert np.any(first != 0) == flows


def test_clipping_shortens_only_the_rows_of_a_gradient_that_are_too_long():
    words = tf.ones([3, 2])
    with tf.GradientTape() as tape:
        tape.watch(words)
        read = clip_gradient(words, tf.constant(1.0))
    np.testing.assert_array_equal(read, words)
    gradient = tape.gradient(read, words, tf.constant([[30.0, 40], [0.3, 0.4], [0, 0]]))
    np.testing.assert_allclose(gradient, [[0.6, 0.8], [0.3, 0.4], [0, 0]], rtol=1e-6)


def test_the_feedback_clip_runs_from_cutting_that_gradient_to_keeping_it():
    def gradient(**joint):
        task, _, model = joint_task(**joint)
        with tf.GradientTape() as tape:
            fake = task.rollout(tiny.batches(task)["pairs"], tf.constant(0.5), Noise())
        return tape.gradient(fake.words, model.head.kernel.value).numpy()

    cut, whole = gradient(feedback_gradient=False), gradient()
    assert np.abs(cut - whole).max() > 0.1
    np.testing.assert_allclose(gradient(feedback_clip=1e-9), cut, atol=1e-4)
    np.testing.assert_allclose(gradient(feedback_clip=1e9), whole, atol=1e-4)


@pytest.mark.parametrize("flows", [True, False])
def test_without_the_table_gradient_equation_8_leaves_the_word_embeddings_alone(flows):
    task, _, model = joint_task(table_gradient=flows, critic_updates=1)
    before = oracles.weights_of(model)
    step(task)
    moved = changed(before, oracles.weights_of(model))
    assert {"head/kernel", "embeddings/styles"} <= moved  # The generator reads its style itself.
    assert ("embeddings/words" in moved) == flows
