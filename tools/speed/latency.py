"""How long a user waits."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

Row = dict[str, str | float | None]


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
