"""Usage: python tools/kill_test.py [--kills=20] [-- TRAIN FLAGS]

Trains the demo experiment twice, once unbroken and once with `kill -9` at random moments, and
fails unless both end with the same weights and optimizer state, bit for bit.
"""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine

_COMPARED = ("weights.npz", "pretrained/weights.npz", "checkpoints/step-*.npz")
_POLL_SECONDS = 0.001


@dataclass(frozen=True)
class Options:
    """When to kill.

    Attributes:
        kills: How many times. They are spread over the phases, and every other one is mid-save.
        seed: Decides the moments.
    """

    kills: int = 20
    seed: int = 0


def main(arguments: Sequence[str]) -> int:
    options, train_flags = CommandLine(__doc__, Options).parse(arguments)
    chance = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as root:
        unbroken, killed = Path(root, "unbroken"), Path(root, "killed")
        _finish(_start(unbroken, train_flags))
        steps = _saved_step(unbroken)
        for index in range(options.kills):
            # The square root gives the short, late phases their share.
            target = int(steps * ((index + chance.random()) / options.kills) ** 0.5)
            process = _start(killed, [*train_flags, "--checkpoint_seconds=0"])
            resumed_from = _saved_step(killed)
            while process.poll() is None and _saved_step(killed) < max(
                resumed_from + 1, min(target, steps - 2)
            ):
                time.sleep(_POLL_SECONDS)
            if index % 2:
                time.sleep(chance.uniform(0, 0.05))
            while not index % 2 and process.poll() is None and not _is_saving(killed):
                pass
            if process.poll() is not None:
                _finish(process)
                print(f"The run ended before kill {index + 1}: ask for fewer kills.")
                return 1
            process.kill()
            process.communicate()
            moment = "mid-save" if _is_saving(killed) else "between saves"
            print(f"Killed after step {_saved_step(killed)} of {steps}, {moment}.", flush=True)
        _finish(_start(killed, train_flags))
        different = [each for each in _COMPARED if not _same(unbroken, killed, each)]
    print(f"These differ: {', '.join(different)}" if different else "The two runs are identical.")
    return int(bool(different))


def _start(folder: Path, flags: Sequence[str]) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "mscap_tf.train", f"--model_dir={folder}", *flags]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def _finish(process: subprocess.Popen[bytes]) -> None:
    _, log = process.communicate()
    if process.returncode:
        sys.exit(f"Training failed:\n{log.decode()[-2000:]}")


def _saved_step(folder: Path) -> int:
    return max((int(path.stem[5:]) for path in folder.glob("checkpoints/step-*.npz")), default=0)


def _is_saving(folder: Path) -> bool:
    return any(folder.glob("checkpoints/.*.partial"))


def _same(first: Path, second: Path, pattern: str) -> bool:
    with np.load(max(first.glob(pattern))) as ours, np.load(max(second.glob(pattern))) as theirs:
        return ours.files == theirs.files and all(np.array_equal(ours[n], theirs[n]) for n in ours)


if __name__ == "__main__":
    sys.exit(runner.run(main))
