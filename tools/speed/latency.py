"""How long a user waits."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from mscap_tf import Captioner
from mscap_tf.papers.manifest import read_manifest

MSCAP = Path(__file__).parents[2] / "models" / "mscap"

Row = dict[str, str | float | None]


def one_photo(photo: Path, rounds: int) -> Iterator[Row]:
    """Five styles from MSCap. The baseline is its encoder alone, on a tensor in memory."""
    captioner = Captioner.load(MSCAP)
    from mscap_tf.papers.encoders import load_encoder  # TensorFlow is set up by now.

    encoder = load_encoder(read_manifest(MSCAP).encoder)
    pixels = np.full((1, encoder.image_size, encoder.image_size, 3), 128, np.float32)
    turns = [
        (seconds(lambda: captioner.caption(photo)), seconds(lambda: encoder(pixels).numpy()))
        for _ in range(1 + 5 * rounds)
    ]
    yield row("one_photo", *map(median, zip(*turns[1:], strict=True)))


def row(task: str, ours: float, baseline: float | None, unit: str = "s") -> Row:
    figures = {"ours": ours, "baseline": baseline, "ratio": baseline and ours / baseline}
    return {"task": task, "unit": unit, **figures, "of_peak": None, "peak_gflops": None}


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def generated_photos(folder: Path, count: int) -> list[Path]:
    random, paths = np.random.default_rng(0), [folder / f"{n}.jpg" for n in range(count)]
    for path in paths:
        coarse = random.integers(0, 256, (12, 16, 3), np.uint8)
        Image.fromarray(coarse).resize((640, 480)).save(path, quality=90)
    return paths
