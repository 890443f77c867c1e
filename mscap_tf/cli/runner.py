"""What surrounds every command: logging, a quiet TensorFlow, and errors as one line."""

import contextlib
import io
import logging
import os
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence

from tqdm import tqdm

from mscap_tf.support.errors import InputError
from mscap_tf.training.interrupts import Interrupted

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
        status = command(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
    except InputError as error:
        logger.error("%s", error)
        return BAD_INPUT
    except Interrupted as interruption:
        logger.info("%s", interruption)
        return 128 + interruption.signal_number
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return SOME_INPUTS_FAILED
    return status


def load_tensorflow() -> None:
    """Imports TensorFlow without its start-up messages. Call it once the flags are known good."""
    if "tensorflow" in sys.modules:
        return
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "3":
        return  # The user asked to see them.
    warnings.filterwarnings("ignore", module="tensorflow|keras|google")
    with _captured_stderr():
        import tensorflow as tf

        tf.config.list_physical_devices()
    tf.get_logger().setLevel(logging.ERROR)
    logging.getLogger("absl").setLevel(logging.ERROR)


@contextlib.contextmanager
def _captured_stderr() -> Iterator[None]:
    """Holds back what C++ writes to standard error, unless the block fails."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)


class _Handler(logging.Handler):
    """Writes above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)
