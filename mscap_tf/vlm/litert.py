"""The int8 runtime. Once its two files are in the cache, it needs no TensorFlow."""

import functools
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import filelock
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from mscap_tf.errors import InputError
from mscap_tf.support.backend import held_stderr
from mscap_tf.support.files import PARTIAL_SUFFIX, cache_dir
from mscap_tf.vlm.adapter import Adapter
from mscap_tf.vlm.base import Base

_log = logging.getLogger(__name__)

GRAPH_VERSION = 1
"""Raise this with any change to the towers or their conversion: it retires cached files."""


class Vision:
    def __init__(self, base: Base) -> None:
        path = _converted(f"vision-{base.fingerprint}", "vision tower", base, None)
        self._interpreter = _open(path)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        interpreter = self._interpreter
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.float32(pixels))
        interpreter.invoke()
        return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


class LiteRuntime:
    def __init__(self, base: Base, adapter: Adapter) -> None:
        self._base = base
        name = f"decoder-{base.fingerprint}-{adapter.digest}"
        self._interpreter = _open(_converted(name, "decoder", base, adapter))
        self._inputs = {e["name"]: e["index"] for e in self._interpreter.get_input_details()}
        outputs = sorted(self._interpreter.get_output_details(), key=lambda e: len(e["shape"]))
        self._logits, self._added = (each["index"] for each in outputs)
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._s: np.ndarray | None = None

    @functools.cached_property
    def _vision(self) -> Vision:
        return Vision(self._base)

    def see(self, pixels: np.ndarray) -> np.ndarray:
        return self._vision(pixels)

    def step(
        self, inputs: Mapping[str, np.ndarray], s: np.ndarray, cache: np.ndarray, changed: slice
    ) -> tuple[np.ndarray, np.ndarray]:
        interpreter, index = self._interpreter, self._inputs
        shapes = {name: value.shape for name, value in inputs.items()}
        shapes |= {f"cache_{number}": (1, *cache.shape[1:]) for number in range(len(cache))}
        if shapes != self._shapes:
            for name, shape in shapes.items():
                interpreter.resize_tensor_input(index[name], shape)
            interpreter.allocate_tensors()  # This loses what the inputs held.
            self._shapes, self._s, changed = shapes, None, slice(None)
        if s is not self._s:
            for number, each in enumerate(s):
                interpreter.set_tensor(index[f"s_{number}"], each)
            self._s = s
        for number, each in enumerate(cache):
            interpreter.tensor(index[f"cache_{number}"])()[0, :, changed] = each[:, changed]
        for name, value in inputs.items():
            interpreter.set_tensor(index[name], value)
        interpreter.invoke()
        return interpreter.get_tensor(self._logits), interpreter.get_tensor(self._added)


def _open(path: Path) -> Interpreter:
    threads = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    try:
        with held_stderr():
            interpreter = Interpreter(str(path), num_threads=min(threads or 1, 8))
            interpreter.allocate_tensors()
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{path}: is damaged: delete it, and it will be made again") from error
    return interpreter


def _converted(name: str, tower: str, base: Base, adapter: Adapter | None) -> Path:
    """Returns the cached file. It appears only once whole, and one process at a time makes it."""
    path = cache_dir() / "litert" / f"{name}-v{GRAPH_VERSION}" / "model.tflite"
    if path.exists():
        return path
    try:
        with filelock.FileLock(path.with_name(".lock")), tempfile.TemporaryDirectory() as folder:
            if not path.exists():
                for partial in path.parent.glob(f".*{PARTIAL_SUFFIX}"):  # left by a killed run
                    partial.unlink()
                _log.info("Converting the %s to int8, once. It takes under a minute.", tower)
                if adapter:
                    Adapter(adapter.base, adapter.shared, adapter.s).save(Path(folder))
                _convert(path, base.folder, *([folder] if adapter else []))
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error
    return path


def _convert(path: Path, *sources: str | Path) -> None:
    """In another process, which takes TensorFlow and its gigabytes with it when it ends."""
    command = [sys.executable, "-m", "mscap_tf.vlm.convert", path, *sources]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    if result.returncode:
        cause = result.stdout.strip() or result.stderr.strip().rpartition("\n")[2]
        cause = cause if result.returncode > 0 else "it was killed: is there 4 GB of memory?"
        raise InputError(f"{cause}. The conversion to int8 failed; --runtime=keras needs none")
