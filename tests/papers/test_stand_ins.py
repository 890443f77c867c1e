import numpy as np
import pytest
from sklearn.linear_model import Ridge

from mscap_tf.papers.examples import NO_PHOTO, Examples
from mscap_tf.papers.grounded.stand_ins import FOLDS, Origins, StandIns
from mscap_tf.papers.streams import Stream
from mscap_tf.papers.style_words import factual_frequency, style_salience
from tests import tiny

PHOTOS, WORDS, STYLE_WORD = 200, 12, 11
RANDOM = np.random.default_rng(0)
CAPTIONS = [RANDOM.choice(range(4, STYLE_WORD), 3, replace=False).tolist() for _ in range(PHOTOS)]
BAGS = np.array([np.isin(range(WORDS), caption) for caption in CAPTIONS]) / 3**0.5
FEATURES = (
    2 + BAGS @ RANDOM.normal(size=(WORDS, 4)) + RANDOM.normal(size=(PHOTOS, 4)) * [1, 2, 3, 0]
)
FOLD = np.arange(PHOTOS) % FOLDS
STYLED = np.arange(PHOTOS, 2 * PHOTOS)


def fitted(features=FEATURES, noise=0.0, share=0.0):
    """Each caption also comes as a styled sentence: the same, with a style word."""
    sentences = CAPTIONS + [[*caption, STYLE_WORD] for caption in CAPTIONS]
    photos = [*range(PHOTOS), *[NO_PHOTO] * PHOTOS]
    examples = Examples(sentences, np.repeat([0, 1], PHOTOS), photos, tiny.feature_table(features))
    origins = Origins(np.tile(FOLD, 2), np.full(2 * PHOTOS, NO_PHOTO), np.zeros((0, 4)))
    marks = style_salience(examples, factual_frequency(examples, WORDS))
    return examples, StandIns.fit(examples, marks, origins, WORDS, noise, share)


def test_a_stand_in_is_the_ridge_prediction_from_other_folds_without_the_style_word():
    drawn, wanted = fitted()[1].draw(STYLED, np.random.default_rng(0))
    assert wanted.all()
    mean = FEATURES.mean(axis=0)
    for fold in range(FOLDS):
        ridge = Ridge(0.5, fit_intercept=False).fit(
            BAGS[fold != FOLD], FEATURES[fold != FOLD] - mean
        )
        np.testing.assert_allclose(
            drawn[fold == FOLD], mean + ridge.predict(BAGS[fold == FOLD]), atol=1e-4
        )


def test_a_sentences_source_photo_does_not_show_in_its_stand_in():
    changed = FEATURES.copy()
    changed[[0, FOLDS]] += [[50], [-50]]  # Two photos of one fold, so that the mean stays.
    before, after = (
        fitted(each)[1].draw(STYLED, np.random.default_rng(0))[0] for each in (FEATURES, changed)
    )
    assert list(np.abs(after - before).max(axis=1) < 1e-3) == list(FOLD == 0)


def test_the_noise_is_as_large_as_the_real_photos_errors():
    drawn, _ = fitted(noise=1.0)[1].draw(np.full(4000, STYLED[0]), np.random.default_rng(0))
    assert drawn.std(axis=0) == pytest.approx([1, 2, 3, 0], abs=0.3)


def test_workers_agree_on_a_batch_in_which_some_real_photos_are_replaced():
    examples, stand_ins = fitted(noise=1.0, share=0.25)
    groups = [(np.arange(PHOTOS), 1)]
    stream = Stream(examples, groups, 1000, (0, ""), photo_dropout=0.2, stand_ins=stand_ins.draw)
    features = stream.batch(3).features
    np.testing.assert_array_equal(
        features, np.concatenate([stream.batch(3, n, 2).features for n in (0, 1)])
    )
    assert np.mean(~features.any(axis=1)) == pytest.approx(0.2, abs=0.04)
    assert np.isin(features[:, 0], FEATURES.astype("f")).mean() == pytest.approx(
        0.8 * 0.75, abs=0.04
    )
