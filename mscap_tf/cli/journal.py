"""What an unfinished `caption --output` has done so far, in a hidden file beside the output."""

import contextlib
import json
from collections.abc import Sequence
from pathlib import Path

from mscap_tf.errors import InputError
from mscap_tf.files import write_text
from mscap_tf.model import Caption


class Journal:
    """Its first line is the job's settings, and each later one a photo's captions.

    Attributes:
        done: Captions by path, from earlier tries at this job.
    """

    def __init__(self, output: Path, settings: str) -> None:
        self._path = output.parent / f".{output.name}.progress"
        self._settings = json.dumps(settings)
        self.done: dict[str, list[Caption]] = {}
        if not self._path.exists():
            if output.exists():
                raise InputError(f"{output}: already exists: delete it, or choose another output")
            return
        recorded, *lines = self._path.read_text("ascii", "replace").split("\n")
        if recorded != self._settings:
            raise InputError(
                f"{output}: was begun with another model or other flags: use the same, "
                f"or delete it and {self._path}"
            )
        for line in lines:
            with contextlib.suppress(TypeError, ValueError):  # The last may be cut short.
                path, captions = json.loads(line)
                self.done[path] = [Caption(*each) for each in captions]

    def begin(self) -> None:
        if not self._path.exists():
            write_text(self._path, self._settings)

    def add(self, path: str, captions: Sequence[Caption]) -> None:
        with self._path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps([path, [(each.style, each.text) for each in captions]]))

    def finish(self) -> None:
        self._path.unlink()
