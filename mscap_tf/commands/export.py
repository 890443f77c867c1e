"""Usage: mscap export [--model_dir=M] --export_dir=E

Writes a SavedModel for TF Serving, with the encoder inside it, to E/1, or the next free number.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from mscap_tf.captioner import Captioner
from mscap_tf.checks import check_given
from mscap_tf.cli.flags import CommandLine
from mscap_tf.families import BUILT_IN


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
    # Not the other commands' default model, which cannot be exported.
    captioner = Captioner.load(config.model_dir or BUILT_IN["grounded"])
    print(f"The SavedModel is in {captioner.export(config.export_dir)}")
    return 0
