"""Usage: python tools/benchmark.py [--json] [--data_dir=D] [--task=NAME]

Times captioning and training beside baselines, which need `pip install -e '.[benchmark]'`.
"""

import json
import logging
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.errors import InputError
from mscap_tf.evaluation.report import Table
from mscap_tf.support.backend import load_tensorflow
from speed import latency, smolvlm

_LSTM_TASKS = "mscap_pretrain", "stylenet_train", "joint_step", "beam", "encode_folder"
TASKS = (
    *("first_start", "cold_start", "description_vs_transformers", "quick_vs_libraries"),
    *("folder_vs_release", "folder_memory", "description_vs_llama_cpp", "decode_vs_llama_cpp"),
    *_LSTM_TASKS,
)
_FOLDER_SIZE = 48


@dataclass(frozen=True)
class Options:
    """What to time.

    Attributes:
        json: Prints a JSON list in place of a table.
        data_dir: The public data, for real sentences and photos. Without it they are generated.
        task: One task to run, in place of all. May be repeated.
        rounds: Timed turns for each contender, of which the median is given.
        encoder: For encode_folder.
        photo: For cold_start and first_start.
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
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        photos = sorted(Path(options.data_dir, "coco/val2017").glob("*.jpg"))[:_FOLDER_SIZE]
        photos = photos or latency.generated_photos(Path(folder), _FOLDER_SIZE)
        for name in options.task or TASKS:
            logging.getLogger("mscap_tf").info("Timing %s", name)
            try:
                rows += (_lstm if name in _LSTM_TASKS else _latency)(name, options, photos)
            except ModuleNotFoundError as error:
                raise InputError(
                    f"{error.name} is missing: pip install -e '.[benchmark]'"
                ) from error
    cells = [[_cell(value) for value in row.values()] for row in rows]
    print(json.dumps(rows, indent=1) if options.json else Table("Medians", [list(rows[0]), *cells]))
    return 0


def _latency(name: str, options: Options, photos: Sequence[Path]) -> Iterator[latency.Row]:
    photo, rounds = Path(options.photo or photos[0]), options.rounds
    return {  # Generators: only the one that is asked for runs.
        "first_start": smolvlm.first_start(photo),
        "cold_start": smolvlm.cold_start(photo, rounds),
        "description_vs_transformers": smolvlm.description_vs_transformers(
            photos[: 1 + 2 * rounds]
        ),
        "quick_vs_libraries": smolvlm.quick_vs_libraries(photos[:8], rounds),
        "folder_vs_release": smolvlm.folder_vs_release(photos[: 1 + 2 * rounds]),
        "folder_memory": smolvlm.folder_memory(photos, 500 * rounds),
        "description_vs_llama_cpp": smolvlm.description_vs_llama_cpp(photos[: 1 + 2 * rounds]),
        "decode_vs_llama_cpp": smolvlm.decode_vs_llama_cpp(rounds),
    }[name]


def _lstm(name: str, options: Options, _: Sequence[Path]) -> Iterator[dict[str, Any]]:
    load_tensorflow()
    from speed import tasks, workload

    examples, rounds = workload.examples(options.data_dir), options.rounds
    return {
        "mscap_pretrain": tasks.likelihood("mscap_pretrain", "mscap", examples, rounds),
        "stylenet_train": tasks.likelihood("stylenet_train", "stylenet", examples, rounds),
        "joint_step": tasks.joint_step(examples, rounds),
        "beam": tasks.beam(examples, rounds),
        "encode_folder": tasks.encode_folder(options.encoder, rounds),
    }[name]


def _cell(value: str | float | None) -> str:
    if isinstance(value, float):
        return f"{value:,.{0 if value >= 100 else 2}f}"
    return value or "-"


if __name__ == "__main__":
    sys.exit(runner.run(main))
