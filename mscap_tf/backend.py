"""Loading TensorFlow quietly. It takes seconds, so callers check their input first."""

import contextlib
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator


def load_tensorflow() -> None:
    """Imports TensorFlow without its start-up messages."""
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
