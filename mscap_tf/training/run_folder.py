"""A run's flags, and keeping its folder to one process at a time and one set of flags and data.

Needs no TensorFlow.
"""

import contextlib
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from mscap_tf.errors import InputError
from mscap_tf.support.checks import check_choice, check_range
from mscap_tf.support.files import PARTIAL_SUFFIX, write_text
from mscap_tf.support.model_folder import MANIFEST_FILE, read_record

FORMAT_VERSION = 1
RUN_FILE = "run.json"


@dataclass(frozen=True)
class RunConfig:
    """Where and how a run is carried out. A resumed run may change any of these.

    Attributes:
        model_dir: The folder for the model, its checkpoints and its TensorBoard logs. A run that
            is already there is resumed.
        checkpoint_seconds: The time between checkpoints.
        distribute: off, mirrored (this machine's GPUs) or multi_worker (as TF_CONFIG describes).
        precision: float32, or mixed_bfloat16 for matrix products in 16 bits.
        eager: Runs each step as plain Python, for a debugger.
        dry_run: Prints the summary of the data, and stops.
    """

    model_dir: str = "runs/model"
    checkpoint_seconds: float = 120
    distribute: str = "off"
    precision: str = "float32"
    eager: bool = False
    dry_run: bool = False

    def __post_init__(self) -> None:
        check_range(self, 0, math.inf, "checkpoint_seconds")
        check_choice(self, "distribute", ("off", "mirrored", "multi_worker"))
        check_choice(self, "precision", ("float32", "mixed_bfloat16"))


@contextlib.contextmanager
def exclusive_use(folder: Path) -> Iterator[None]:
    """Holds the folder, which the system frees even if the process is killed."""
    lock = filelock.FileLock(folder / ".lock", blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout as error:
        raise InputError(f"{folder}: another run is using this folder") from error
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from error
    try:
        for pattern in (f".*{PARTIAL_SUFFIX}", f"*/.*{PARTIAL_SUFFIX}"):  # left by a killed run
            for partial in folder.glob(pattern):
                partial.unlink()
        yield
    finally:
        lock.release()


def read_run(folder: Path) -> dict[str, Any]:
    """Returns the flags and digests of the run that the folder can resume, if there is one."""
    path = folder / RUN_FILE
    is_begun = any(folder.glob("checkpoints/*.npz")) and path.exists()
    return read_record(path, FORMAT_VERSION) if is_begun else {}


def check_same_run(folder: Path, identity: Mapping[str, Any]) -> None:
    """Refuses a folder that holds another run's work. `identity` may be a part of the whole."""
    recorded = read_run(folder)
    if not recorded and (folder / MANIFEST_FILE).exists():
        raise InputError(f"{folder}: already holds a model: choose another model_dir")
    # A flag that the record lacks is newer than it.
    differences = [
        f"its {name} differ"
        if name.endswith("(digest)")
        else f"{name} was {recorded[name]}, not {value}"
        for name, value in json.loads(json.dumps(identity)).items()
        if recorded.get(name, value) != value
    ]
    if differences:
        listed = "; ".join(differences).replace(" (digest)", "")
        raise InputError(
            f"{folder}: holds a different run: {listed}. "
            "Give what it began with to resume it, or use another model_dir."
        )


def record_run(folder: Path, identity: Mapping[str, Any]) -> None:
    content = {"format_version": FORMAT_VERSION, **identity}
    write_text(folder / RUN_FILE, json.dumps(content, indent=1) + "\n")
