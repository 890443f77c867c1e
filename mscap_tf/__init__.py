"""Stylized image captioning. The API loads on first use, and TensorFlow only if a model does."""

import importlib
import sys

TYPE_CHECKING = False  # Even `typing` takes a moment to import, in which Ctrl-C has no handler.
if TYPE_CHECKING:
    from mscap_tf.captioner import Captioner
    from mscap_tf.errors import InputError
    from mscap_tf.model import Caption

__all__ = ["Caption", "Captioner", "InputError"]
_MODULES = {"Caption": "model", "Captioner": "captioner", "InputError": "errors"}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("mscap-tf")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__, "__version__"]


# Under `python -m mscap_tf.COMMAND`, this is our only code that runs before the command's imports.
if sys.argv[:1] == ["-m"] and sys.orig_argv[-len(sys.argv)].partition(".")[0] == __name__:
    from mscap_tf.cli import prepare_process

    prepare_process()
