import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax

from mscap_tf.model import Controls
from mscap_tf.papers.decoding import guided
from mscap_tf.papers.manifest import Guidance
from mscap_tf.papers.model import LSTMModel
from mscap_tf.papers.vocabulary import END, START
from tests import oracles, tiny

CONFIG = Guidance(
    style_guidance=1.5,
    style_goal=2,
    plain_ending_cost=0.7,
    style_variety=0.8,
)
FEATURES = tiny.examples().features.take(np.arange(6))


@pytest.mark.parametrize(("style", "strength"), [(0, 1), (1, 1), (2, 0.5), (2, 2)])
def test_guided_scores_follow_the_formula(style, strength):
    model, words = tiny.model("grounded"), [12, 4, 13, 12, 5, 13, END]
    salience = np.zeros((tiny.STYLES, len(tiny.VOCABULARY)), np.float32)
    salience[1:, 12:] = [[0.3, 2], [1, 0.2]]
    weights = oracles.weights_of(model.decoders[0])
    views = ((FEATURES[0], style), (FEATURES[0], 0))
    own, factual = (
        log_softmax(oracles.grounded_logits(weights, *view, words), axis=1) for view in views
    )
    rows = tf.constant(FEATURES[:1]), tf.constant([style]), tf.constant(strength, tf.float32)
    step, state = guided(model.start, model.step, tf.constant(salience), [0.4] * 3, *rows, CONFIG)

    jitter = np.resize(
        np.sin(20 * FEATURES[0] / np.sqrt(np.mean(FEATURES[0] ** 2))), salience.shape[1]
    )
    deficit = 2 * strength * (style > 0)
    for place, (previous, word) in enumerate(zip([START, *words], words, strict=False)):
        evidence = np.clip(own[place] - factual[place], -5, 5)
        gains = np.minimum(1.2 * salience[style], evidence.clip(0))
        expected = log_softmax(
            own[place]
            + (strength * np.where(salience[style] > 0, 1, 0.6) - 1) * evidence
            + 1.5 * np.minimum(gains, deficit)
            + 0.8 * salience[style].clip(0, 1) * jitter
        )
        expected[END] -= 0.7 * deficit
        scores, state = step(tf.constant([previous]), state)
        np.testing.assert_allclose(scores[0], expected, atol=2e-4)
        deficit = max(0, deficit - gains[word])


@pytest.fixture(scope="module")
def mscap():
    model = tiny.model("mscap")
    model.head.bias.assign([0, 0, -3, 0, 2, 0, 2, *[0] * 7])  # Long captions, of "dog" and "runs".
    return LSTMModel(tiny.manifest("mscap"), model)


def test_strength_0_is_factual_for_a_model_that_has_no_guidance_of_its_own(mscap):
    usual, plain = (
        np.array(mscap.generate(FEATURES, Controls(style_strength=each)), str) for each in (1, 0)
    )
    assert np.any(usual[:, 1:] != usual[:, :1])
    assert np.all(plain == usual[:, :1])


@pytest.mark.parametrize("temperature", [0, 5])
def test_a_blocked_word_takes_its_plural_with_it(mscap, temperature):
    def words(*blocked):
        controls = Controls(num_captions=8, block_words=blocked, temperature=temperature)
        return {
            word
            for each in np.ravel(mscap.generate(FEATURES, controls))
            for word in each.text[:-1].lower().split()
        }

    assert words() - words("Run, DOG", "unicorn") == {"runs", "dog"}
