"""What surrounds every command: logging, and errors as one line."""

import contextlib
import errno
import io
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence

from tqdm import tqdm

from mscap_tf.cli import INTERRUPTED
from mscap_tf.errors import InputError, Interrupted

BAD_INPUT = 2
SOME_INPUTS_FAILED = 1


def run(command: Callable[[Sequence[str]], int], arguments: Sequence[str] | None = None) -> int:
    """Returns the command's exit status."""
    logger = logging.getLogger("mscap_tf")
    logger.handlers, logger.propagate = [_Handler()], False
    logger.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a locale that lacks some letter
    try:
        try:
            return command(sys.argv[1:] if arguments is None else arguments)
        finally:
            with writing_stdout():
                sys.stdout.flush()
    except InputError as error:
        logger.error("%s", error)
        return BAD_INPUT
    except Interrupted as interruption:
        logger.info("%s", interruption)
        return 128 + interruption.signal_number
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as after `| head`
        return SOME_INPUTS_FAILED
    except OSError as error:  # such as a name too long, which even `Path.exists` raises
        if error.filename is None and error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        logger.error("%s: %s", error.filename or "the output cannot be written", error.strerror)
        return BAD_INPUT


@contextlib.contextmanager
def writing_stdout() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # What is still in the buffer would fail again as Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise
        raise InputError(f"standard output: cannot be written: {error.strerror}") from error


def printable(text: str) -> str:
    """Spells out control characters, which a terminal would obey."""
    return "".join(ascii(c)[1:-1] if c < " " or "\x7f" <= c <= "\x9f" else c for c in text)


class _Handler(logging.Handler):
    """Writes above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)
