"""The folder of public data sets, and downloading what it lacks."""

import contextlib
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from mscap_tf.errors import InputError
from mscap_tf.support.hub import explain_failure
from mscap_tf.support.progress import progress_bar


@dataclass(frozen=True)
class Archive:
    """A published zip file, and the subfolder of the data folder that it unpacks into."""

    url: str
    folder: str


@dataclass(frozen=True)
class Store:
    """The data folder, whether what it lacks may be downloaded, and whether photos are needed."""

    root: Path
    download: bool
    need_photos: bool = True

    def find(self, archive: Archive, *places: str) -> Path | None:
        """Returns the first of the places that exists under the archive's folder."""
        paths = (self.root / archive.folder / place for place in places)
        return next((path for path in paths if path.exists()), None)

    def require(self, archive: Archive, *places: str) -> Path:
        """Like `find`, but downloads the archive if need be, or says what to put where."""
        folder = self.root / archive.folder
        cause = "is missing"
        if self.download and not self.find(archive, *places):
            try:
                download_and_unpack(archive.url, folder)
            except InputError as error:
                cause = f"is missing, and {error}"
        if path := self.find(archive, *places):
            return path
        raise InputError(
            f"{folder / places[0]}: {cause}. Unpack {archive.url} into {folder}, or give the "
            "folder that has the data as --data_dir. `mscap train --flagfile=demo` needs none."
        )

    def photos(self, archive: Archive, *places: str) -> Path | None:
        """`require` for a folder of photos, which a features file can stand in for."""
        return (self.require if self.need_photos else self.find)(archive, *places)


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
        raise InputError(f"its download failed ({explain_failure(error)})") from error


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
