"""The names of stored weights, and files that are newer than the package or damaged."""

import json
from pathlib import Path

import pytest

from mscap_tf import Captioner, InputError
from mscap_tf.papers.config import ARCHITECTURES, METHODS
from mscap_tf.training.checkpoints import Checkpoints, named_variables
from tests import tiny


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


def test_no_stored_weight_is_renamed_or_reshaped_within_a_version():
    recorded = json.loads(Path("names.json").read_text())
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
def test_a_newer_or_damaged_model_is_refused_by_name(file, old, new, message):
    run = Path("run")
    (run / file).write_bytes((run / file).read_bytes().replace(old, new))
    with pytest.raises(InputError, match=message):
        Captioner.load(run)


def test_a_newer_checkpoint_is_refused_and_kept():
    Checkpoints(Path("newer"), {}).save(3, {"format_version": 7})
    with pytest.raises(InputError, match=r"step-000000003\.npz: has format version 7"):
        Checkpoints(Path("newer"), {}).restore()
    assert len(list(Path("newer").iterdir())) == 1
