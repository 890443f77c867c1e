"""Usage: mscap train [--flagfile=experiments/mscap.flags] [--model_dir=M] [flags]

Trains a captioning model, or resumes its training. With no flagfile and no data of your own, it
runs the small demo experiment. A later flag overrides an earlier one.
"""

import dataclasses
import logging
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine, peek_flag
from mscap_tf.families import DEFAULT_METHOD, family_of_method
from mscap_tf.training.run_folder import read_run

_log = logging.getLogger("mscap_tf.train")


def main(arguments: Sequence[str]) -> int:
    method = peek_flag(arguments, "method", DEFAULT_METHOD)
    family = family_of_method(method)
    names_data = any(
        word in each for each in arguments for word in ("-flagfile", "-captions", "-dataset")
    )
    if not names_data and family is family_of_method(DEFAULT_METHOD):
        arguments = ["--flagfile=demo", *arguments]
    config: Any = CommandLine(__doc__, family.TrainConfig).parse_flags(arguments)
    recorded = read_run(Path(config.run.model_dir).expanduser())
    if recorded.get("method") == method:
        config = _as_begun(config, arguments, recorded)
    if config.run.dry_run:
        print(family.summarize(config))
        return 0
    unusable_photos = family.train(config)
    print(f"The model is in {config.run.model_dir}")
    return runner.SOME_INPUTS_FAILED if unusable_photos else 0


def _as_begun(config: Any, arguments: Sequence[str], recorded: Mapping[str, Any]) -> Any:
    """Gives a flag that `arguments` leave out the run's own value, as defaults may have changed."""
    began, now = {**getattr(config, "UNRECORDED", {}), **recorded}, _values(config)
    flags = {
        name: f"--{'' if value else 'no'}{name}" if isinstance(value, bool) else f"--{name}={value}"
        for name, value in began.items()
        # A repeated flag would be added to, and `init_from` is recorded only as true or false.
        if name in now and name != "init_from" and not isinstance(value, list)
    }
    config = CommandLine(__doc__, type(config)).parse_flags([*flags.values(), *arguments])
    if kept := [flags[name] for name, value in _values(config).items() if value != now[name]]:
        _log.info("The run keeps the values that it began with: %s", " ".join(kept))
    return config


def _values(config: Any) -> dict[str, Any]:
    groups = dataclasses.asdict(config).values()
    return {name: value for group in groups for name, value in group.items()}


if __name__ == "__main__":
    sys.exit(runner.run(main))
