"""Usage: python tools/benchmark.py [--json] [--data_dir=D] [--task=NAME]

Times training and decoding beside PyTorch baselines, which need `pip install -e '.[benchmark]'`.
"""

import json
import logging
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from mscap_tf.backend import load_tensorflow
from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.errors import InputError
from mscap_tf.evaluation.tables import Table

TASKS = ("mscap_pretrain", "stylenet_train", "joint_step", "beam", "encode_folder", "one_photo")


@dataclass(frozen=True)
class Options:
    """What to time.

    Attributes:
        json: Prints a JSON list in place of a table.
        data_dir: The public data, for real sentences. Without it they are generated.
        task: One task to run, in place of all. May be repeated.
        rounds: Timed turns for each contender, of which the median is given.
        encoder: For encode_folder.
        photo: For one_photo. By default, a generated one.
    """

    json: bool = False
    data_dir: str = ""
    task: tuple[str, ...] = ()
    rounds: int = 4
    encoder: str = "resnet50"
    photo: str = ""


def main(arguments: Sequence[str]) -> int:
    options = CommandLine(__doc__, Options).parse_flags(arguments)
    if unknown := set(options.task) - set(TASKS):
        raise InputError(f"unknown task {min(unknown)!r}: choose from {', '.join(TASKS)}")
    load_tensorflow()
    from speed import latency

    results = {"one_photo": latency.one_photo(options.photo, options.rounds)}
    if options.task != ("one_photo",):
        results |= _against_pytorch(options)
    rows = []
    for name in options.task or TASKS:
        logging.getLogger("mscap_tf").info("Timing %s", name)
        rows += results[name]
    cells = [[_cell(value) for value in row.values()] for row in rows]
    print(json.dumps(rows, indent=1) if options.json else Table("Medians", [list(rows[0]), *cells]))
    return 0


def _against_pytorch(options: Options) -> dict[str, Iterator[dict[str, Any]]]:
    try:
        from speed import tasks, workload
    except ModuleNotFoundError as error:
        raise InputError(f"{error.name} is missing: pip install -e '.[benchmark]'") from error

    examples, rounds = workload.examples(options.data_dir), options.rounds
    return {  # Generators: only those that are asked for run.
        "mscap_pretrain": tasks.likelihood("mscap_pretrain", "mscap", examples, rounds),
        "stylenet_train": tasks.likelihood("stylenet_train", "stylenet", examples, rounds),
        "joint_step": tasks.joint_step(examples, rounds),
        "beam": tasks.beam(examples, rounds),
        "encode_folder": tasks.encode_folder(options.encoder, rounds),
    }


def _cell(value: str | float | None) -> str:
    if isinstance(value, float):
        return f"{value:,.{0 if value >= 100 else 2}f}"
    return value or "-"


if __name__ == "__main__":
    sys.exit(runner.run(main))
