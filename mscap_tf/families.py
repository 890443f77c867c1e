"""The families of models, each imported only when a model or a method of it is asked for."""

import importlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from mscap_tf.errors import InputError
from mscap_tf.model import RUNTIMES, AddedStyle, Model
from mscap_tf.support.model_folder import checking_manifest, read_model_json

DEFAULT_MODEL = "smolvlm"
DEFAULT_METHOD = "mscap"

_PACKAGE = Path(__file__).parent


class Family(Protocol):
    """A family's module. Importing it is quick: it loads TensorFlow only for work that needs it.

    Attributes:
        TrainConfig: A dataclass of `train`'s flags, with `--method` and a `run: RunConfig`.
    """

    TrainConfig: type

    def load(self, folder: Path, need_photos: bool = True, runtime: str = "") -> Model:
        """Without `need_photos`, the caller has features, so no encoder need be fetched.

        `runtime` is one of `RUNTIMES`, or empty for the quickest that the family has.
        """

    def add_style(
        self, folder: Path, name: str, corpus: Path, seed: int, encoding: str
    ) -> AddedStyle: ...

    def summarize(self, config: Any) -> str:
        """Returns the summary of the training data, and writes nothing."""

    def train(self, config: Any) -> int:
        """Trains to the end, or resumes. Returns the number of photos that could not be used."""


class _Entry(NamedTuple):
    module: str
    architectures: Sequence[str]
    methods: Sequence[str]
    built_in: Mapping[str, str]  # Each name, and its folder in the package.


_FAMILIES = [
    _Entry(
        "mscap_tf.papers.family",
        architectures="mscap stylenet nic nic_per_style grounded".split(),
        methods="mscap stylenet nic nic_ft finetuned multitask".split(),
        built_in={},
    ),
    _Entry("mscap_tf.memory.family", ["memory"], ["critic"], built_in={"quick": "memory/shipped"}),
    _Entry("mscap_tf.vlm.family", ["smolvlm"], ["voices"], built_in={"smolvlm": "vlm/shipped"}),
]

BUILT_IN = {name: _PACKAGE / path for each in _FAMILIES for name, path in each.built_in.items()}
_BY_ARCHITECTURE = {name: each.module for each in _FAMILIES for name in each.architectures}
_BY_METHOD = {name: each.module for each in _FAMILIES for name in each.methods}


class StoredModel(NamedTuple):
    """A model folder, and what is known of it without loading it.

    `data` has the data flags that it was trained with, by which `evaluate` finds the same splits.
    """

    folder: Path
    family: Family
    styles: tuple[str, ...]
    data: Mapping[str, Any]

    def load(self, need_photos: bool = True, runtime: str = "") -> Model:
        if runtime:
            _choose("runtime", runtime, dict.fromkeys(RUNTIMES, ""))
        return self.family.load(self.folder, need_photos, runtime)


def find_model(model_dir: str | os.PathLike[str] | None) -> StoredModel:
    """Takes a folder, a built-in model's name if no folder has it, or nothing for the default."""
    folder = Path(model_dir).expanduser() if model_dir else BUILT_IN[DEFAULT_MODEL]
    if not folder.is_dir():
        folder = BUILT_IN.get(str(model_dir), folder)
    content = read_model_json(folder)
    with checking_manifest(folder):
        module = _choose("architecture", content["architecture"], _BY_ARCHITECTURE)
    return StoredModel(folder, _imported(module), content["styles"], content["data"])


def family_of_method(method: str) -> Family:
    return _imported(_choose("method", method, _BY_METHOD))


def _choose(kind: str, name: str, modules: Mapping[str, str]) -> str:
    if name not in modules:
        raise InputError(f"{kind} is {name!r}: choose from {', '.join(modules)}")
    return modules[name]


def _imported(module: str) -> Any:
    return importlib.import_module(module)
