"""Choosing the runtime."""

from mscap_tf.support.backend import has_cuda_libraries, has_nvidia_gpu, load_tensorflow, log_device
from mscap_tf.vlm.adapter import Adapter
from mscap_tf.vlm.base import Base
from mscap_tf.vlm.runtime import Runtime


def open_runtime(base: Base, adapter: Adapter, name: str = "") -> Runtime:
    """With no name: Keras where a GPU can run it, and otherwise LiteRT."""
    if name == "keras" or (not name and has_nvidia_gpu() and has_cuda_libraries()):
        load_tensorflow()
        from mscap_tf.vlm.keras_runtime import KerasRuntime

        return KerasRuntime(base, adapter)
    from mscap_tf.vlm.litert import LiteRuntime

    log_device(0, "LiteRT")
    return LiteRuntime(base, adapter)
