from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

from mscap_tf.papers.batches import BATCHES_PER_POOL, Stream, dataset
from tests import tiny

EXAMPLES = tiny.examples(360, paired_styles=(0, 1, 2))


def stream(groups=None, seed=0, **options):
    return Stream(EXAMPLES, groups or [(np.arange(360), 1)], 10, (seed, "test"), **options)


def joined(source, count=BATCHES_PER_POOL * 3):
    batches = [source.batch(number) for number in range(count)]
    return {
        name: np.concatenate([getattr(b, name) for b in batches])
        for name in ("styles", "features", "has_photo")
    }


def test_two_epochs_hold_every_sentence_twice():
    assert Counter(Counter(joined(stream())["features"][:, 0]).values()) == {2: 360}


def test_words_stay_with_their_photo_and_style():
    batch = stream().batch(5)
    every = EXAMPLES.features.take(np.arange(360))[:, 0]
    rows = [np.flatnonzero(every == value)[0] for value in batch.features[:, 0]]
    np.testing.assert_array_equal(batch.words, EXAMPLES.words[rows, : batch.words.shape[1]])
    np.testing.assert_array_equal(batch.styles, EXAMPLES.styles[rows])


def test_groups_are_drawn_by_weight_whatever_their_size():
    groups = [(EXAMPLES.of_style(0), 2), (EXAMPLES.of_style(1)[:3], 1), (EXAMPLES.of_style(2), 1)]
    assert Counter(joined(stream(groups))["styles"]) == {0: 360, 1: 180, 2: 180}


def test_dealt_styles_are_even_and_photo_dropout_hides_its_share():
    drawn = joined(stream([(EXAMPLES.of_style(0), 1)], deal_styles=3, photo_dropout=0.3))
    assert Counter(drawn["styles"]) == {0: 240, 1: 240, 2: 240}
    assert drawn["has_photo"].mean() == pytest.approx(0.7, abs=0.05)
    assert not drawn["features"][drawn["has_photo"][:, 0] == 0].any()


def test_buckets_leave_little_padding():
    def padding(source):
        return np.mean([np.mean(source.batch(n).words == 0) for n in range(BATCHES_PER_POOL)])

    assert padding(stream()) < 0.05 < 0.25 < padding(stream(bucket=False))


def test_a_batch_depends_only_on_the_seed_and_its_number():
    used = stream()
    joined(used)
    np.testing.assert_array_equal(used.batch(30).features, stream().batch(30).features)
    assert np.any(used.batch(30).features != stream(seed=1).batch(30).features)


def test_workers_split_each_batch_between_them():
    source = stream(deal_styles=3, photo_dropout=0.5)
    contexts = [tf.distribute.InputContext(2, worker, 2) for worker in range(2)]
    parts = [next(iter(dataset({"x": source}, range(7, 9), each)))["x"] for each in contexts]
    for name in ("features", "styles"):
        whole = np.concatenate([getattr(part, name) for part in parts])
        np.testing.assert_array_equal(whole, getattr(source.batch(7), name))
