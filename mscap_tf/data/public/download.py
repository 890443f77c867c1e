"""Fetching a zip file, with resume, and unpacking it safely."""

import http.client
import shutil
import stat
import urllib.error
import urllib.request
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from filelock import FileLock

from mscap_tf.data import limits
from mscap_tf.errors import InputError
from mscap_tf.progress import progress_bar

_CHUNK_BYTES = 2**16
_TIMEOUT_SECONDS = 30
_ATTEMPTS = 3


def download_and_unpack(url: str, folder: Path) -> None:
    """An archive already in `folder` is used as it is. Raises `InputError` with the cause alone."""
    archive = folder / url.rpartition("/")[2]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            if archive.exists():
                unpack(archive, folder)
                return
            partial = archive.with_name(archive.name + ".download")
            _download(url, partial)
            try:
                unpack(partial, folder)
            except InputError:
                partial.unlink()  # Resuming a bad file would never mend it.
                raise
            partial.unlink()
    except urllib.error.URLError as error:
        raise InputError(f"its download failed ({error.reason})") from error
    except (OSError, http.client.HTTPException) as error:
        raise InputError(f"its download failed ({error})") from error


def _download(url: str, path: Path) -> None:
    for _ in range(_ATTEMPTS):
        have = path.stat().st_size if path.exists() else 0
        request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
        try:
            response = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            if error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return  # It is all here.
            raise
        if response.status != http.HTTPStatus.PARTIAL_CONTENT:
            have = 0
        total = None if response.length is None else have + response.length
        bar = progress_bar(
            f"Downloading {path.stem}", total, initial=have, unit="B", unit_scale=True
        )
        with response, bar, path.open("ab" if have else "wb") as file:
            while chunk := response.read(_CHUNK_BYTES):
                have += len(chunk)
                if max(have, total or 0) > limits.MAX_ARCHIVE_BYTES:
                    raise InputError(
                        f"its archive is over the limit of {limits.MAX_ARCHIVE_BYTES:,} bytes"
                    )
                bar.update(file.write(chunk))
        if total in (None, have):
            return
    raise InputError("its download was cut short, and will resume when you run again")


def unpack(archive: Path, folder: Path) -> None:
    """Nothing appears in `folder` until all of it is unpacked, and nothing there is replaced."""
    staging = folder / ".unpacking"
    shutil.rmtree(staging, ignore_errors=True)
    try:
        with zipfile.ZipFile(archive) as source:
            members = [m for m in source.infolist() if not m.filename.startswith("__MACOSX/")]
            _check(members, archive)
            with progress_bar(f"Unpacking {archive.stem}", len(members), unit="file") as bar:
                for member in members:
                    source.extract(member, staging)  # It stops at the size that was checked.
                    bar.update()
        _merge(staging, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{archive.name} is damaged or is not a zip file") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _check(members: list[zipfile.ZipInfo], archive: Path) -> None:
    if len(members) > limits.MAX_ARCHIVE_FILES:
        raise InputError(f"{archive.name} has over the limit of {limits.MAX_ARCHIVE_FILES:,} files")
    if sum(member.file_size for member in members) > limits.MAX_ARCHIVE_BYTES:
        raise InputError(
            f"{archive.name} unpacks to over the limit of {limits.MAX_ARCHIVE_BYTES:,} bytes"
        )
    for member in members:
        name = PurePosixPath(member.filename.replace("\\", "/"))
        if name.is_absolute() or ".." in name.parts or stat.S_ISLNK(member.external_attr >> 16):
            raise InputError(f"{archive.name} would write outside its folder: {member.filename!r}")


def _merge(source: Path, target: Path) -> None:
    for path in sorted(source.glob("*")):
        if not (target / path.name).exists():
            path.rename(target / path.name)
        elif path.is_dir():
            _merge(path, target / path.name)
