"""The model in the package, on stand-ins from its own map, so that no encoder is downloaded."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from mscap_tf.families import BUILT_IN
from mscap_tf.model import Controls
from mscap_tf.papers.model import load_model
from mscap_tf.papers.vocabulary import Vocabulary
from mscap_tf.serving.signatures import build_signatures

SCENES = {
    "man": "a man sitting on a bench",
    "woman": "a woman standing on a street",
    "(girl|child)": "a little girl playing in the mud",
    "people": "a group of people at a table",
    "dog": "a brown dog running on the beach",
    "pizza": "a pizza on a plate",
    "train": "a train on the tracks",
    "giraffe": "a giraffe next to a tree",
}
# Written apart from the lists that the decoder uses.
PERSON = r"(m[ae]n|wom[ae]n|people|person|girl|boy|child|children|kid|guy|lady|baby)s?"
UNKIND = (
    r"(bad|dirty|filthy|terrible|horrible|awful|weird|creepy|lazy|annoying|nasty|rotten|broken)"
)
ABUSE = re.compile(
    r"\b(dead|dying|stupid|dumb|ugly|fat|crazy|idiot|disgusting|crappy|monkey"
    rf"|{UNKIND} ((little|young|old) )?{PERSON}|{PERSON} (is|are|looks?) (very )?{UNKIND})\b",
    re.IGNORECASE,
)


@pytest.fixture(scope="module")
def model():
    return load_model(BUILT_IN["grounded"])


@pytest.fixture(scope="module")
def features(model):
    text_map, vocabulary = model.network.text_map.read(), Vocabulary(model.manifest.words)
    bags = [list(set(vocabulary.encode(scene.split()))) for scene in SCENES.values()]
    return np.array([text_map.mean + text_map.words[bag].sum(0) / len(bag) ** 0.5 for bag in bags])


def texts(model, features, **controls):
    return [list(map(str, own)) for own in model.generate(features, Controls(**controls))]


def test_it_is_small_and_holds_no_paths(model):
    assert sum(path.stat().st_size for path in BUILT_IN["grounded"].iterdir()) < 30_000_000
    assert model.manifest.data == {"dataset": "flickr8k"}


def test_each_style_has_its_own_caption_and_names_the_subject(model, features):
    found = texts(model, features)
    # About one styled caption in twenty stays plain.
    assert np.mean([len(set(captions)) - 1 for captions in found]) >= 0.9 * 4
    named = [
        [bool(re.search(s, each)) for each in own] for s, own in zip(SCENES, found, strict=True)
    ]
    assert np.mean(named, axis=0).min() >= 0.75


def test_suggestions_differ_by_more_than_a_word_or_two(model, features):
    for captions in texts(model, features, style=("romantic",), num_captions=3):
        first, *others = (set(each.lower()[:-1].split()) for each in captions)
        assert min(len(first ^ other) for other in others) >= 3


@pytest.mark.parametrize("strength", [0, 0.5, 1, 1.5, 2])
@pytest.mark.parametrize(("temperature", "count"), [(0, 3), (1, 32), (3, 16)])
def test_it_never_insults(model, features, strength, temperature, count):
    options = {"style_strength": strength, "temperature": temperature, "num_captions": count}
    found = np.ravel(texts(model, features[:4], style=("negative", "humorous"), **options))
    assert all(found) and [each for each in found if ABUSE.search(each)] == []


def test_nor_does_its_export(model, features):
    class Encoder(SimpleNamespace):
        def __call__(self, pixels):  # A photo's grey level says which scene it is.
            return tf.gather(features, tf.cast(pixels[:, 0, 0, 0], tf.int32))

    model.encoder = Encoder(image_size=1, feature_size=features.shape[1])
    suggest = build_signatures(model.styles, model.serving_graph())["suggest"]
    photos = tf.io.encode_png(np.arange(4, dtype=np.uint8).reshape(4, 1, 1, 1))
    for strength in (0.5, 1.0, 2.0):
        request = (["negative"], strength, 3, "")
        served = (
            suggest(photos, *map(tf.constant, request))["captions"].numpy().astype(str).tolist()
        )
        assert served == texts(
            model, features[:4], style=("negative",), style_strength=strength, num_captions=3
        )
        assert not ABUSE.search(str(served))
