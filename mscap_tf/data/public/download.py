"""Fetching a zip file and unpacking it."""

import contextlib
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from mscap_tf.errors import InputError
from mscap_tf.support.progress import progress_bar


def download_and_unpack(url: str, folder: Path) -> None:
    """An archive already in `folder` is used as it is. Raises `InputError` with the cause alone."""
    import pooch

    archive = folder / url.rpartition("/")[2]
    try:
        with _staging(folder) as staging:
            if not archive.exists():
                archive = staging / archive.name
                with progress_bar(
                    f"Downloading {archive.name}", 1, unit="B", unit_scale=True
                ) as bar:
                    pooch.HTTPDownloader(bar, chunk_size=2**16)(url, archive, None)
            shutil.unpack_archive(archive, staging / "files", "zip")
            _merge(staging / "files", folder)
    except (shutil.ReadError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{archive.name} is damaged or is not a zip file") from error
    except OSError as error:
        raise InputError(f"its download failed ({error})") from error


@contextlib.contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Work is done aside, so that a stopped run never leaves what looks like a whole set."""
    staging = folder / ".unpacking"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
        finally:
            shutil.rmtree(staging)


def _merge(source: Path, target: Path) -> None:
    """Moves in what `target` lacks."""
    for path in sorted(source.glob("*")):
        if not (target / path.name).exists():
            path.rename(target / path.name)
        elif path.is_dir():
            _merge(path, target / path.name)
