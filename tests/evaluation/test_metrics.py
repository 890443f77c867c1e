import math
import random
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer
from scipy import stats

from mscap_tf.evaluation.overlap import (
    Meteor,
    cider,
    derangement,
    interval,
    ptb_tokenize,
    resampled_means,
)
from mscap_tf.evaluation.repetition import Repetition, stutters
from mscap_tf.evaluation.trigram import END, START, TrigramModel

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="needs Java")
sentences = st.lists(st.sampled_from("abcde"), min_size=1, max_size=9).map(tuple)


def test_cider_is_out_of_1000_and_weighs_words_over_photos_that_have_no_caption_too():
    references = {"a": [tuple("abcd")], "b": [tuple("efgh")]}
    assert cider({"a": tuple("abcd"), "z": ("a",)}, references) == pytest.approx({"a": 1000})
    assert cider({"a": ("a",)}, {"a": [()]}) == {"a": 0}


@needs_java
def test_ptb_tokens_equal_pycocoevalcaps_and_stay_with_their_caption():
    texts = ["The dog's ball, red.", "It isn't 3.5 m (high)!", "A cat"]
    theirs = PTBTokenizer().tokenize({n: [{"caption": text}] for n, text in enumerate(texts)})
    expected = [tuple(theirs[n][0].split()) for n in range(3)]
    for gap in (" ", "\r", "\n", "\f", "\u2028", " ||| "):
        assert ptb_tokenize([text.replace(" ", gap) for text in texts]) == expected


@needs_java
def test_meteor_survives_odd_captions_under_a_comma_decimal_locale(monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Duser.language=de -Duser.country=DE")
    plain, odd, empty, reference = ptb_tokenize(
        ["a dog runs", "a dog\n||| runs", "", "a dog is running"]
    )
    with Meteor() as meteor:
        scores = [meteor.score([each], [[reference]]) for each in (plain, odd, empty, reference)]
    assert 10 < scores[0] == scores[1] < 90
    assert scores[2:] == [0, 100]


def test_the_trigram_model_equals_srilms(real_data):
    lines = (real_data / "srilm/romantic.txt").read_text(errors="surrogateescape").splitlines()
    model = TrigramModel(tuple(line.split()) for line in lines if line.strip())
    grams = set()
    for line in (
        (real_data / "srilm/romantic.arpa").read_text(errors="surrogateescape").splitlines()
    ):
        if "\t" in line:
            log_probability, text, *backoff = line.split("\t")
            gram = tuple(text.split())
            if gram != (START,):
                grams.add(gram)
                assert math.log10(model.probabilities[gram]) == pytest.approx(
                    float(log_probability), abs=2e-6
                )
            if backoff:
                assert math.log10(model.backoffs[gram]) == pytest.approx(
                    float(backoff[0]), abs=2e-5
                )
    assert grams == model.probabilities.keys()


@given(st.lists(sentences, min_size=1, max_size=30), st.sampled_from(["ab", "ee", "az"]))
def test_trigram_probabilities_never_add_up_to_more_than_1(text, context):
    model = TrigramModel(text)
    words = {END, *(word for sentence in text for word in sentence)}
    assert 0.5 < sum(model.probability((*context, word)) for word in words) < 1 + 1e-9


def test_perplexity_counts_the_end_and_skips_unknown_words():
    model = TrigramModel([("a", "b"), ("a", "c"), ("b",)])
    product = model.probability((START, "a")) * model.probability(("a", "zebra", END))
    assert model.perplexity([("a", "zebra")]) == pytest.approx((product**-0.5, 50))


def test_repetition_columns():
    captions = [
        "a dog runs to meet his love",
        "a dog runs to meet his love",
        "a dog runs",
        "a dog runs runs",
    ]
    scores = Repetition([("a", "dog", "runs")]).score([tuple(text.split()) for text in captions])
    assert scores == {"unique": 75, "ending": 50, "tic": 50, "stutter": 25}
    assert stutters(tuple("a woman and a woman sit".split()))
    assert not stutters(tuple("a woman and a man sit".split()))


def test_the_bootstrap_interval_is_near_students_and_a_derangement_moves_everything():
    generator = random.Random(0)
    values = [generator.gauss(5, 2) for _ in range(400)]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert interval(resampled_means(values)) == pytest.approx(expected, abs=0.01)
    pairs = derangement("abcdef")
    assert sorted(pairs.values()) == list("abcdef")
    assert all(first != second for first, second in pairs.items())
