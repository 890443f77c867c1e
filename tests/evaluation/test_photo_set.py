"""`evaluate --photos`, with a model that names a photo's colour."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mscap_tf import Caption, evaluate, families
from mscap_tf.errors import InputError
from mscap_tf.evaluation import chair
from mscap_tf.evaluation.captions import match_photos
from mscap_tf.evaluation.repetition import pattern_sizes
from mscap_tf.support.model_folder import write_model_json

COLOURS = ("red", "lime", "blue")
PHOTOS = dict(zip(("a/1.png", "a/2.png", "b/1.png"), COLOURS, strict=True))
FOLDERS = ["--photos=a", "--photos=b"]


class Colours:
    styles = ("factual", "bored")

    def prepare(self, frames):
        return np.stack([frame[:1, :1] for frame in frames])

    def encode(self, prepared):
        return [COLOURS[each.argmax()] for each in prepared]

    def generate(self, encodings, controls, album=None):
        texts = {"factual": "A {} dog.", "bored": "Yet another cat. Yawn."}
        return [[Caption(s, texts[s].format(each)) for s in controls.style] for each in encodings]


def load(folder, need_photos=True, runtime=""):
    return Colours()


@pytest.fixture
def album(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path, colour in PHOTOS.items():
        Path(path).parent.mkdir(exist_ok=True)
        Image.new("RGB", (6, 4), colour).save(path)
    write_model_json(Path("model"), {"architecture": "colours", "styles": Colours.styles})
    monkeypatch.setitem(families._BY_ARCHITECTURE, "colours", "tests.evaluation.test_photo_set")
    monkeypatch.setitem(families.BUILT_IN, families.DEFAULT_MODEL, tmp_path / "model")


def scores(*flags, status=0):
    assert evaluate.main([*flags, "--output_dir=out"]) == status
    return json.loads(Path("out/metrics.json").read_text())


def test_the_default_model_and_its_captions_file_score_alike(album, capsys):
    Path("truth.csv").write_text("image,caption\na/1.png,Two puppies\nb/1.png,A kitten\n")
    flags = [*FOLDERS, f"--photos={Path('a').absolute()}", "--references=truth.csv"]
    metrics = scores(*flags)
    assert metrics["styles"]["factual"]["distinct"] == 100
    assert metrics["styles"]["bored"] == {
        "captions": 3,
        "chair": 50,
        "distinct": 33.3333,
        "patterns": 1,
        "commonest_pattern": 100,
        "words": 4,
    }
    table = capsys.readouterr().out
    assert table.splitlines()[3].split() == "bored 3 50.0 33.3 1 100.0 4.0".split()
    assert "CHAIR is over the 2 photos" in table
    assert scores(*flags, "--captions=out/captions.jsonl") == metrics


def test_the_default_model_is_also_scored_on_a_split(album, monkeypatch):
    monkeypatch.setenv("PATH", "")  # Java is slow to start.
    metrics = scores("--dataset=demo", "--styles=factual", "--quick")
    assert (metrics["split"], list(metrics["styles"])) == ("test", ["factual"])
    assert metrics["styles"]["factual"]["captions"] == metrics["photos"] == 60


def test_rows_of_other_photos_are_left_out_and_stay_in_their_file(album):
    scores(*FOLDERS, "--quick")
    before = Path("out/captions.jsonl").read_text()
    rows = scores("--photos=b", "--captions=out/captions.jsonl", "--quick")["styles"]
    assert rows["factual"]["captions"] == 1
    assert Path("out/captions.jsonl").read_text() == before


def test_captions_and_references_are_read_in_the_encoding_that_is_given(album):
    Path("rows.csv").write_text("path,caption\na/2.png,Małgorzata's cat\n", "cp1250")
    metrics = scores(*FOLDERS, "--captions=rows.csv", "--references=rows.csv", "--encoding=cp1250")
    assert metrics["styles"]["factual"]["chair"] == 0
    assert "Małgorzata" in Path("out/captions.jsonl").read_text("utf-8")


def test_a_damaged_photo_costs_only_itself(album):
    Path("a/1.png").write_bytes(b"")
    metrics = scores(*FOLDERS, "--model_dir=model", status=1)
    assert (metrics["photos"], metrics["styles"]["factual"]["captions"]) == (2, 2)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--photos=nowhere", "nowhere: there is no such folder"),
        ("--photos=model", "model: has no photos"),
        ("--split=val", "--split has no use with --photos"),
        ("--styles=poem", "unknown style 'poem'"),
        ("--captions=other.csv", "other.csv: its rows name no one photo"),
        ("--references=other.csv", "other.csv: has no factual caption of any"),
        ("--features=f.npz", "--features has no use with --photos"),
    ],
)
def test_bad_input_is_named(album, flag, message):
    Path("other.csv").write_text("image,caption\n9.png,A cat\n")
    with pytest.raises(InputError, match=message):
        evaluate.main([*FOLDERS, flag])


@pytest.mark.parametrize(
    ("one", "other", "patterns"),
    [
        (
            "I tried to care about this folded stroller. What a bore.",
            "I tried to care about these mugs. What a bore.",
            1,
        ),
        ("This cat has no plans", "These zebras have no plans", 1),
        ("This tea is my whole day, and so is rain.", "A big red bus is my day.", 2),
        ("Old tea is all that I ever wanted from rain.", "Cats are all that I ever wanted.", 1),
        ("I do so love b c d e, my dear.", "I do so love f, my dear.", 1),
        ("I do so love b c d e f g h i j, my dear.", "I do so love x, my dear.", 2),
        ("b one two c three four d five", "e one two f three four g five", 2),
        ("This cat has no plans.", "This cat makes my heart sing.", 2),
        ("", "!", 1),
    ],
)
def test_captions_share_a_pattern_if_only_two_short_slots_differ(one, other, patterns):
    assert len(pattern_sizes([one, other])) == len(pattern_sizes([other, one])) == patterns


def test_captions_that_are_linked_through_another_share_a_pattern():
    captions = ["one two three b c", "d e three four five", "Hello", "one two three four five"]
    assert pattern_sizes(captions[:3]) == [1, 1, 1]
    assert pattern_sizes([*captions, "hello!"]) == [3, 2]


@pytest.mark.parametrize(
    ("text", "objects"),
    [
        ("Two ladies share hot dogs on the benches.", {"person", "hot dog", "bench"}),
        ("A child's teddy bear, by a glass of wine", {"person", "teddy bear", "wine glass"}),
        ("A baby elephant in the cathedral", {"elephant"}),
    ],
)
def test_objects_are_found_by_any_of_their_names(text, objects):
    assert chair.named_objects(text) == objects


def test_chair_knows_eighty_objects_and_that_orange_is_a_colour():
    assert len(set(chair._BY_NAME.values())) == 80
    assert not chair.names_absent_object("An orange kitten", ["A sofa", "A cat"])
    assert chair.names_absent_object("A kitten with oranges", ["A sofa", "A cat"])


def test_a_name_goes_to_the_one_photo_that_it_fits_best():
    photos = ["x/a/1.png", "x/b/1.png", "x/000000000042.jpg"]
    names = ["/old/a/1.png", "/old/c/1.png", "1.png", "42", "42.jpg"]
    assert match_photos(names, photos) == {"/old/a/1.png": photos[0], "42": photos[2]}
