"""Training, resuming and adding a style, and the folders that they leave."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mscap_tf import Captioner, InputError, add_style, train
from mscap_tf.training.checkpoints import Checkpoints
from mscap_tf.vlm.adapter import read_adapter
from mscap_tf.vlm.add_style import Pair, with_other_subject
from mscap_tf.vlm.corpus import Scene
from mscap_tf.vlm.rules import sentence_digest


def test_tensorboard_has_the_loss_and_sample_captions(trained_vlm):
    tags = EventAccumulator(str(trained_vlm / "tensorboard")).Reload().Tags()["tensors"]
    assert {"adapter/loss", "validation/loss", "samples/0/captions"} <= set(tags)


def test_a_stopped_run_resumes_to_the_same_weights(train_flags, tmp_path, monkeypatch):
    flags = [*train_flags, "--epochs=0.5", "--checkpoint_seconds=0"]
    train.main([*flags, f"--model_dir={tmp_path / 'whole'}"])
    save = Checkpoints.save

    def save_and_stop(self, step, progress):
        save(self, step, progress)
        if step == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoints, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        train.main([*flags, f"--model_dir={tmp_path / 'parts'}"])
    monkeypatch.undo()
    train.main([*flags, f"--model_dir={tmp_path / 'parts'}"])
    whole, parts = (read_adapter(tmp_path / name) for name in ("whole", "parts"))
    assert np.abs(whole.shared["v/0"]).max() > 0.01
    np.testing.assert_equal((parts.shared, parts.s), (whole.shared, whole.s))


def test_missing_photos_are_named_before_anything_loads(train_flags, tmp_path):
    with pytest.raises(InputError, match=r"more_photos: lacks 3 .*red.png.*--data_dir"):
        train.main([*train_flags, f"--data_dir={tmp_path}", f"--model_dir={tmp_path / 'run'}"])


def test_an_added_style_keeps_its_case_hashtag_and_emoji(added, photos):
    captioner = Captioner.load(added)
    rows = [captioner.caption(each, "shop") for each in photos.values()]
    assert [each.text for [each] in rows] == ["ok. glad tired again today #wow \U0001f499"] * 3


def test_an_added_style_copies_none_of_its_lines(added, photos, tmp_path):
    adapter, lines = read_adapter(added), (added.parent / "shop.txt").read_text().splitlines()
    assert adapter.learned_sentences == set(map(sentence_digest, lines))
    (likeliest,) = Captioner.load(added).caption(photos["red"], "shop")
    replace(adapter, learned_sentences={sentence_digest(likeliest.text.upper())}).save(tmp_path)
    assert Captioner.load(tmp_path).caption(photos["red"], "shop") != [likeliest]


def test_an_added_style_changes_no_other(added, captioner, photos):
    paths = list(photos.values())
    assert Captioner.load(added).caption(paths, captioner.styles) == captioner.caption(paths)


def test_an_added_style_holds_only_its_own_weights(added):
    with np.load(added / "weights.npz") as weights:
        assert weights.files == ["s/0"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parent": "/nowhere"}, "no longer there"),
        ({"parent_digest": "0"}, "has changed"),
        ({"s": ["shop", "other"]}, "weights.npz: is not this model's"),
        ({"s": 3}, "model.json: is not a model's manifest"),
        ({"format_version": 99}, "upgrade"),
    ],
)
def test_a_folder_that_cannot_be_used_says_why(added, tmp_path, change, message):
    path = shutil.copytree(added, tmp_path / "model") / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        Captioner.load(path.parent)


def test_too_few_sentences_are_refused(trained_vlm, tmp_path):
    (tmp_path / "few.txt").write_text("One line.\n" * 50)
    flags = ["--name=few", f"--corpus={tmp_path / 'few.txt'}", f"--output_dir={tmp_path / 'out'}"]
    with pytest.raises(InputError, match=r"few.txt: has 1 different .* needs 20"):
        add_style.main([f"--model_dir={trained_vlm}", *flags])


def test_a_swapped_subject_keeps_case_and_article_but_not_a_hashtag():
    pair = Pair("A mug? This MUG! #mug", "A mug on a desk.", 0, "mug")
    urn = Scene("drink", "", "", "an urn", "one")
    swapped = with_other_subject(pair, [urn], np.random.default_rng(0))
    assert swapped[:2] == ("An urn? This URN! #mug", "An urn on a desk.")
