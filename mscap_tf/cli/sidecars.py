"""A caption in a file beside its photo, where training tools and photo managers look for it."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from mscap_tf.data.text_files import read_bytes
from mscap_tf.errors import InputError
from mscap_tf.media.folders import MEDIA_SUFFIXES
from mscap_tf.support.files import atomic_write, naming_errors

KINDS = ("txt", "xmp")


class Sidecars:
    """The sidecars of some photos. What one already says is never replaced.

    Args:
        kind: One of `KINDS`.
        lightroom: Whether `x.jpg` has `x.xmp`, and not `x.jpg.xmp`.
        photos: All of the job's, in any shard.
    """

    def __init__(self, kind: str, lightroom: bool, photos: Iterable[str]) -> None:
        self._kind, self._by_stem = kind, kind == "txt" or lightroom
        self._namesakes: dict[tuple[Path, str], set[Path]] = defaultdict(set)
        if not self._by_stem:
            return
        given = set(map(Path, photos))
        # A photo that this run was not given would find the sidecar done in the next.
        beside = (each for folder in {path.parent for path in given} for each in _media_in(folder))
        for path in given.union(beside):
            self._namesakes[_stem_key(path)].add(path)

    def is_done(self, photo: str) -> bool:
        """Raises `InputError` for a sidecar that cannot be written, before a caption is made."""
        path = self._path(Path(photo))
        if self._filled(path, "any") is None:
            return True
        target = Path(os.path.realpath(path))
        if not all(os.access(each, os.W_OK) for each in (target.parent, target) if each.exists()):
            raise InputError(f"{path}: cannot be written: it or its folder is read-only")
        return False

    def write(self, photo: str, text: str) -> None:
        """Reads the sidecar afresh, as its owner may have edited it since `is_done`."""
        path = self._path(Path(photo))
        if (content := self._filled(path, text)) is not None:
            with atomic_write(Path(os.path.realpath(path))) as file:  # A link stays a link.
                file.write(content)

    def _path(self, photo: Path) -> Path:
        path = photo.with_name(f"{photo.stem if self._by_stem else photo.name}.{self._kind}")
        if _is_same_file(path, photo):
            raise InputError(f"{photo}: would be its own sidecar: give it a photo's extension")
        for other in sorted(self._namesakes[_stem_key(photo)] - {photo}):
            # Stems that differ in case are one name only where the file system says so.
            if _is_same_file(other.with_stem(photo.stem), other):
                raise InputError(
                    f"{photo}: would share {path.name} with {other.name}: rename one, "
                    "or use --sidecar=xmp without --lightroom"
                )
        return path

    def _filled(self, path: Path, text: str) -> bytes | None:
        """Returns the sidecar's content with the caption in it, or None if it needs none."""
        with naming_errors(path):
            content = read_bytes(path) if path.exists() else b""
        if self._kind == "txt":
            return None if content.strip() else f"{text}\n".encode()
        from mscap_tf.cli.xmp import with_caption  # Its library is slow to load.

        try:
            return with_caption(content, text)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error


def _media_in(folder: Path) -> list[Path]:
    return [each for each in folder.glob("*") if each.suffix.lower() in MEDIA_SUFFIXES]


def _stem_key(path: Path) -> tuple[Path, str]:
    return path.parent, unicodedata.normalize("NFC", path.stem).casefold()


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return False
