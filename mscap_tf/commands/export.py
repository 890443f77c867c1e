"""Usage: mscap export [--model_dir=M] --export_dir=E

Writes a SavedModel for TF Serving, with the encoder inside it, to E/1, or the next free number.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mscap_tf.backend import load_tensorflow
from mscap_tf.checks import check_given
from mscap_tf.cli.flags import CommandLine
from mscap_tf.families import find_model


@dataclass(frozen=True)
class ExportConfig:
    """The model and the output.

    Attributes:
        model_dir: A model folder, or a built-in model: grounded, which is the default.
        export_dir: The folder of numbered versions that TF Serving is pointed at.
    """

    model_dir: str = ""
    export_dir: str = ""

    def __post_init__(self) -> None:
        check_given(self, "export_dir")


def main(arguments: Sequence[str]) -> int:
    config = CommandLine(__doc__, ExportConfig).parse_flags(arguments)
    stored = find_model(config.model_dir)
    load_tensorflow()
    from mscap_tf.serving.saved_model import export

    print(f"The SavedModel is in {export(stored.load(), Path(config.export_dir).expanduser())}")
    return 0
