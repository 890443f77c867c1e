"""Networks as int8 LiteRT files. Each is converted once, and from then on needs no TensorFlow."""

import logging
import os
import subprocess
import sys
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import filelock
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from mscap_tf.errors import InputError
from mscap_tf.support.backend import held_stderr, thread_count
from mscap_tf.support.files import PARTIAL_SUFFIX, cache_dir, naming_errors, write_text

_log = logging.getLogger(__name__)

GRAPH_VERSION = 2
"""Raise this with any change to the networks or their conversion: it retires cached files."""


def open_network(
    name: str, label: str, converter: Callable[[], Sequence[str | Path]]
) -> Interpreter:
    """Opens the cached file `name`, which is made first if it is missing or damaged.

    `converter` gives a module and its arguments, to run with the file to write as one more.
    """
    path = cache_dir() / "litert" / f"{name}-v{GRAPH_VERSION}" / "model.tflite"
    if not _is_whole(path):
        with naming_errors(path), filelock.FileLock(path.with_name(".lock")):
            if not _is_whole(path):  # Another process may have made it meanwhile.
                reason = "again, as its file is damaged" if path.exists() else "once"
                _log.info("Converting %s to int8, %s. It takes under a minute.", label, reason)
                _convert(path, converter())
    with held_stderr():
        interpreter = Interpreter(str(path), num_threads=thread_count())
        interpreter.allocate_tensors()
    return interpreter


def run_network(interpreter: Interpreter, values: np.ndarray) -> np.ndarray:
    """For a network with one input and one output."""
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.float32(values))
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def _is_whole(path: Path) -> bool:
    """LiteRT would run damaged weights without complaint."""
    try:
        return path.with_suffix(".crc32").read_bytes() == _checksum(path).encode()
    except OSError:
        return False


def _checksum(path: Path) -> str:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            value = zlib.crc32(block, value)
    return f"{value:08x}"


def _convert(path: Path, converter: Sequence[str | Path]) -> None:
    """In another process, which takes TensorFlow and its gigabytes with it when it ends."""
    for partial in path.parent.glob(f".*{PARTIAL_SUFFIX}"):  # left by a killed run
        partial.unlink()
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", *converter, path]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    if result.returncode:
        cause = result.stdout.strip() or result.stderr.strip().rpartition("\n")[2]
        cause = cause if result.returncode > 0 else "it was killed: is there 4 GB of memory?"
        raise InputError(f"{cause}. The conversion to int8 failed; --runtime=keras needs none")
    write_text(path.with_suffix(".crc32"), _checksum(path))
