"""The default model's tasks. Rates are ours over the baseline's, so a ratio above 1 is a win."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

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


def photo_vs_transformers(photos: Sequence[Path], rounds: int) -> Iterator[Row]:
    yield _against_transformers("photo_vs_transformers", [[each] for each in photos[:rounds]])


def folder_vs_transformers(photos: Sequence[Path]) -> Iterator[Row]:
    yield _against_transformers("folder_vs_transformers", [photos])


def _against_transformers(task: str, turns: Sequence[Sequence[Path]]) -> Row:
    from speed.smolvlm_torch import Baseline

    captioner, baseline = Captioner.load(runtime="litert"), Baseline(_base())
    baseline.choose_dtype(turns[0][0], captioner.caption(turns[0][0]))  # This warms both up.

    def turn(photos: Sequence[Path]) -> tuple[float, float]:
        captions: list = []
        ours = seconds(lambda: captions.extend(captioner.caption(photos)))
        return len(photos) / ours, len(photos) / seconds(lambda: baseline(photos, captions))

    return row(task, *map(median, zip(*map(turn, turns), strict=True)), "photos/s")


def folder_vs_release(photos: Sequence[Path]) -> Iterator[Row]:
    """Five styles, each model in its own process once it is warm. It needs the git history."""

    def rate(source: Path, model: str) -> float:
        command = [sys.executable, "-c", _TIMED_FOLDER, model, *(e.resolve() for e in photos)]
        return float(subprocess.check_output(command, cwd=source))

    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE, "mscap_tf"], cwd=_ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        release = rate(Path(folder), "smolvlm")
    for model in ("smolvlm", "quick"):
        yield row(f"{model}_vs_release", rate(_ROOT, model), release, "photos/s")


def decode_vs_llama_cpp(rounds: int) -> Iterator[Row]:
    """Five rows go on from one prompt. Ours includes the adapter, and theirs has none."""
    adapter, base = read_adapter(SHIPPED), _base()
    runtime, theirs = open_runtime(base, adapter, "litert"), llama_cpp.Baseline(base)

    def ours() -> float:
        tree = Tree(base, runtime, {GENERAL: adapter.s[GENERAL]})
        nodes = [tree.read(ROOT, (range(100, 100 + PROMPT_TOKENS), GENERAL))] * ROWS

        def step() -> None:
            nodes[:] = tree.read_all([(node, [([100], GENERAL)]) for node in nodes])

        return ROWS * NEW_TOKENS / sum(seconds(step) for _ in range(NEW_TOKENS))

    turns = [(ours(), theirs(ROWS, PROMPT_TOKENS, NEW_TOKENS)) for _ in range(1 + rounds)]
    yield row("decode_vs_llama_cpp", *map(median, zip(*turns[1:], strict=True)), "tokens/s")


def cold_start(photo: Path, rounds: int) -> Iterator[Row]:
    """The baseline is the same photo once the model is loaded, so a lower ratio is better."""
    # A child's peak memory counts this process's too, so the command is timed before any loading.
    _command(photo)  # It fills the cache.
    times, gigabytes = zip(*(_command(photo) for _ in range(rounds)), strict=True)
    captioner = Captioner.load(runtime="litert")
    loaded = [seconds(lambda: captioner.caption(photo)) for _ in range(1 + rounds)]
    yield row("cold_start", median(times), median(loaded[1:]))
    yield row("cold_start_memory", max(gigabytes), None, "GB")


def first_start(photo: Path) -> Iterator[Row]:
    """The command with an empty cache, which converts both towers. The download is not timed."""
    with tempfile.TemporaryDirectory() as cache:
        time, gigabytes = _command(photo, MSCAP_CACHE=cache, MSCAP_SMOLVLM=str(_base().folder))
    yield row("first_start", time, None)
    yield row("first_start_memory", gigabytes, None, "GB")


def _command(photo: Path, **variables: str) -> tuple[float, float]:
    """Returns its seconds, and the peak gigabytes of its largest process. Linux only."""
    command = [sys.executable, "-m", "mscap_tf.caption", "--runtime=litert", photo]
    ended: list = []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | variables) as child:
        time = seconds(lambda: ended.extend(os.wait4(child.pid, 0)))
    if ended[1]:
        sys.exit("the command failed")
    return time, ended[2].ru_maxrss * 1024 / 1e9


def _base() -> Backbone:
    return Backbone(read_adapter(SHIPPED).base)
