"""Usage: mscap evaluate --model_dir=M [--data_dir=D] [--split=test]
       mscap evaluate --captions=FILE [--data_dir=D] [--split=test]

Scores captions for content, style, fluency and repetition, and prints the tables.
"""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.evaluation.tables import format_table
from mscap_tf.storage.manifest import read_manifest
from mscap_tf.workflows.config import EvaluateConfig


def main(arguments: Sequence[str]) -> int:
    config = CommandLine(__doc__, EvaluateConfig).parse_flags(arguments)
    if config.model_dir:
        read_manifest(Path(config.model_dir).expanduser())  # A wrong path fails at once.

    runner.load_tensorflow()
    from mscap_tf.workflows.evaluate import evaluate

    result = evaluate(config)
    print(format_table(result.metrics))
    if result.folder:
        logging.getLogger("mscap_tf").info("The captions and scores are in %s", result.folder)
    return runner.SOME_INPUTS_FAILED if result.unusable_photos else 0


if __name__ == "__main__":
    sys.exit(runner.run(main))
