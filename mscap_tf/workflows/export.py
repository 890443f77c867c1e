"""The `export` command's job: from a model folder to the next version of a SavedModel."""

from pathlib import Path

import tensorflow as tf

from mscap_tf.serving.signatures import build_signatures
from mscap_tf.serving.warm_up import write_warm_up
from mscap_tf.storage.manifest import find_model
from mscap_tf.storage.model_folder import load_model
from mscap_tf.support.errors import InputError
from mscap_tf.support.files import atomic_folder
from mscap_tf.vision.encoders import load_encoder
from mscap_tf.workflows.config import ExportConfig


def export(config: ExportConfig) -> Path:
    """Returns the version's folder, which a watching server sees only once it is whole."""
    manifest, model = load_model(find_model(config.model_dir))
    encoder = load_encoder(manifest.encoder)
    manifest.check_feature_size(encoder.feature_size)
    root = Path(config.export_dir).expanduser()
    versions = [int(each.name) for each in root.glob("*") if each.name.isdecimal()]
    folder = root / str(1 + max(versions, default=0))
    with atomic_folder(folder) as partial:
        signatures = build_signatures(manifest, model, encoder)
        # Tracking the Keras layers would store their weights twice, and unused ones too.
        module = tf.Module()
        used = {id(each): each for function in signatures.values() for each in function.variables}
        module.weights = list(used.values())
        try:
            tf.saved_model.save(module, str(partial), signatures)
            write_warm_up(partial, manifest, signatures)
        except tf.errors.OpError as error:
            raise InputError(f"{folder}: cannot be written: is the disk full?") from error
    return folder
