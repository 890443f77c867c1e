"""Writing files so that a crash or a full disk never leaves half of one."""

import contextlib
import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from mscap_tf.errors import InputError

PARTIAL_SUFFIX = ".partial"


@contextlib.contextmanager
def naming_errors(place: object, action: str = "written") -> Iterator[None]:
    """Turns the system's refusal into a message that names the place."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{place}: cannot be {action}: {error.strerror or error}") from error


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yields a file that replaces `path` only once it is complete and on disk."""
    partial = path.with_name(_partial_name())
    try:
        with naming_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                with contextlib.suppress(OSError):  # There may be no old file, or no modes.
                    shutil.copymode(path, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def check_new_folder(path: Path) -> None:
    """Refuses a place that `atomic_folder` could not fill, and leaves nothing there."""
    target = Path(os.path.realpath(path))
    with naming_errors(path):
        if target.exists() and not (target.is_dir() and _is_empty(target)):
            raise InputError(f"{path}: already exists: choose a new or empty folder")
        nearest = next(each for each in (target, *target.parents) if each.exists())
        tempfile.TemporaryFile(dir=nearest).close()


@contextlib.contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yields a folder whose files become those of `path`, which must be absent or empty.

    If they are complete but cannot be moved there, they are kept, and the message says where.
    """
    target = Path(os.path.realpath(path))
    # A folder that is there is filled, not replaced: it may be a mount point, or someone's `.`.
    is_there = os.path.isdir(target)  # noqa: PTH112 (never raises)
    partial = (target if is_there else target.parent) / _partial_name()
    try:
        with naming_errors(path):
            partial.mkdir(parents=True)
            yield partial
    except BaseException:
        shutil.rmtree(partial, ignore_errors=True)
        raise
    try:
        if is_there:
            _move_files(partial, target)
        else:
            partial.replace(target)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written: {error.strerror}. The result is in {partial}"
        ) from error


def _move_files(source: Path, target: Path) -> None:
    if not _is_empty(target):
        raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY))
    # A manifest goes last, as it is what says that the rest is there.
    for each in sorted(source.iterdir(), key=lambda each: each.suffix == ".json"):
        each.rename(target / each.name)
    source.rmdir()


def _is_empty(folder: Path) -> bool:
    """A new disk has `lost+found`, and a killed run may have left a partial folder."""
    return all(
        each.name == "lost+found" or each.suffix == PARTIAL_SUFFIX for each in folder.iterdir()
    )


def _partial_name() -> str:
    return f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}"


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 text atomically."""
    with atomic_write(path) as file:
        file.write(text.encode("utf-8", "backslashreplace"))


def cache_dir() -> Path:
    """Where downloads, features and judges are kept: `MSCAP_CACHE`, or the user's cache."""
    if chosen := os.environ.get("MSCAP_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mscap_tf"


def experiments_dir() -> Path:
    """Installed, it is inside the package; in a checkout, beside it."""
    package = Path(__file__).parents[1]
    return (package if (package / "experiments").is_dir() else package.parent) / "experiments"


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
