"""Usage: python tools/ship.py MODEL_DIR NAME

Publishes that model as models/NAME: in float16, and without the paths of its data.
"""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mscap_tf.cli import runner
from mscap_tf.errors import InputError
from mscap_tf.papers.manifest import read_manifest, write_manifest
from mscap_tf.support.arrays import read_arrays
from mscap_tf.support.backend import load_tensorflow
from mscap_tf.support.files import atomic_write

MODELS = Path(__file__).parents[1] / "models"
MAX_BYTES = 30_000_000


def main(arguments: Sequence[str]) -> int:
    if len(arguments) != 2 or arguments[0].startswith("-"):
        raise InputError(str(__doc__).partition("\n")[0])
    source, target = Path(arguments[0]), MODELS / arguments[1]
    manifest = read_manifest(source)
    load_tensorflow()
    from mscap_tf.papers.model import WEIGHTS_FILE

    weights = read_arrays(source / WEIGHTS_FILE)
    with atomic_write(target / WEIGHTS_FILE) as file:
        # StyleNet's weights are 32 MB until they are compressed.
        np.savez_compressed(file, **{name: own.astype(np.float16) for name, own in weights.items()})
        if (size := file.tell()) > MAX_BYTES:
            raise InputError(f"{source}: has {size:,} bytes of weights: the limit is {MAX_BYTES:,}")
    write_manifest(
        target, dataclasses.replace(manifest, data={"dataset": manifest.data["dataset"]})
    )
    print(f"{target}: {size / 1e6:.1f} MB")
    return 0


if __name__ == "__main__":
    sys.exit(runner.run(main))
