"""Usage: mscap train [--flagfile=experiments/mscap.flags] [--model_dir=M] [flags]

Trains a captioning model, or resumes its training. With no flagfile and no data of your own, it
runs the small demo experiment. A later flag overrides an earlier one.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.data.corpus import load_corpus
from mscap_tf.storage.manifest import read_manifest
from mscap_tf.support.errors import InputError
from mscap_tf.workflows.config import TrainConfig


def main(arguments: Sequence[str]) -> int:
    if not any(
        word in each for each in arguments for word in ("-flagfile", "-captions", "-dataset")
    ):
        arguments = ["--flagfile=demo", *arguments]
    config = CommandLine(__doc__, TrainConfig).parse_flags(arguments)
    if config.data.data_dir and config.data.dataset == "demo" and not config.data.captions:
        raise InputError(
            "data_dir is set, but the demo reads none: add --flagfile=mscap or another"
        )
    # All that can be read without TensorFlow comes first, so that a wrong path fails at once.
    if config.selection.init_from:
        read_manifest(Path(config.selection.init_from).expanduser())
    corpus = load_corpus(config.data, need_photos=not config.photos.features)

    runner.load_tensorflow()
    from mscap_tf.workflows import train

    if config.run.dry_run:
        print(train.summarize(config, corpus))
        return 0
    unusable_photos = train.train(config, corpus)
    print(f"The model is in {config.run.model_dir}")
    return runner.SOME_INPUTS_FAILED if unusable_photos else 0


if __name__ == "__main__":
    sys.exit(runner.run(main))
