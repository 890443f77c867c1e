"""Every stored format has a version, and a newer one than this release knows is refused."""

from pathlib import Path

from mscap_tf.support.errors import InputError


def check_version(version: object, newest: int, path: Path | None = None) -> None:
    place = f"{path}: " if path else ""
    if not isinstance(version, int):
        raise InputError(f"{place}is damaged: it has no format version")
    if version > newest:
        raise InputError(
            f"{place}has format version {version}, but this release reads up to {newest}: "
            "upgrade mscap-tf"
        )
