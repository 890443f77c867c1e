"""The `caption` command's job: from paths to a stream of captions."""

import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from mscap_tf.data.media import find_media
from mscap_tf.inference.captioner import Caption, Captioner, stream_captions
from mscap_tf.storage.manifest import find_model, read_manifest
from mscap_tf.support.errors import InputError
from mscap_tf.support.progress import progress_bar
from mscap_tf.workflows.caption_formats import FORMATS, printable
from mscap_tf.workflows.caption_journal import Journal
from mscap_tf.workflows.config import CaptionConfig

_log = logging.getLogger(__name__)

_PHOTOS_WORTH_A_BAR = 17


class CaptionJob:
    """Making one checks the model, styles, paths and output, with no need of TensorFlow."""

    def __init__(self, config: CaptionConfig, paths: Sequence[str]) -> None:
        self._config = config
        self._model_dir = find_model(config.model_dir)
        manifest = read_manifest(self._model_dir)
        for style in config.controls.style:
            manifest.style_number(style)
        self._output = Path(config.output).expanduser() if config.output else None
        settings = repr((str(self._model_dir.resolve()), config.controls))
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
        pieces = FORMATS[name](self._results(Captioner.load(self._model_dir)))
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

    def _results(self, captioner: Captioner) -> Iterator[tuple[str, list[Caption]]]:
        done = self._journal.done if self._journal else {}
        waiting = [photo for photo in self._photos if photo not in done]
        fresh = stream_captions(captioner, waiting, self._config.controls)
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
