"""Usage: mscap export [--model_dir=M] --export_dir=E

Writes a SavedModel for TF Serving, with the encoder inside it, to E/1, or the next free number.
"""

import sys
from collections.abc import Sequence

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.storage.manifest import find_model, read_manifest
from mscap_tf.workflows.config import ExportConfig


def main(arguments: Sequence[str]) -> int:
    config = CommandLine(__doc__, ExportConfig).parse_flags(arguments)
    read_manifest(find_model(config.model_dir))  # A wrong path fails at once.

    runner.load_tensorflow()
    from mscap_tf.workflows.export import export

    print(f"The SavedModel is in {export(config)}")
    return 0


if __name__ == "__main__":
    sys.exit(runner.run(main))
