"""Both runtimes, the token tree and the packed loss, against the equations."""

import keras
import numpy as np
import pytest

from mscap_tf.support.files import cache_dir
from mscap_tf.training.optimizer import Adam
from mscap_tf.vlm.adapter import GENERAL
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.decoder import load_decoder
from mscap_tf.vlm.runtime import open_runtime
from mscap_tf.vlm.search import ROOT, Tree
from mscap_tf.vlm.task import AdapterTask, Example, Span, pack
from tests import tiny_vlm
from tests.vlm import reference

TOLERANCES = {"keras": 1e-4, "litert": 0.04}


@pytest.fixture(scope="module")
def base(vlm_data):
    return Backbone(str(vlm_data / "base"))


@pytest.fixture(scope="module")
def adapter(base):
    return tiny_vlm.random_adapter(base.folder)


def error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected - expected.mean())


@pytest.mark.parametrize("name", TOLERANCES)
def test_the_vision_tower_follows_the_equations(base, adapter, name):
    pixels = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    tokens = open_runtime(base, adapter, name).see(pixels)
    assert error(tokens, reference.photo_tokens(base, pixels)) < TOLERANCES[name]


@pytest.mark.parametrize("name", TOLERANCES)
def test_each_branch_of_a_tree_is_read_as_if_it_were_alone(base, adapter, name):
    random, runtime = np.random.default_rng(0), open_runtime(base, adapter, name)
    for _ in range(2):  # The second tree must see nothing of the first.
        tree, grown = Tree(base, runtime, adapter.s), [(ROOT, [], [])]
        for length in 9, 1, 1, 1, 30, 1, 1, 2:  # The cache outgrows its first size.
            parents = [grown[number] for number in random.integers(len(grown), size=3)]
            parts = [
                (random.integers(5, 200, length).tolist(), s) for s in ("happy", None, GENERAL)
            ]
            pairs = list(zip(parents, parts, strict=True))
            nodes = tree.read_all([(parent[0], [part]) for parent, part in pairs])
            for node, ((_, tokens, names), (more, s)) in zip(nodes, pairs, strict=True):
                grown.append((node, tokens + more, names + [s] * length))
                expected = reference.log_probabilities(base, adapter, *grown[-1][1:])[-1]
                assert error(node.log_probabilities, expected) < 3 * TOLERANCES[name]


def test_packed_rows_have_the_loss_of_their_captions_one_by_one(base, adapter):
    random, losses, weights, examples = np.random.default_rng(0), [], [], []

    def tokens(most):
        return random.integers(5, 200, random.integers(1, most)).tolist()

    for _ in range(6):
        prefix = tokens(9)
        branches = [Span(tokens(4), s, tokens(9), 1 + len(s)) for s in ["happy", "weary"] * 3]
        examples.append(Example([Span(prefix, GENERAL)], branches))
        for prompt, s, answer, weight in branches:
            names = [GENERAL] * len(prefix) + [s] * len(prompt + answer)
            scores = reference.log_probabilities(base, adapter, prefix + prompt + answer, names)
            losses += list(-scores[-len(answer) - 1 : -1][range(len(answer)), answer])
            weights += [weight] * len(answer)
    rows = pack(examples, 40)
    assert sum(len(row.examples) for row in rows) > len(examples)  # Some were split.
    s = {name: keras.Variable(np.float32(each)) for name, each in adapter.s.items()}
    task = AdapterTask(base, load_decoder(base, adapter), s, Adam({}, 0, 1), rows, (1, 40))
    assert task.mean_loss(rows) == pytest.approx(np.average(losses, weights=weights), rel=1e-4)


def test_a_damaged_int8_file_is_made_again(base, adapter):
    pixels = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    expected = open_runtime(base, adapter).see(pixels)
    (path,) = cache_dir().glob(f"litert/vision-{base.fingerprint}-*/model.tflite")
    whole = path.read_bytes()
    path.unlink()  # An interpreter may still have it mapped.
    path.write_bytes(whole[:5000] + bytes(each ^ 1 for each in whole[5000:5100]) + whole[5100:])
    np.testing.assert_array_equal(open_runtime(base, adapter).see(pixels), expected)
    assert path.read_bytes() == whole
