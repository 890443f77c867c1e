"""Writing files so that a crash or a full disk never leaves half of one."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from mscap_tf.errors import InputError

PARTIAL_SUFFIX = ".partial"


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yields a file that replaces `path` only once it is complete and on disk."""
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


@contextlib.contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yields a folder that becomes `path`, which must be absent or empty, once it is complete."""
    partial = path.absolute().with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        partial.mkdir(parents=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 text atomically."""
    with atomic_write(path) as file:
        file.write(text.encode("utf-8", "backslashreplace"))


def cache_dir() -> Path:
    """Where downloads, features and judges are kept: `MSCAP_CACHE`, or the user's cache."""
    if chosen := os.environ.get("MSCAP_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mscap_tf"


def check_version(version: object, newest: int, path: Path | None = None) -> None:
    """Refuses a stored format that is newer than this release knows."""
    place = f"{path}: " if path else ""
    if not isinstance(version, int):
        raise InputError(f"{place}is damaged: it has no format version")
    if version > newest:
        raise InputError(
            f"{place}has format version {version}, but this release reads up to {newest}: "
            "upgrade mscap-tf"
        )
