"""What an unfinished `caption --output` has done so far, in a hidden file beside the output."""

import ast
import contextlib
import dataclasses
import fcntl
import hashlib
import json
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from mscap_tf.errors import InputError
from mscap_tf.model import Caption, Controls
from mscap_tf.support.files import check_version, naming_errors

FORMAT_VERSION = 2
"""Version 1 had no number: its first line was the `repr` of the model's folder and the controls."""

_LONGEST_NAME = 245  # in bytes: the journal's name is ten more, and most systems allow 255


class Entry(NamedTuple):
    """`location` is the photo's real path, since one relative path can name many photos."""

    captions: list[Caption]
    location: str
    context: str


class Journal:
    """Its first line is the job's settings, and each later one a photo's captions.

    Inside `with`, no other run can use the output. Until `begin`, nothing is left behind.

    Attributes:
        version: The format that an earlier try at this job wrote.
        done: By path, from earlier tries at this job.
    """

    def __init__(self, output: Path) -> None:
        name = os.fsencode(output.name)
        stem = output.name if len(name) <= _LONGEST_NAME else hashlib.sha256(name).hexdigest()
        self._output, self._path = output, output.parent / f".{stem}.progress"
        self._recorded: dict[str, Any] = {}
        self.version = FORMAT_VERSION
        self.done: dict[str, Entry] = {}

    def __enter__(self) -> Self:
        with naming_errors(self._output), contextlib.ExitStack() as stack:
            if not self._path.exists():
                self._check_new()
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = stack.enter_context(self._path.open("a+b", buffering=0))
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._path.stat()  # The other run may have ended since the file was opened.
            except (BlockingIOError, FileNotFoundError) as error:
                raise InputError(f"{self._output}: another run is writing it") from error
            stack.callback(self._remove_if_empty)
            self._read()
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def check_same_job(self, settings: Mapping[str, Any], photos: Collection[str]) -> None:
        """Refuses a job whose output would drop or mislabel what is done."""
        if not self.done:
            return
        advice = f"use the same, choose another output, or delete it and {self._path}"
        now, before = _with_defaults(settings), _with_defaults(self._recorded)
        for name in sorted(now.keys() | before.keys()):
            if now.get(name) != before.get(name):
                raise InputError(
                    f"{self._output}: was begun with another model or other flags "
                    f"({name} was {json.dumps(before.get(name), ensure_ascii=False)}): {advice}"
                )
        for path, entry in self.done.items():
            # A photo that has since been moved or deleted is no sign of another job.
            is_same = path in photos and os.path.realpath(path) == entry.location
            if not is_same and os.path.exists(entry.location):  # noqa: PTH110 (never raises)
                raise InputError(
                    f"{self._output}: was begun with other photos, such as {entry.location}: "
                    + advice
                )

    def begin(self, settings: Mapping[str, Any]) -> None:
        if not self.done:
            self._file.truncate(0)
            self._append(json.dumps({"format_version": FORMAT_VERSION, **settings}))

    def add(self, path: str, captions: Sequence[Caption], context: str) -> None:
        rows = [(each.style, each.text) for each in captions]
        self._append("\n" + json.dumps([path, rows, os.path.realpath(path), context]))

    def finish(self) -> None:
        self._path.unlink()

    def _append(self, text: str) -> None:
        with self._path.open("a", encoding="ascii") as file:
            file.write(text)

    def _check_new(self) -> None:
        if self._output.exists():
            raise InputError(f"{self._output}: already exists: delete it, or choose another output")

    def _remove_if_empty(self) -> None:
        if not os.fstat(self._file.fileno()).st_size:
            self._path.unlink(missing_ok=True)

    def _read(self) -> None:
        first, *lines = self._path.read_text("ascii", "replace").split("\n")
        try:
            header = json.loads(first)
            self._recorded = _version_1(header) if isinstance(header, str) else dict(header)
        except (AttributeError, SyntaxError, TypeError, ValueError) as error:
            if lines:
                raise InputError(f"{self._path}: is damaged: delete it and the output") from error
            self._check_new()  # It is new, or its run was stopped before it made the output.
            return
        self.version = self._recorded.pop("format_version", None)
        check_version(self.version, FORMAT_VERSION, self._path)
        for line in lines:
            with contextlib.suppress(TypeError, ValueError):  # The last may be cut short.
                path, captions, *more = json.loads(line)
                location, context = more or (os.path.realpath(path), "")
                self.done[path] = Entry([Caption(*each) for each in captions], location, context)


def control_settings(controls: Controls) -> dict[str, Any]:
    """Each control by its flag's name."""
    fields = dataclasses.asdict(controls)
    search = fields.pop("search")
    return fields | search


def _with_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A flag that a journal lacks is newer than it, so it had its default."""
    given = {name: value for name, value in settings.items() if value != ""}
    return json.loads(json.dumps(control_settings(Controls()) | given))


def _version_1(text: str) -> dict[str, Any]:
    nodes = list(ast.walk(ast.parse(text)))
    flags = (each for each in nodes if isinstance(each, ast.keyword) and each.arg != "search")
    settings = {str(each.arg): ast.literal_eval(each.value) for each in flags}
    folder, *_ = (each.value for each in nodes if isinstance(each, ast.Constant))
    return {"format_version": 1, "model_dir": folder, **settings}
