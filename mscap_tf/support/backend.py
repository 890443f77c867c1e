"""Loading TensorFlow quietly. It takes seconds, so callers check their input first."""

import contextlib
import functools
import importlib.util
import logging
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

_log = logging.getLogger(__name__)

_MOST_USEFUL_THREADS = 8
_threads: int | None = None


def has_nvidia_gpu() -> bool:
    return bool(shutil.which("nvidia-smi")) and Path("/dev/nvidiactl").exists()


def has_cuda_libraries() -> bool:
    """Whether the `gpu` extra is installed."""
    return bool(importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.cudnn"))


def fast_dtype() -> str:
    """bfloat16 where the CPU multiplies in it. Elsewhere it is slower than float32."""
    info = Path("/proc/cpuinfo")
    return "bfloat16" if info.exists() and "avx512_bf16" in info.read_text() else "float32"


@functools.cache  # Said once, however many networks a model has.
def log_device(gpus: int, runtime: str) -> None:
    _log.info("Running %s on %s.", runtime, f"{gpus} GPU{'s' * (gpus > 1)}" if gpus else "the CPU")
    if not gpus and has_nvidia_gpu() and not has_cuda_libraries():
        _log.warning("This machine's GPU is not used: install the package with its [gpu] extra.")


def set_threads(count: int | None) -> None:
    """Limits the threads of networks that are loaded from now on. None is one for each core."""
    global _threads
    _threads = count


def thread_count(most: int = _MOST_USEFUL_THREADS) -> int:
    """joblib counts only the cores that affinity and a container's quota allow."""
    import joblib

    return _threads or min(joblib.cpu_count(), most)


def choose_runtime(name: str) -> str:
    """Returns "keras", with TensorFlow loaded, if it is asked for or a GPU can run it."""
    if name == "keras" or (not name and has_nvidia_gpu() and has_cuda_libraries()):
        load_tensorflow()
        return "keras"
    log_device(0, "LiteRT")
    return "litert"


def load_tensorflow() -> None:
    """Imports TensorFlow without its start-up messages."""
    if "tensorflow" in sys.modules:
        return
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    # TensorFlow would count the machine's cores, however few of them a container's quota allows.
    threads = str(thread_count(most=sys.maxsize))  # Training's large batches can use every core.
    for name in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
        os.environ[name] = threads if _threads else os.environ.get(name, threads)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "3":
        return  # The user asked to see them.
    warnings.filterwarnings("ignore", module="tensorflow|keras|google")
    with held_stderr():
        import tensorflow as tf

        for gpu in tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)  # or it takes all there is
    tf.get_logger().setLevel(logging.ERROR)
    logging.getLogger("absl").setLevel(logging.ERROR)
    log_device(len(tf.config.get_visible_devices("GPU")), "TensorFlow")


@contextlib.contextmanager
def held_stderr() -> Iterator[None]:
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
