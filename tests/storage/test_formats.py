"""Folders that were saved in each format version. They are never made again: add, do not edit."""

import json
import shutil
from pathlib import Path

import pytest

from mscap_tf import Captioner, InputError
from mscap_tf.cli.flags import CommandLine
from mscap_tf.data.corpus import load_corpus
from mscap_tf.papers.config import ARCHITECTURES, METHODS, TrainConfig
from mscap_tf.papers.train import train
from mscap_tf.support import model_folder
from mscap_tf.training.checkpoints import Checkpoints, named_variables
from tests import tiny

FIXTURES = Path(__file__).with_name("fixtures")
VERSIONS = [FIXTURES / f"v{version}" for version in range(1, model_folder.FORMAT_VERSION + 1)]
each_version = pytest.mark.parametrize("fixture", VERSIONS, ids=lambda path: path.name)


def captions(model_dir, fixture):
    photos = sorted(fixture.glob("*.png"))
    return [[each.text for each in row] for row in Captioner.load(model_dir).caption(photos)]


def resume(fixture, folder):
    flags = [f"--flagfile={fixture}/train.flags", f"--captions={fixture}/captions.csv"]
    config = CommandLine("", TrainConfig).parse_flags([*flags, f"--model_dir={folder}"])
    train(config, load_corpus(config.data))


def stored_names():
    """The name and shape of all that each architecture and method keeps in a file."""
    named = {name: named_variables(tiny.model(name)) for name in ARCHITECTURES}
    for method in METHODS:
        for phase in tiny.training(method)[1]:
            named |= {f"{method} {task.name}": task.state for task, _ in phase.turns}
    return {
        key: " ".join(f"{n}{list(v.shape)}" for n, v in sorted(own.items()))
        for key, own in named.items()
    }


@each_version
def test_a_stored_model_gives_the_same_captions(fixture):
    assert captions(fixture / "run", fixture) == json.loads((fixture / "captions.json").read_text())


@each_version
def test_so_does_a_stored_grounded_model_with_an_added_style(fixture):
    folder = fixture / "grounded"
    assert captions(folder, fixture) == json.loads((folder / "captions.json").read_text())


@each_version
def test_a_stored_checkpoint_resumes_to_the_same_captions(fixture, tmp_path, caplog):
    run = shutil.copytree(
        fixture / "run", tmp_path / "run", ignore=shutil.ignore_patterns("weights.npz")
    )
    with caplog.at_level("INFO", "mscap_tf"):
        resume(fixture, run)
    assert "Resuming from step 199" in caplog.text
    assert captions(run, fixture) == json.loads((fixture / "captions.json").read_text())


def test_no_stored_weight_is_renamed_or_reshaped_within_a_version():
    recorded = json.loads((VERSIONS[-1] / "names.json").read_text())
    # Only training read these, and no release now trains a grounded model.
    del recorded["grounded grounded"]
    recorded["grounded"] = recorded["grounded"].partition(" frequency")[0]
    assert {key: value for key, value in stored_names().items() if key in recorded} == recorded


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (
            "model.json",
            b'"format_version": 1',
            b'"format_version": 7',
            "model.json: has format version 7",
        ),
        ("model.json", b'"units": 8', b'"units": 9', r"weights.npz: \S+ is float32\[.*needs"),
        ("model.json", b'"words"', b'"wards"', "model.json: is not a model's manifest"),
        ("weights.npz", b"PK\x05\x06", b"", "weights.npz: is damaged"),
    ],
)
def test_a_newer_or_damaged_model_is_refused_by_name(tmp_path, file, old, new, message):
    run = shutil.copytree(VERSIONS[0] / "run", tmp_path / "run")
    (run / file).write_bytes((run / file).read_bytes().replace(old, new))
    with pytest.raises(InputError, match=message):
        Captioner.load(run)


def test_a_newer_checkpoint_is_refused_and_kept(tmp_path):
    Checkpoints(tmp_path, {}).save(3, {"format_version": 7})
    with pytest.raises(InputError, match=r"step-000000003\.npz: has format version 7"):
        Checkpoints(tmp_path, {}).restore()
    assert len(list(tmp_path.iterdir())) == 1
