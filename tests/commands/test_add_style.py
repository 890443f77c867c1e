"""The grounded method on the demo's shapes, and styles added to it."""

import json
import random
from pathlib import Path

import pytest

from mscap_tf import Captioner
from mscap_tf import __main__ as mscap
from mscap_tf.data.config import DataConfig
from mscap_tf.data.corpus import load_corpus

COLOURS, SHAPES = "red green blue yellow purple".split(), "circle square triangle".split()
SMALL = "--word_size=32 --units=64 --batch_size=32 --epochs=6 --learning_rate=1e-2 --dropout=0.1"


@pytest.fixture(scope="module")
def photos():
    return list(load_corpus(DataConfig()).held_out["test"].photos.values())[:20]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grounded")
    data = ["--dataset=demo", "--encoder=pixels", "--styles=romantic", "--min_word_count=1"]
    flags = ["--flagfile=grounded", *data, *SMALL.split(), f"--model_dir={folder}"]
    assert mscap._dispatch(["train", *flags]) == 0
    return folder


def pirate_text(path):
    rng = random.Random(0)
    starts = ["Ahoy, a", "Arr, there be a", "Avast, I spy a", "Shiver me timbers, a"]
    ends = ["off the bow", "on yonder deck", "in me hold", "for the captain", "worth a doubloon"]
    parts = (starts, COLOURS, SHAPES, ends)
    path.write_text("\n".join(" ".join(map(rng.choice, parts)) + "." for _ in range(400)))
    return path


def naming_share(photos, captions):
    """A photo's file name has its shape and colour."""
    pairs = zip(photos, captions, strict=True)
    return sum(all(w in c.text for w in p.stem.split("_")[2:4]) for p, [c] in pairs) / len(photos)


def test_a_style_from_text_alone_names_what_is_in_the_photo(base, photos):
    captioner = Captioner.load(base)
    factual, romantic = (captioner.caption(photos, style) for style in captioner.styles)
    assert min(naming_share(photos, factual), naming_share(photos, romantic)) >= 0.9
    assert not {str(each) for [each] in factual} & {str(each) for [each] in romantic}


def test_an_added_style_has_its_voice_and_leaves_the_others_alone(base, photos, command, tmp_path):
    corpus = pirate_text(tmp_path / "pirate.txt")
    result = command(
        "add_style",
        f"--model_dir={base}",
        "--name=pirate",
        f"--corpus={corpus}",
        f"--output_dir={tmp_path}/new",
    )
    assert result.status == 0
    assert "Perplexity on held-out sentences" in result.out and "  pirate   " in result.out
    old, new = Captioner.load(base), Captioner.load(tmp_path / "new")
    assert new.styles == (*old.styles, "pirate")
    for options in ({"num_captions": 2}, {"temperature": 3.0}):
        assert new.caption(photos, old.styles, **options) == old.caption(photos, **options)
    captions = new.caption(photos, "pirate")
    assert naming_share(photos, captions) >= 0.8
    assert all(each.text.startswith(("Ahoy", "Arr", "Avast", "Shiver")) for [each] in captions)
    assert (
        new.caption(photos, "pirate", style_strength=0)[0][0].text == old.caption(photos[0])[0].text
    )

    (tmp_path / "few.txt").write_text(
        "".join(f"Behold number {n}.\n" for n in range(30)) + "You idiot."
    )
    again = command(
        "add_style",
        f"--model_dir={tmp_path}/new",
        "--name=few",
        f"--corpus={tmp_path}/few.txt",
        f"--output_dir={tmp_path}/newer",
    )
    assert "few.txt: has 30 usable sentences (and 1 impolite): with under 200" in again.err
    assert Captioner.load(tmp_path / "newer").caption(photos, "pirate") == captions
    assert "idiot" not in json.loads((tmp_path / "newer/model.json").read_text())["words"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--name=romantic", "already has a style named 'romantic'"),
        ("--name=", "--name is needed"),
        ("--corpus=missing.txt", "missing.txt"),
        ("--corpus=short.txt", "short.txt: has 1 usable sentences (and 1 repeated): a style needs"),
        ("--output_dir=.", "already exists"),
        (
            f"--model_dir={Path(__file__).parents[1]}/storage/fixtures/v1/run",
            "only a grounded model",
        ),
    ],
)
def test_what_cannot_work_is_refused_and_leaves_nothing(
    base, command, tmp_path, monkeypatch, flag, message
):
    monkeypatch.chdir(tmp_path)
    pirate_text(tmp_path / "pirate.txt")
    (tmp_path / "short.txt").write_text("Ahoy.\nAhoy.\n")
    result = command(
        "add_style",
        f"--model_dir={base}",
        "--name=pirate",
        "--corpus=pirate.txt",
        "--output_dir=new",
        flag,
    )
    assert result.status == 2 and message in result.err and result.err.count("\n") == 1
    assert sorted(each.name for each in tmp_path.iterdir()) == ["pirate.txt", "short.txt"]
