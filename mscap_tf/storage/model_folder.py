"""Saving and loading a model: `model.json` and `weights.npz`. Neither can hold code."""

from pathlib import Path

from mscap_tf.models.base import CaptionModel
from mscap_tf.models.registry import build_model
from mscap_tf.storage.arrays import assign, named_variables, read_arrays, values_of, write_arrays
from mscap_tf.storage.manifest import Manifest, read_manifest, write_manifest

WEIGHTS_FILE = "weights.npz"


def save_model(folder: Path, manifest: Manifest, model: CaptionModel) -> None:
    # The manifest comes last, as it is what makes the folder a model.
    write_arrays(folder / WEIGHTS_FILE, values_of(named_variables(model)))
    write_manifest(folder, manifest)


def load_model(folder: Path) -> tuple[Manifest, CaptionModel]:
    manifest = read_manifest(folder)
    model = build_model(manifest.blueprint)
    load_weights(folder, model)
    return manifest, model


def load_weights(folder: Path, model: CaptionModel) -> None:
    assign(named_variables(model), read_arrays(folder / WEIGHTS_FILE), folder / WEIGHTS_FILE)
