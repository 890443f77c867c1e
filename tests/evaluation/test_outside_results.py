"""`evaluate` on another tool's results, against their own references."""

import json
from pathlib import Path

import pytest

from mscap_tf import evaluate
from mscap_tf.errors import InputError

COUNT = 30
TEXTS = [f"A dog with {number} spots." for number in range(COUNT)]
# No id is its own photo's file name, and most are another's.
NAMES = [f"{number + 1}.jpg" for number in range(COUNT)]
LAYOUTS = {
    "coco": {
        "images": [{"id": id_, "file_name": name} for id_, name in enumerate(NAMES)],
        "annotations": [{"image_id": id_, "caption": text} for id_, text in enumerate(TEXTS)],
    },
    "karpathy": {
        "images": [
            {"imgid": id_, "filename": name, "split": "train", "sentences": [{"raw": TEXTS[id_]}]}
            for id_, name in enumerate(NAMES)
        ]
    },
}


@pytest.fixture(autouse=True)
def without_java(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")


def score(layout, ids, *flags):
    Path("truth.json").write_text(json.dumps(LAYOUTS[layout]))
    rows = [{"image_id": id_, "caption": TEXTS[id_ % COUNT]} for id_ in ids]
    Path("results.json").write_text(json.dumps(rows))
    files = ["--captions=results.json", "--references=truth.json", "--output_dir=out"]
    assert evaluate.main([*files, *flags]) == 0
    return json.loads(Path("out/metrics.json").read_text())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_row_is_scored_against_the_photo_with_its_id(layout):
    row = score(layout, range(COUNT))["styles"]["factual"]
    assert (row["captions"], row["rouge_l"], row["ppl"]) == (COUNT, 100, None)
    assert json.loads(Path("out/captions.jsonl").read_text().splitlines()[0])["id"] == "1.jpg"


def test_perplexity_learns_from_the_other_photos_only():
    row = score("coco", range(10), "--quick")["styles"]["factual"]
    assert (row["captions"], row["unknown"]) == (10, 20)  # One word in five is the number.


def test_a_style_without_references_is_scored_for_content():
    row = score("coco", range(10), "--style=poem")["styles"]["poem"]
    assert (row["cider"], row["cls2"]) == (None, None)
    assert row["content"] > row["content_shuffled"]


def test_an_id_that_the_references_lack_is_named():
    with pytest.raises(InputError, match=r"results\.json: '99' does not name one photo of truth"):
        score("coco", [0, 99])
