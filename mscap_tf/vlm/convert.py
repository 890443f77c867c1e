"""Writes one tower as an int8 LiteRT file. `litert.py` runs it as OUTPUT BASE [ADAPTER]."""

import functools
import sys
from pathlib import Path

import tensorflow as tf

from mscap_tf.errors import InputError
from mscap_tf.support.files import atomic_write
from mscap_tf.vlm import int8, network
from mscap_tf.vlm.adapter import Adapter, read_adapter
from mscap_tf.vlm.base import Base
from mscap_tf.vlm.vision import VisionTower


def convert_vision(base: Base) -> bytes:
    tower, side = VisionTower(base.sizes, base.tensor), base.sizes.image_size
    inputs = {"pixels": tf.TensorSpec([side, side, 3], name="pixels")}
    return int8.convert(lambda named: tower(named["pixels"]), inputs, tower.matrices)


def convert_decoder(base: Base, adapter: Adapter) -> bytes:
    decoder = network.load_decoder(base, adapter)
    matrices = [each for each in decoder.weights if each.ndim == 2]
    inputs = network.step_inputs(base.sizes, adapter)
    return int8.convert(functools.partial(network.step, decoder), inputs, matrices)


def main(output: str, address: str, adapter: str = "") -> None:
    base = Base(address)
    model = convert_decoder(base, read_adapter(Path(adapter))) if adapter else convert_vision(base)
    with atomic_write(Path(output)) as file:
        file.write(model)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except InputError as error:
        print(error)
        sys.exit(1)
