"""Usage: python tools/scale.py [--factor=1 --factor=10]

Trains MSCap's generator at the paper's sizes on generated data, at multiples of Flickr8k's 6,000
photos and 30,000 captions, and prints the time a step and the process's peak memory.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.evaluation.report import Table
from mscap_tf.support.backend import load_tensorflow

_PHOTOS, _CAPTIONS_PER_PHOTO, _WORDS, _BATCH_SIZE = 6000, 5, 4000, 80


@dataclass(frozen=True)
class Options:
    """What to measure.

    Attributes:
        factor: A multiple of Flickr8k's size. May be repeated. By default 1 and 10.
        steps: Training steps at each size.
    """

    factor: tuple[str, ...] = ()
    steps: int = 120


def main(arguments: Sequence[str]) -> int:
    options = CommandLine(__doc__, Options).parse_flags(arguments)
    load_tensorflow()
    rows = [["photos", "captions", "seconds a step", "peak GB"]]
    for photos in (int(factor) * _PHOTOS for factor in options.factor or (1, 10)):
        with tempfile.TemporaryDirectory() as folder:
            seconds, peak = _measure(Path(folder), photos, options.steps)
        rows.append(
            [f"{photos:,}", f"{photos * _CAPTIONS_PER_PHOTO:,}", f"{seconds:.3f}", f"{peak:.2f}"]
        )
    print(Table("Likelihood training", rows))
    return 0


def _measure(folder: Path, photos: int, steps: int) -> tuple[float, float]:
    random = np.random.default_rng(0)
    ids = [f"{number}.jpg" for number in range(photos)]
    np.savez(folder / "features.npz", ids=ids, features=random.random((photos, 2048), np.float32))
    zipf = 1 / np.arange(5, _WORDS + 5)
    words = random.choice(_WORDS, (photos * _CAPTIONS_PER_PHOTO, 18), p=zipf / zipf.sum())
    with (folder / "captions.tsv").open("w") as file:
        for index, row in enumerate(words):
            text = " ".join(f"w{word}" for word in row[: 6 + index % 13])
            file.write(f"{ids[index // _CAPTIONS_PER_PHOTO]}\t{text}\n")
    flags = {
        "captions": folder / "captions.tsv",
        "features": folder / "features.npz",
        "model_dir": folder / "model",
        "min_word_count": 1,
        "epochs": steps * _BATCH_SIZE / len(words),
        "validations": 1,
    }
    command = [sys.executable, "-m", "mscap_tf.train", *(f"--{k}={v}" for k, v in flags.items())]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("Training failed.")
    [log] = folder.glob("model/tensorboard/*")
    values = (value for event in EventFileLoader(str(log)).Load() for value in event.summary.value)
    rates = [
        np.frombuffer(v.tensor.tensor_content, "<f4")[0] for v in values if "throughput" in v.tag
    ]
    return _BATCH_SIZE / median(
        rates[1:]
    ), usage.ru_maxrss * 1024 / 1e9  # The first has the tracing.


if __name__ == "__main__":
    sys.exit(runner.run(main))
