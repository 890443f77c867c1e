"""Our own versioned JSON records, and the part of `model.json` that every family shares."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mscap_tf.errors import InputError
from mscap_tf.support.checks import check_style_name
from mscap_tf.support.files import check_version, naming_errors, write_text

FORMAT_VERSION = 1
MANIFEST_FILE = "model.json"


def read_record(path: Path, newest_version: int | None = None) -> dict[str, Any]:
    """Reads a file of one JSON object. Given a version, it checks and drops `format_version`."""
    try:
        with naming_errors(path, "read"):
            record = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON: {error}") from error
    if not isinstance(record, dict):
        raise InputError(f"{path}: is damaged: it should hold one JSON object")
    if newest_version:
        check_version(record.pop("format_version", None), newest_version, path)
    return record


def read_model_json(folder: Path) -> dict[str, Any]:
    """Returns the fields, of which `architecture`, `styles` and `data` are checked."""
    path = folder / MANIFEST_FILE
    if not path.is_file():
        cause = f"it has no {MANIFEST_FILE}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder}: is not a model: {cause}")
    content = read_record(path, FORMAT_VERSION)
    with checking_manifest(folder):
        content["styles"] = text_list(content["styles"])
        content["architecture"] = str(content["architecture"])
        content["data"] = dict(content.get("data", {}))
        for style in content["styles"]:
            check_style_name(style)
    return content


def write_model_json(folder: Path, fields: Mapping[str, Any]) -> None:
    """Write it last, as it is what makes the folder a model."""
    content = {"format_version": FORMAT_VERSION, **fields}
    write_text(folder / MANIFEST_FILE, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


@contextlib.contextmanager
def checking_manifest(folder: Path) -> Iterator[None]:
    """Turns a missing or wrong field into a message that names the file."""
    path = folder / MANIFEST_FILE
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is not a model's manifest ({error!r})") from error


def text_list(items: Any) -> tuple[str, ...]:
    if not (isinstance(items, list) and items and all(isinstance(item, str) for item in items)):
        raise ValueError("its styles and words must be lists of text")
    return tuple(items)
