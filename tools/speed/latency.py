"""How long a user waits for one photo's captions in every style."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from mscap_tf import Captioner
from mscap_tf.families import BUILT_IN
from mscap_tf.lstm.encoders.encoder import load_encoder
from mscap_tf.lstm.manifest import read_manifest

Row = dict[str, str | float | None]


def one_photo(photo: str, rounds: int) -> Iterator[Row]:
    """With `grounded`. The baseline is its encoder alone, on a tensor in memory."""
    captioner, encoder = (
        Captioner.load("grounded"),
        load_encoder(read_manifest(BUILT_IN["grounded"]).encoder),
    )
    pixels = np.full((1, encoder.image_size, encoder.image_size, 3), 128, np.float32)
    with tempfile.TemporaryDirectory() as folder:
        path = photo or _generated(Path(folder, "photo.jpg"))
        turns = [
            (_seconds(lambda: captioner.caption(path)), _seconds(lambda: encoder(pixels).numpy()))
            for _ in range(1 + 5 * rounds)
        ]
        ours, alone = map(median, zip(*turns[1:], strict=True))
        yield _row("one_photo", ours, alone)
        command = [sys.executable, "-m", "mscap_tf.caption", "--model_dir=grounded", path]
        starts = [
            _seconds(lambda: subprocess.run(command, check=True, capture_output=True))
            for _ in range(min(rounds, 3))
        ]
        yield _row("cold_start", median(starts), None)


def _row(task: str, ours: float, baseline: float | None) -> Row:
    times = {"ours": ours, "baseline": baseline, "ratio": baseline and ours / baseline}
    return {"task": task, "unit": "s", **times, "of_peak": None, "peak_gflops": None}


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _generated(path: Path) -> str:
    coarse = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    Image.fromarray(coarse).resize((640, 480)).save(path, quality=90)
    return str(path)
