"""Each limit against a plain Python statement of it, on every short sentence."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from mscap_tf.data.politeness import is_polite
from mscap_tf.papers import constraints
from mscap_tf.papers.search import IMPOSSIBLE
from mscap_tf.papers.vocabulary import END, PAD, START, Vocabulary


def charges(limit, words, length):
    """What the limit adds to the score of each sentence of that length, its end included."""
    vocabulary = Vocabulary(words.split())
    sentences = list(itertools.product(vocabulary.words, repeat=length))
    ids = np.array([[START, *vocabulary.encode(each), END] for each in sentences], np.int32)
    scores = tf.zeros([len(ids), len(vocabulary)])
    step, state = limit(lambda _, state: (scores, state), tf.zeros(len(ids)), vocabulary)
    total = np.zeros(len(ids))
    for previous, chosen in itertools.pairwise(ids.T):
        added, state = step(tf.constant(previous), state)
        total += added.numpy()[np.arange(len(ids)), chosen]
    return dict(zip(sentences, total, strict=True))


@pytest.mark.parametrize(
    ("sentence", "polite"),
    [
        ("a lonely man in dirty water", True),
        ("a dirty dog with a man", True),
        ("a dirty old man", False),
        ("a weird , tall woman", False),
        ("the man is very creepy", False),
        ("a stupid-looking hat", False),
        ("dead grass", False),
    ],
)
def test_what_counts_as_polite(sentence, polite):
    assert is_polite(sentence.split()) == polite


def test_decoding_allows_exactly_the_polite_sentences():
    found = charges(constraints.polite, "a dirty old man is very ugly-faced", 4)
    assert {each: charge == 0 for each, charge in found.items()} == {s: is_polite(s) for s in found}


def test_no_word_comes_twice_in_a_row_nor_content_word_twice_nearby_or_in_one_pair():
    content = ("dog", "red")

    def repeats(words):
        pairs = list(itertools.pairwise(words))
        nearby = any(words[n : n + 4].count(word) > 1 for word in content for n in range(6))
        return nearby or any(a == b or (b in content and pairs.count((a, b)) > 1) for a, b in pairs)

    found = charges(lambda *given: constraints.without_repeats(*given, 6), "a in dog red", 6)
    assert {s: charge <= IMPOSSIBLE for s, charge in found.items()} == {
        s: repeats(s) for s in found
    }
    assert (
        found["a", "dog", "in", "a", "red", "dog"] < found["a", "dog", "in", "a", "red", "in"] == 0
    )


@pytest.mark.parametrize("length", [2, 3, 4])
def test_a_suggestion_pays_for_earlier_pairs_and_never_is_an_earlier_one(length):
    earlier = [("x", "y"), ("y", "x", "y", "z")]

    def limit(step, state, vocabulary):
        rows = [vocabulary.encode(each) + [PAD] * (4 - len(each)) for each in earlier]
        return constraints.unlike(step, state, tf.tile([rows], [len(state), 1, 1]))

    used = [pair for each in earlier for pair in itertools.pairwise(("", *each))]
    for sentence, charge in charges(limit, "x y z", length).items():
        reused = sum(used.count(pair) for pair in itertools.pairwise(("", *sentence)))
        assert charge == -reused + IMPOSSIBLE * (sentence in earlier)
