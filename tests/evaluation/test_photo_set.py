"""`evaluate --photos`, with towers that see a photo's colour and read a colour's name."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mscap_tf import Caption, evaluate, families
from mscap_tf.data.records import Sentence
from mscap_tf.errors import InputError
from mscap_tf.evaluation import chair, embeddings
from mscap_tf.evaluation.patterns import pattern_sizes
from mscap_tf.evaluation.photo_names import match_photos
from mscap_tf.evaluation.retrieval import finds_own_photo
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

    def generate(self, encodings, controls):
        texts = {"factual": "A {} dog.", "bored": "Yet another cat. Yawn."}
        return [[Caption(s, texts[s].format(each)) for s in controls.style] for each in encodings]


def load(folder, need_photos=True, runtime=""):
    return Colours()


class Towers:
    image_size = 2

    def __init__(self):
        self.seen, self.read = 0, []

    def __call__(self, batch):
        if isinstance(batch, np.ndarray):
            self.seen += len(batch)
            return batch.mean(axis=(1, 2))
        self.read += batch
        return np.array([[colour in text for colour in COLOURS] for text in batch], float)


@pytest.fixture
def towers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path, colour in PHOTOS.items():
        Path(path).parent.mkdir(exist_ok=True)
        Image.new("RGB", (6, 4), colour).save(path)
    write_model_json(Path("model"), {"architecture": "colours", "styles": Colours.styles})
    monkeypatch.setitem(families._BY_ARCHITECTURE, "colours", "tests.evaluation.test_photo_set")
    monkeypatch.setitem(families.BUILT_IN, families.DEFAULT_MODEL, tmp_path / "model")
    for name in embeddings._FILES:
        Path(name).touch()
    fake = Towers()
    monkeypatch.setattr(embeddings, "_download", Path)
    monkeypatch.setattr(embeddings, "_load_tower", lambda folder, kind: fake)
    return fake


def scores(*flags, status=0):
    assert evaluate.main([*flags, "--output_dir=out"]) == status
    return json.loads(Path("out/metrics.json").read_text())


def test_the_default_model_and_its_captions_file_score_alike(towers, capsys):
    Path("truth.csv").write_text("image,caption\na/1.png,Two puppies\nb/1.png,A kitten\n")
    flags = [*FOLDERS, f"--photos={Path('a').absolute()}", "--references=truth.csv"]
    metrics = scores(*flags)
    assert (towers.seen, len(towers.read)) == (3, 4)
    assert metrics["styles"]["factual"]["r1"] == 100
    assert metrics["styles"]["bored"] == {
        **dict.fromkeys(["r1", "r1_of_factual", "distinct"], 33.3333),
        **{"captions": 3, "chair": 50, "patterns": 1, "commonest_pattern": 100, "words": 4},
    }
    table = capsys.readouterr().out
    assert table.splitlines()[3].split() == "bored 3 33.3 33.3 50.0 33.3 1 100.0 4.0".split()
    assert "CHAIR is over the 2 photos" in table
    assert scores(*flags, "--captions=out/captions.jsonl") == metrics


def test_the_default_model_is_also_scored_on_a_split(towers, monkeypatch):
    monkeypatch.setenv("PATH", "")  # Java is slow to start.
    metrics = scores("--dataset=demo", "--styles=factual", "--quick")
    assert (metrics["split"], list(metrics["styles"])) == ("test", ["factual"])
    assert metrics["styles"]["factual"]["captions"] == metrics["photos"] == 60


def test_features_stand_in_for_the_photos_that_they_have(towers):
    np.savez("f.npz", ids=["2.png", "1.png"], features=np.float16([[0, 9, 0], [1, 1, 1]]))
    assert scores(*FOLDERS, "--features=f.npz")["styles"]["factual"]["r1"] == 100
    assert towers.seen == 2  # Either photo could be 1.png.


def test_rows_of_other_photos_are_left_out_and_stay_in_their_file(towers):
    scores(*FOLDERS, "--quick")
    before = Path("out/captions.jsonl").read_text()
    rows = scores("--photos=b", "--captions=out/captions.jsonl", "--quick")["styles"]
    assert (rows["factual"]["captions"], rows["factual"]["r1"], towers.read) == (1, None, [])
    assert Path("out/captions.jsonl").read_text() == before


@pytest.mark.parametrize("source", ["--model_dir=model", "--captions=rows.csv"])
def test_a_damaged_photo_costs_only_itself(towers, source):
    Path("a/1.png").write_bytes(b"")
    Path("rows.csv").write_text("path,caption\n" + "\n".join(map(",".join, PHOTOS.items())))
    metrics = scores(*FOLDERS, source, status=1)
    assert (metrics["photos"], metrics["styles"]["factual"]["r1"]) == (2, 100)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--photos=nowhere", "nowhere: there is no such folder"),
        ("--photos=model", "model: has no photos"),
        ("--split=val", "--split has no use with --photos"),
        ("--styles=poem", "unknown style 'poem'"),
        ("--captions=other.csv", "other.csv: its rows name no one photo"),
        ("--references=other.csv", "other.csv: has no factual caption of any"),
        ("--features=wide.npz", "wide.npz: has 5 features a photo, but SigLIP's are 3"),
        ("--features=other.npz", "other.npz: has none of these photos"),
        ("--features=bare.npz", "bare.npz: needs the arrays ids and features"),
        ("--siglip_dir=a", "a: is not a SigLIP checkpoint"),
    ],
)
def test_bad_input_is_named(towers, flag, message):
    Path("other.csv").write_text("image,caption\n9.png,A cat\n")
    np.savez("wide.npz", ids=["2.png"], features=np.ones((1, 5)))
    np.savez("other.npz", ids=["9.png"], features=np.ones((1, 3)))
    np.savez("bare.npz", np.ones((1, 3)))
    with pytest.raises(InputError, match=message):
        evaluate.main([*FOLDERS, flag])


def test_each_caption_is_ranked_among_a_hundred_wherever_the_photos_are():
    """Each caption is nearer to one rival than to its photo, and fails if they share a group."""

    def rivals(folder):
        names = [f"{folder}/{number}.jpg" for number in range(208)]
        photos = dict(zip(names, np.eye(208), strict=True))
        met = []
        for own in range(0, 208, 13):
            texts = {str(rival): 2 * np.eye(1, 208, rival)[0] for rival in range(208)}
            texts = {text: vector + photos[names[own]] for text, vector in texts.items()}
            captions = [Sentence(text, photo_id=names[own]) for text in texts]
            met.append(finds_own_photo(captions, photos, texts))
        return met

    assert {found.count(False) for found in rivals("here")} == {99}
    assert rivals("here") == rivals("there")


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
