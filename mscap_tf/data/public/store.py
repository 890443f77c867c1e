"""The folder of public data sets."""

from dataclasses import dataclass
from pathlib import Path

from mscap_tf.support.errors import InputError


@dataclass(frozen=True)
class Archive:
    """A published zip file, and the subfolder of the data folder that it unpacks into."""

    url: str
    folder: str


@dataclass(frozen=True)
class Store:
    """The data folder, and whether what it lacks may be downloaded."""

    root: Path
    download: bool

    def find(self, archive: Archive, *places: str) -> Path | None:
        """Returns the first of the places that exists under the archive's folder."""
        paths = (self.root / archive.folder / place for place in places)
        return next((path for path in paths if path.exists()), None)

    def fetch(self, archive: Archive, *places: str) -> Path | None:
        """Like `find`."""
        return self.find(archive, *places)

    def require(self, archive: Archive, *places: str) -> Path:
        """Like `fetch`, for a file that nothing can stand in for."""
        if path := self.fetch(archive, *places):
            return path
        folder = self.root / archive.folder
        raise InputError(f"{folder / places[0]}: is missing: unpack {archive.url} into {folder}")
