"""Usage: mscap export [--model_dir=M] --export_dir=E

Writes a SavedModel for TF Serving, with the encoder inside it, to E/1, or the next free number.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.families import find_model
from mscap_tf.support.checks import check_given
from mscap_tf.support.files import naming_errors


@dataclass(frozen=True)
class ExportConfig:
    """The model and the output.

    Attributes:
        model_dir: A model folder, the built-in quick, or the built-in smolvlm, the default.
        export_dir: The folder of numbered versions that TF Serving is pointed at.
    """

    model_dir: str = ""
    export_dir: str = ""

    def __post_init__(self) -> None:
        check_given(self, "export_dir")


def main(arguments: Sequence[str]) -> int:
    config = CommandLine(__doc__, ExportConfig).parse_flags(arguments)
    model = find_model(config.model_dir).load(runtime="keras")
    from mscap_tf.serving.saved_model import export  # Only now is TensorFlow set up.

    with naming_errors(config.export_dir):
        folder = export(model, Path(config.export_dir).expanduser())
    print(f"The SavedModel is in {folder}")
    return 0


if __name__ == "__main__":
    sys.exit(runner.run(main))
