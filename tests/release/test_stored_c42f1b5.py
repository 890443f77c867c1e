"""What release c42f1b5 stored. No test here depends on how the default model words a caption."""

import contextlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from mscap_tf import Captioner
from mscap_tf.support.arrays import read_arrays
from mscap_tf.vlm.adapter import read_adapter

HERE = Path(__file__).parent
TOOLS = HERE.parents[1] / "tools"
PHOTOS = ["0.png", "1.png", "2.png"]


@pytest.fixture(autouse=True, scope="module")
def folder(tmp_path_factory):
    """One copy, so converted once, with the earlier release's photos and captions."""
    copy = shutil.copytree(HERE / "stored_c42f1b5", tmp_path_factory.mktemp("old") / "s").resolve()
    for file in [*HERE.glob("stored/*.png"), HERE / "stored/captions.csv"]:
        shutil.copy(file, copy)
    for file in [*copy.glob("*/model.json"), copy / ".stopped.jsonl.progress"]:
        file.write_text(file.read_text().replace("FOLDER", str(copy)))
    with contextlib.chdir(copy):
        yield


def test_an_added_style_has_its_voice_and_its_parents_styles():
    parent, added = Captioner.load("voices"), Captioner.load("added")
    assert added.styles == ("factual", "happy", "weary", "shop")
    inherited = parent.caption(PHOTOS)
    assert added.caption(PHOTOS, parent.styles) == inherited
    # Every sentence that it learned from ends in this heart, which the parent never saw.
    assert "\U0001f499" in str(added.caption(PHOTOS, "shop"))
    assert "\U0001f499" not in str(inherited)


def test_a_style_added_to_the_default_model_still_fits_it():
    """It is refused if the built-in adapter's `U` and `V` have changed."""
    adapter = read_adapter(Path("added_to_default"))
    assert adapter.styles[-1] == "plain"
    stored = read_arrays(Path("added_to_default/weights.npz"))["s/0"]
    np.testing.assert_array_equal(adapter.s["plain"], stored)


def test_a_stopped_caption_job_keeps_what_it_wrote_and_goes_on(python):
    progress = Path(".stopped.jsonl.progress")
    # No model would write this, so it shows that a caption was not made again.
    for file in (progress, Path("stopped.jsonl")):
        file.write_text(file.read_text().replace("Otto, a green frog.", "As it was."))
    entries = map(json.loads, progress.read_text().splitlines()[1:])
    done = [(path, *caption) for path, captions, *_ in entries for caption in captions]
    flags = ("--model_dir=added", "--style=factual,shop", "--context=my frog Otto")
    python("-m", "mscap_tf.caption", *flags, "--output=stopped.jsonl", *PHOTOS)
    rows = map(json.loads, Path("stopped.jsonl").read_text().splitlines())
    written = [(row["path"], row["style"], row["caption"]) for row in rows]
    assert written[:4] == done
    assert [row[:2] for row in written[4:]] == [("2.png", "factual"), ("2.png", "shop")]
    assert not progress.exists()


def test_a_run_stopped_halfway_ends_with_the_weights_that_the_release_gave_it(python):
    """Most of its flags had other defaults then, and its photos are encoded again."""
    flags = ("--flagfile=train.flags", "--captions=captions.csv", "--model_dir=run")
    assert "Resuming from step 6" in python("-m", "mscap_tf.train", *flags).err
    resumed, unbroken = read_arrays(Path("run/weights.npz")), read_arrays(Path("unbroken.npz"))
    assert resumed.keys() == unbroken.keys()
    for name, values in unbroken.items():
        np.testing.assert_allclose(resumed[name], values, atol=2e-5, err_msg=name)


def test_saved_ratings_are_tallied(python):
    table = python(TOOLS / "human_eval.py", "--study=study", "study/answers.json").out
    assert re.search(r"ours, poem +3.00 +2.00 +1.00 +6 +100.0%", table)
    assert re.search(r"theirs, poem +0.00 +1.00 +3.00 +6 +0.0%", table)


def test_a_blind_key_brings_answers_back_to_their_systems(python):
    flags = ("--key=blind/key.jsonl", "--rater=a=blind/rater.txt")
    printed = python(TOOLS / "blind_ratings.py", "table", *flags).out
    scores = {}
    for table in printed.strip().split("\n\n"):
        heading, *_, poem = (line.strip("| ").split(" | ") for line in table.splitlines())
        cells = dict(zip(heading, poem, strict=True))
        scores[heading[0]] = [cells[n] for n in ("true", "sensible", "voice", "post", "captions")]
    assert scores == {
        "ours": ["100.0", "100.0", "100.0", "100.0", "2"],
        "theirs": ["0.0", "100.0", "100.0", "0.0", "2"],
    }
