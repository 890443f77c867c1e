"""The built-in models' tasks. Rates are ours over the baseline's, so a ratio above 1 is a win."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import mean, median

from mscap_tf import Captioner
from mscap_tf.vlm.adapter import GENERAL, SHIPPED, read_adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.runtime import open_runtime
from mscap_tf.vlm.search import ROOT, Tree
from speed import llama_cpp
from speed.latency import Row, row, seconds

ROWS, PROMPT_TOKENS, NEW_TOKENS = 5, 32, 20
RELEASE = "c42f1b5"

_ROOT = Path(__file__).parents[2]
_TIMED_FOLDER = """
import sys, time
from mscap_tf import Captioner
_, model, first, *photos = sys.argv
captioner = Captioner.load(model, runtime="litert")
captioner.caption(first)
start = time.perf_counter()
captioner.caption(photos)
print(len(photos) / (time.perf_counter() - start))
"""


def description_vs_transformers(photos: Sequence[Path]) -> Iterator[Row]:
    """Theirs is the quicker of one photo at a time and all in one batch."""
    from speed.smolvlm_torch import Baseline

    first, *photos = photos
    baseline, (ours, tokens) = Baseline(_base(), first), _descriptions(first, photos)
    theirs = min(
        seconds(lambda: [baseline([each], tokens) for each in photos]),
        seconds(lambda: baseline(photos, tokens)),
    )
    yield row("description_vs_transformers", len(photos) / ours, len(photos) / theirs, "photos/s")


def description_vs_llama_cpp(photos: Sequence[Path]) -> Iterator[Row]:
    """Theirs writes one unchecked sentence, no longer than ours."""
    (first, *photos), baseline = photos, llama_cpp.Baseline()
    ours, tokens = _descriptions(first, photos)
    theirs = baseline.describe(photos, tokens)
    yield row("description_vs_llama_cpp", len(photos) / ours, len(photos) / theirs, "photos/s")


def _descriptions(first: Path, photos: Sequence[Path]) -> tuple[float, int]:
    """Returns our seconds, after warming up on `first`, and the mean tokens in a description."""
    captioner, base, captions = Captioner.load(runtime="litert"), _base(), []
    captioner.caption(first, "factual")
    time = seconds(lambda: captions.extend(captioner.caption(photos, "factual")))
    return time, round(mean(len(base.encode(each.text)) + 1 for [each] in captions))


def quick_vs_libraries(photos: Sequence[Path], rounds: int) -> Iterator[Row]:
    """Ours also matches and captions in five styles. Each library has its best batch size."""
    from speed.siglip_torch import baselines

    with tempfile.TemporaryDirectory() as folder:
        work = baselines(Path(folder))
    work["ours", 1] = Captioner.load("quick", runtime="litert").caption
    for each in work.values():
        each(photos[:1])
    turns = [{k: seconds(partial(each, photos)) for k, each in work.items()} for _ in range(rounds)]
    rates = {key: len(photos) / median(each[key] for each in turns) for key in work}
    for name in ("transformers", "onnx"):
        best = max(rate for (library, _), rate in rates.items() if library == name)
        yield row(f"quick_vs_{name}", rates["ours", 1], best, "photos/s")


def folder_vs_release(photos: Sequence[Path]) -> Iterator[Row]:
    """Five styles, each model in its own process once it is warm."""

    def rate(source: Path, model: str) -> float:
        command = [sys.executable, "-c", _TIMED_FOLDER, model, *(e.resolve() for e in photos)]
        return float(subprocess.check_output(command, cwd=source))

    with _release() as folder:
        release = rate(folder, "smolvlm")
    for model in ("smolvlm", "quick"):
        yield row(f"{model}_vs_release", rate(_ROOT, model), release, "photos/s")


def decode_vs_llama_cpp(rounds: int) -> Iterator[Row]:
    """Five rows go on from one prompt. Ours includes the adapter, and theirs has none."""
    adapter, base = read_adapter(SHIPPED), _base()
    runtime, theirs = open_runtime(base, adapter, "litert"), llama_cpp.Baseline().decode

    def ours() -> float:
        tree = Tree(base, runtime, {GENERAL: adapter.s[GENERAL]})
        nodes = [tree.read(ROOT, (range(100, 100 + PROMPT_TOKENS), GENERAL))] * ROWS

        def step() -> None:
            nodes[:] = tree.read_all([(node, [([100], GENERAL)]) for node in nodes])

        return ROWS * NEW_TOKENS / sum(seconds(step) for _ in range(NEW_TOKENS))

    turns = [(ours(), theirs(ROWS, PROMPT_TOKENS, NEW_TOKENS)) for _ in range(1 + rounds)]
    yield row("decode_vs_llama_cpp", *map(median, zip(*turns[1:], strict=True)), "tokens/s")


def cold_start(photo: Path, rounds: int) -> Iterator[Row]:
    """The whole command for one photo, beside the release's. A lower ratio is better."""

    def timed(source: Path, model: str) -> tuple[float, float]:
        _command(photo, source, model)  # It fills the caches.
        runs = [_command(photo, source, model) for _ in range(rounds)]
        return median(time for time, _ in runs), max(gigabytes for _, gigabytes in runs)

    with _release() as folder:
        release = timed(folder, "smolvlm")
    for model in ("smolvlm", "quick"):
        time, gigabytes = timed(_ROOT, model)
        yield row(f"{model}_start", time, release[0])
        yield row(f"{model}_memory", gigabytes, release[1], "GB")


def first_start(photo: Path) -> Iterator[Row]:
    """The command with an empty cache, which converts both towers. The download is not timed."""
    with tempfile.TemporaryDirectory() as cache:
        time, gigabytes = _command(
            photo, _ROOT, "smolvlm", MSCAP_CACHE=cache, MSCAP_SMOLVLM=str(_base().folder)
        )
    yield row("first_start", time, None)
    yield row("first_start_memory", gigabytes, None, "GB")


def folder_memory(photos: Sequence[Path], count: int) -> Iterator[Row]:
    """`quick`'s peak over `count` photos, beside its peak over a tenth as many."""
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        for size in count // 10, count:
            for number in range(size):
                photo = photos[number % len(photos)]
                shutil.copyfile(photo, Path(folder, f"{number}{photo.suffix}"))
            peaks.append(_command(Path(folder), _ROOT, "quick")[1])
    yield row("quick_folder_memory", peaks[1], peaks[0], "GB")


def _command(photo: Path, source: Path, model: str, **variables: str) -> tuple[float, float]:
    """Returns its seconds, and the peak gigabytes of its largest process. Linux only."""
    command = [sys.executable, "-m", "mscap_tf.caption", "--runtime=litert", f"--model_dir={model}"]
    command.append(str(photo.resolve()))
    ended: list = []
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, cwd=source, env=os.environ | variables
    ) as child:
        time = seconds(lambda: ended.extend(os.wait4(child.pid, 0)))
    if ended[1]:
        sys.exit("the command failed")
    return time, ended[2].ru_maxrss * 1024 / 1e9


@contextlib.contextmanager
def _release() -> Iterator[Path]:
    """It needs the git history."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE, "mscap_tf"], cwd=_ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder)


def _base() -> Backbone:
    return Backbone(read_adapter(SHIPPED).base)
