"""Finding photos and clips on disk."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from mscap_tf.errors import InputError

PHOTO_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .gif .bmp .tif .tiff .avif .heic .heif .hif".split()
)
CLIP_SUFFIXES = frozenset(".mp4 .m4v .mov .avi .mkv .webm .mpg .mpeg .wmv .3gp .mts .flv".split())
MEDIA_SUFFIXES = PHOTO_SUFFIXES | CLIP_SUFFIXES

_LITTER_FOLDERS = frozenset(["__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"])
_SIGNATURES = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....(?:WEBP|AVI )|....ftyp(?:hei[cx]|mif1|avif)",
    re.DOTALL,
)


def find_media(folder: Path) -> Iterator[Path | InputError]:
    """Yields a folder's photos and clips by name, then its subfolders', or why one is unreadable.

    Hidden files and other litter are passed over, and no folder is entered twice.
    """
    seen = set()
    pending = [folder]
    while pending:
        current = pending.pop()
        try:
            status = current.stat()
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            names = sorted(os.listdir(current))  # noqa: PTH208
        except OSError as error:
            yield InputError(f"{current}: cannot be read: {error.strerror}")
            continue
        paths = [current / name for name in names if name[0] != "." and name not in _LITTER_FOLDERS]
        folders = [path for path in paths if os.path.isdir(path)]  # noqa: PTH112 (never raises)
        yield from filter(_is_media, sorted(set(paths) - set(folders)))
        pending += reversed(folders)


def _is_media(path: Path) -> bool:
    if path.suffix.lower() in MEDIA_SUFFIXES:
        return True
    try:  # A photo may have any extension, or none. A pipe would block.
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return _SIGNATURES.match(file.read(12)) is not None
    except OSError:
        return False
