"""Usage: mscap train [--flagfile=experiments/mscap.flags] [--model_dir=M] [flags]

Trains a captioning model, or resumes its training. With no flagfile and no data of your own, it
runs the small demo experiment. A later flag overrides an earlier one.
"""

import sys
from collections.abc import Sequence
from typing import Any

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine, peek_flag
from mscap_tf.families import DEFAULT_METHOD, family_of_method


def main(arguments: Sequence[str]) -> int:
    family = family_of_method(peek_flag(arguments, "method", DEFAULT_METHOD))
    names_data = any(
        word in each for each in arguments for word in ("-flagfile", "-captions", "-dataset")
    )
    if not names_data and family is family_of_method(DEFAULT_METHOD):
        arguments = ["--flagfile=demo", *arguments]
    config: Any = CommandLine(__doc__, family.TrainConfig).parse_flags(arguments)
    if config.run.dry_run:
        print(family.summarize(config))
        return 0
    unusable_photos = family.train(config)
    print(f"The model is in {config.run.model_dir}")
    return runner.SOME_INPUTS_FAILED if unusable_photos else 0


if __name__ == "__main__":
    sys.exit(runner.run(main))
