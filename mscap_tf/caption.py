"""Usage: mscap caption [--model_dir=M] [--style=a,b] [--format=text|jsonl|csv|html] PATH...

Captions each photo, video clip, or folder of them. A file that cannot be read is named, the rest
go on, and the exit status is 1.
"""

import sys
from collections.abc import Sequence

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.workflows.caption import CaptionJob
from mscap_tf.workflows.config import CaptionConfig


def main(arguments: Sequence[str]) -> int:
    job = CaptionJob(*CommandLine(__doc__, CaptionConfig).parse(arguments))
    runner.load_tensorflow()
    return runner.SOME_INPUTS_FAILED if job.run() else 0


if __name__ == "__main__":
    sys.exit(runner.run(main))
