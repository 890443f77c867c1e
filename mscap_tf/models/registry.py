"""Captioning models by the name that a model folder gives."""

from collections.abc import Callable, Mapping

from mscap_tf.models.base import CaptionModel
from mscap_tf.models.config import Blueprint
from mscap_tf.models.generator import Generator
from mscap_tf.models.grounded import Grounded
from mscap_tf.models.inject import NIC, StyleNet
from mscap_tf.models.per_style import NICPerStyle

_MODELS: Mapping[str, Callable[[Blueprint], CaptionModel]] = {
    "mscap": Generator,
    "stylenet": StyleNet,
    "nic": NIC,
    "nic_per_style": NICPerStyle,
    "grounded": Grounded,
}


def build_model(blueprint: Blueprint) -> CaptionModel:
    """Returns a model with fresh weights."""
    return _MODELS[blueprint.architecture](blueprint)
