"""The folder of public data sets."""

from dataclasses import dataclass
from pathlib import Path

from mscap_tf.data.public.download import download_and_unpack
from mscap_tf.errors import InputError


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
