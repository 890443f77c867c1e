"""Usage: mscap caption [--model_dir=M] [--style=a,b] [--format=text|jsonl|csv|html] PATH...

Captions each photo, video clip, or folder of them. A file that cannot be read is named, the rest
go on, and the exit status is 1.
"""

import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from mscap_tf.captioner import stream_captions
from mscap_tf.checks import check_choice
from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.cli.formats import FORMATS, printable
from mscap_tf.cli.journal import Journal
from mscap_tf.errors import InputError
from mscap_tf.families import find_model
from mscap_tf.media.folders import find_media
from mscap_tf.model import Caption, Controls, Model, check_styles
from mscap_tf.progress import progress_bar

_log = logging.getLogger(__name__)

_PHOTOS_WORTH_A_BAR = 17


@dataclass(frozen=True)
class CaptionConfig:
    """The model and the output.

    Attributes:
        model_dir: A model folder, or a built-in model: grounded, which is the default.
        format: text, jsonl, csv or html. By default, as the output's extension says, or text.
        output: A file to write, in place of standard output. If the command is stopped, running it
            again goes on from there.
    """

    model_dir: str = ""
    format: str = ""
    output: str = ""
    controls: Controls = field(default_factory=Controls)

    def __post_init__(self) -> None:
        if self.format:
            check_choice(self, "format", FORMATS)

    @property
    def output_format(self) -> str:
        extension = Path(self.output).suffix[1:].lower()
        return self.format or (extension if extension in FORMATS else "text")


def main(arguments: Sequence[str]) -> int:
    job = CaptionJob(*CommandLine(__doc__, CaptionConfig).parse(arguments))
    return runner.SOME_INPUTS_FAILED if job.run() else 0


class CaptionJob:
    """Making one checks the model, styles, paths and output, before any model is loaded."""

    def __init__(self, config: CaptionConfig, paths: Sequence[str]) -> None:
        self._config = config
        self._stored = find_model(config.model_dir)
        check_styles(config.controls.style, self._stored.styles)
        self._output = Path(config.output).expanduser() if config.output else None
        settings = repr((str(self._stored.folder.resolve()), config.controls))
        self._journal = Journal(self._output, settings) if self._output else None
        found = [each for path in paths for each in _expand(path)]
        self._photos = list(dict.fromkeys(each for each in found if isinstance(each, str)))
        errors = [each for each in found if isinstance(each, InputError)]
        if not self._photos:
            raise errors[0] if errors else InputError("name a photo, a clip or a folder to caption")
        self._failures = 0
        for error in errors:
            self._fail(error)

    def run(self) -> int:
        """Writes the captions. Returns the number of inputs that could not be captioned."""
        name = self._config.output_format
        pieces = FORMATS[name](self._results(self._stored.load()))
        if not (self._output and self._journal):
            _write(pieces, sys.stdout.buffer)
            return self._failures
        try:
            self._journal.begin()
            with self._output.open("wb") as file:
                if name == "csv":
                    file.write("\ufeff".encode())  # Without it, Excel misreads UTF-8.
                _write(pieces, file)
            self._journal.finish()
        except OSError as error:
            raise InputError(f"{self._output}: cannot be written: {error.strerror}") from error
        return self._failures

    def _results(self, model: Model) -> Iterator[tuple[str, list[Caption]]]:
        done = self._journal.done if self._journal else {}
        waiting = [photo for photo in self._photos if photo not in done]
        fresh = stream_captions(model, waiting, self._config.controls)
        # On a terminal, a bar and the captions would write over one another.
        hidden = len(waiting) < _PHOTOS_WORTH_A_BAR or (not self._output and sys.stdout.isatty())
        with progress_bar("Captioning", len(waiting), hidden, unit="photo") as bar:
            for photo in self._photos:
                if photo in done:
                    yield photo, done[photo]
                    continue
                result = next(fresh)
                bar.update()
                if isinstance(result, InputError):
                    self._fail(result)
                    continue
                if self._journal:
                    self._journal.add(photo, result)
                yield photo, result

    def _fail(self, error: InputError) -> None:
        self._failures += 1
        _log.error("%s", printable(str(error)))


def _expand(path: str) -> list[str | InputError]:
    if not os.path.exists(path):  # noqa: PTH110 (never raises)
        return [InputError(f"{path}: there is no such file or folder")]
    if not Path(path).is_dir():
        return [path]
    found = [str(each) if isinstance(each, Path) else each for each in find_media(Path(path))]
    return found or [InputError(f"{path}: has no photos or clips")]


def _write(pieces: Iterable[str], file: BinaryIO) -> None:
    for piece in pieces:
        file.write(piece.encode("utf-8", "backslashreplace"))
        file.flush()
