"""Writing a model as the next version of a SavedModel."""

from pathlib import Path

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from mscap_tf.errors import InputError
from mscap_tf.model import Model
from mscap_tf.serving.signatures import build_signatures
from mscap_tf.serving.warm_up import write_warm_up
from mscap_tf.support.files import atomic_folder


def export(model: Model, root: Path) -> Path:
    """Returns the version's folder, which a watching server sees only once it is whole."""
    graph = model.serving_graph()
    versions = [int(each.name) for each in root.glob("*") if each.name.isdecimal()]
    folder = root / str(1 + max(versions, default=0))
    with atomic_folder(folder) as partial:
        signatures = build_signatures(model.styles, graph)
        # Tracking the Keras layers would store their weights twice, and unused ones too.
        module = tf.Module()
        traced = (each.get_concrete_function() for each in signatures.values())
        used = {id(each): each for function in traced for each in function.variables}
        module.weights = list(used.values())
        try:
            tf.saved_model.save(module, str(partial), signatures)
            _keep_loops_whole(partial / "saved_model.pb")
            write_warm_up(partial, signatures, model.styles[-1])
        except tf.errors.OpError as error:
            raise InputError(f"{folder}: cannot be written: is the disk full?") from error
    return folder


def _keep_loops_whole(path: Path) -> None:
    """A session, which is how TF Serving runs a model, would take loops apart to optimise them.

    For smolvlm's nested ones, that fails with "inputs from different frames".
    """
    saved = SavedModel.FromString(path.read_bytes())
    for function in saved.meta_graphs[0].graph_def.library.function:
        for node in function.node_def:
            node.attr.pop("_lower_using_switch_merge", None)
    path.write_bytes(saved.SerializeToString(deterministic=True))
