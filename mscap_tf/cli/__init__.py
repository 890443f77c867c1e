"""What the commands share. This file sets up their process, so it imports nothing slow."""

import io
import os
import signal
import sys
from types import FrameType

INTERRUPTED = 128 + signal.SIGINT


def prepare_process() -> None:
    """Keeps Ctrl-C and closed standard streams from ending a command with a traceback."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    # The next file to be opened would take a closed stream's number, and receive its text.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdout = sys.stdout or io.TextIOWrapper(io.FileIO(1, "w", closefd=False))
    if sys.stderr is sys.__stderr__:
        log = _Log(2, "w", closefd=False)
        sys.stderr = io.TextIOWrapper(log, errors="backslashreplace", write_through=True)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Raises `KeyboardInterrupt` in a running command, and at any other time exits at once.

    An import counts as another time, since extensions turn the exception into an `ImportError`.
    """
    modules = set()
    while frame:
        modules.add(frame.f_globals.get("__name__"))
        frame = frame.f_back
    if f"{__name__}.runner" in modules and "importlib._bootstrap" not in modules:
        raise KeyboardInterrupt
    os._exit(INTERRUPTED)


class _Log(io.FileIO):
    """Standard error. A job goes on when nobody reads its progress any more."""

    def write(self, data: bytes) -> int:  # type: ignore[override]
        try:
            return super().write(data)
        except OSError:
            return len(data)
