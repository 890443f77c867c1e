"""The commands on a family that has nothing but the seam: no features, and no TensorFlow."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mscap_tf import Caption, evaluate, families
from mscap_tf.errors import InputError
from mscap_tf.papers.config import ARCHITECTURES, METHODS
from mscap_tf.support.model_folder import write_model_json

CAPTION_WITHOUT_TENSORFLOW = """
import sys
sys.modules["tensorflow"] = sys.modules["keras"] = None
from mscap_tf import __main__, families
families._BY_ARCHITECTURE["brightness"] = "tests.test_families"
sys.exit(__main__.main())
"""


class Brightness:
    styles = ("factual", "romantic")

    def prepare(self, frames):
        return np.stack([frame[:1, :1] for frame in frames])

    def encode(self, prepared):
        return [int(each.mean()) for each in prepared]

    def generate(self, encodings, controls, album=None):
        styles = controls.style or self.styles
        return [[Caption(style, f"A level of {each}.") for style in styles] for each in encodings]


def load(folder, need_photos=True, runtime=""):
    return Brightness()


@pytest.fixture
def folder(tmp_path):
    write_model_json(
        tmp_path / "smolvlm", {"architecture": "brightness", "styles": Brightness.styles}
    )
    return tmp_path / "smolvlm"


def test_captioning_loads_tensorflow_only_if_the_family_does(folder, tmp_path):
    Image.new("L", (4, 4), 70).save(tmp_path / "a.png")
    flags = [f"--model_dir={folder}", "--style=romantic", "--format=jsonl", tmp_path / "a.png"]
    command = [sys.executable, "-c", CAPTION_WITHOUT_TENSORFLOW, "caption", *flags]
    run = subprocess.run(command, capture_output=True, check=True, cwd=Path(__file__).parents[1])
    assert json.loads(run.stdout)["caption"] == "A level of 70."


def test_a_model_without_features_is_evaluated_from_the_photos(folder, monkeypatch):
    monkeypatch.setitem(families._BY_ARCHITECTURE, "brightness", "tests.test_families")
    flags = [f"--model_dir={folder}", "--dataset=demo", "--styles=romantic", "--quick"]
    assert evaluate.main(flags) == 0
    rows = (folder / "eval/test/captions.jsonl").read_text().splitlines()
    assert [json.loads(row)["style"] for row in rows] == ["factual"] * 60 + ["romantic"] * 60
    with pytest.raises(InputError, match="reads photos, not features"):
        evaluate.main([*flags, "--features=f.npz"])


def test_a_built_in_model_is_found_by_name_unless_a_folder_has_that_name(folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert families.find_model("smolvlm").folder == families.BUILT_IN["smolvlm"]
    monkeypatch.chdir(folder.parent)
    with pytest.raises(InputError, match="architecture is 'brightness': choose from mscap"):
        families.find_model("smolvlm")


def test_a_name_that_is_neither_a_folder_nor_built_in_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="grounded: is not a model: there is no such folder"):
        families.find_model("grounded")


def test_the_registry_lists_all_that_the_word_level_family_has():
    [entry] = [each for each in families._FAMILIES if each.module == "mscap_tf.papers.family"]
    assert (entry.methods, entry.architectures) == (list(METHODS), list(ARCHITECTURES))
