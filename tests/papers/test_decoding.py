import functools
import itertools
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

from mscap_tf.model import Controls
from mscap_tf.papers.constraints import TokenRules
from mscap_tf.papers.decoding import unguided
from mscap_tf.papers.model import LSTMModel
from mscap_tf.papers.mscap.soft_text import soft_rollout
from mscap_tf.papers.search import beam_search, sample
from mscap_tf.papers.vocabulary import END, PAD, START, UNKNOWN, Vocabulary
from tests import oracles, tiny

VOCABULARY = Vocabulary(["dog", "runs", "a"])
DOG, RUNS, A = WORDS = (4, 5, 6)
SIZE = len(VOCABULARY)


def toy_step(words, state):
    """Each row has its own table of logits, by the last two words."""
    tables, before = state
    return tf.gather_nd(tables, tf.stack([before, words], 1), batch_dims=1), (tables, words)


def toy_tables(seed, rows=1):
    return np.random.default_rng(seed).normal(0, 2, (rows, SIZE, SIZE, SIZE)).astype(np.float32)


@functools.cache
def searcher(*settings):
    @tf.function(input_signature=[tf.TensorSpec([None, SIZE, SIZE, SIZE])])
    def search(tables):
        state = (tables, tf.fill(tf.shape(tables)[:1], START))
        return beam_search(unguided(toy_step), state, TokenRules.of(VOCABULARY), *settings)

    return search


def unpadded(row):
    return tuple(word for word in np.asarray(row).tolist() if word != PAD)


def log_probability(table, caption):
    words = (START, START, *caption, END)
    return sum(log_softmax(table[words[i : i + 2]])[words[i + 2]] for i in range(len(words) - 2))


def allowed_captions(limit):
    every = (c for n in range(1, limit + 1) for c in itertools.product(WORDS, repeat=n))
    return [caption for caption in every if caption[-1] != A]


@given(seed=st.integers(0, 10**6), penalty=st.sampled_from([0, 0.7, 1.5]))
def test_a_wide_beam_equals_exhaustive_search(seed, penalty):
    tables = toy_tables(seed)
    scores = {
        c: log_probability(tables[0], c) / (len(c) + 1) ** penalty for c in allowed_captions(4)
    }
    best = max(scores, key=scores.get)
    found = searcher(64, penalty, 4)(tables)
    assert unpadded(found.words[0]) == best
    np.testing.assert_allclose(found.scores[0], scores[best], rtol=1e-4)


@given(seed=st.integers(0, 10**6), beam=st.sampled_from([1, 3]))
def test_a_batch_equals_one_at_a_time(seed, beam):
    tables, search = toy_tables(seed, rows=5), searcher(beam, 0.7, 9)
    np.testing.assert_array_equal(search(tables).words, [search(t[None]).words[0] for t in tables])


@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize("favourite", [A, UNKNOWN, END, PAD, DOG])
def test_there_is_always_a_whole_caption_whatever_the_model_wants(favourite, beam):
    tables = toy_tables(0, rows=8)
    tables[..., favourite] += 50
    for row in searcher(beam, 0.7, 9)(tables).words:
        assert set(unpadded(row)) <= set(WORDS)
        assert unpadded(row)[-1] in (DOG, RUNS)


def draw(tables, seeds, temperature, limit):
    state = (tf.constant(tables), tf.fill([len(tables)], START))
    rows = sample(
        toy_step, state, TokenRules.of(VOCABULARY), tf.constant(seeds), temperature, limit
    )
    return list(map(unpadded, rows))


def test_samples_follow_the_tempered_distribution_within_the_rules():
    table, count = toy_tables(3)[0], 3000
    captions = draw(np.repeat(table[None], count, 0), list(range(count)), 2.0, 3)
    assert set(captions) <= set(allowed_captions(3))
    first = Counter(caption[0] for caption in captions)
    expected = oracles.softmax(table[START, START, list(WORDS)] / 2)
    np.testing.assert_allclose([first[word] / count for word in WORDS], expected, atol=0.03)


def test_a_sample_depends_on_its_seed_and_not_on_its_batch():
    tables = toy_tables(4, rows=6)
    together = draw(tables, list(range(6)), 1.0, 8)
    assert together == [draw(table[None], [seed], 1.0, 8)[0] for seed, table in enumerate(tables)]
    assert together != draw(tables, list(range(6, 12)), 1.0, 8)


@pytest.mark.parametrize("temperature", [1.0, 0.1])
def test_soft_words_are_expected_embeddings_masked_by_not_having_ended(temperature):
    model, batch = tiny.model("mscap"), tiny.examples(paired_styles=(0, 1, 2)).batch(np.arange(6))
    model.head.bias.assign_add(tf.one_hot(END, len(tiny.VOCABULARY)) * 1.5)
    state = model.start(tf.constant(batch.features), tf.constant(batch.styles))
    words, present = soft_rollout(
        model.soft_step, state, model.embeddings.words, lambda logits, _: logits / temperature, 8
    )
    weights = oracles.weights_of(model)
    for row, (features, style) in enumerate(zip(batch.features, batch.styles, strict=True)):
        oracle, table = oracles.MSCap(weights, features, style), weights["embeddings/words"]
        word, going = table[START], 1.0
        for step in range(words.shape[1]):
            probabilities = oracles.softmax(oracle.step(word) / temperature)
            word = probabilities @ table
            assert present[row, step].numpy() == pytest.approx(going, abs=2e-4)
            np.testing.assert_allclose(going * words[row, step], going * word, atol=5e-4)
            going *= 1 - probabilities[END]
    assert np.min(present) < 0.5


def test_photos_that_share_their_strongest_feature_do_not_share_their_draws():
    model = LSTMModel(tiny.manifest("nic"), tiny.model("nic"))
    twins = np.array([[9, 1e-6, 0, 0, 0], [9, 0, 1e-6, 0, 0]], np.float32)
    first, second = model.generate(twins, Controls(temperature=1, num_captions=4))
    assert first != second
