"""One process or many, and which of them writes."""

import json
import os
from dataclasses import dataclass

import tensorflow as tf

from mscap_tf.errors import InputError


@dataclass(frozen=True)
class Cluster:
    """The processes of one run, as this one sees them.

    Attributes:
        strategy: Variables are made in its scope, and steps run through it.
        is_chief: Whether this process writes the model folder, which all must be able to read.
    """

    strategy: tf.distribute.Strategy
    is_chief: bool = True

    def agree(self, value: float) -> float:
        """Returns the mean over workers, so that all of them take the same decision."""
        if self.strategy.num_replicas_in_sync == 1:
            return value
        values = self.strategy.run(tf.identity, (tf.constant(value, tf.float64),))
        return float(self.strategy.reduce("mean", values, axis=None))


def join_cluster(distribute: str) -> Cluster:
    """Call it before any other TensorFlow work."""
    if distribute == "off":
        return Cluster(tf.distribute.get_strategy())
    if distribute == "mirrored":
        return Cluster(tf.distribute.MirroredStrategy())
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        kind, index = config["task"]["type"], config["task"]["index"]
        config["cluster"][kind][index]
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            "distribute is multi_worker, but TF_CONFIG does not name a cluster and this task in it"
        ) from error
    is_chief = index == 0 and kind == ("chief" if "chief" in config["cluster"] else "worker")
    return Cluster(tf.distribute.MultiWorkerMirroredStrategy(), is_chief)
