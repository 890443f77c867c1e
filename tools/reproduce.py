"""Usage: python tools/reproduce.py [--data_dir=D] [--runs=runs] [EXPERIMENT...]

Trains and scores each named experiment, or else every one that has no results yet, and then
rewrites the tables in docs/results.md and the plot from experiments/results/.
"""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.support.errors import InputError
from results import pages
from results.experiments import EXPERIMENTS, RESULTS, STYLES, Experiment


@dataclass(frozen=True)
class Options:
    """Where things are.

    Attributes:
        data_dir: The public data sets.
        runs: The folder of model folders. An unfinished run there is resumed.
        train: With --notrain, only the tables and the plot are written.
    """

    data_dir: str = ""
    runs: str = "runs"
    train: bool = True


def main(arguments: Sequence[str]) -> int:
    options, names = CommandLine(__doc__, Options).parse(arguments)
    if unknown := set(names) - set(EXPERIMENTS):
        raise InputError(
            f"unknown experiment {min(unknown)!r}: choose from {', '.join(EXPERIMENTS)}"
        )
    missing = [name for name in EXPERIMENTS if not (RESULTS / name / "metrics.json").exists()]
    for name in (names or missing) if options.train else ():
        _score(name, _train(EXPERIMENTS[name], options), options)
    pages.write_all()
    return 0


def _train(experiment: Experiment, options: Options) -> Path:
    """Returns the model folder."""
    run = Path(options.runs, experiment.flagfile)
    flags = [f"--flagfile={experiment.flagfile}", f"--model_dir={run}"]
    if experiment.starts_from:
        flags.append(f"--init_from={_train(EXPERIMENTS[experiment.starts_from], options)}")
    # A model that a run keeps on the way is final once it is there.
    if not (experiment.kept_as and (run / experiment.kept_as / "model.json").exists()):
        _mscap("train", options, *flags)
    return run / experiment.kept_as


def _score(name: str, model: Path, options: Options) -> None:
    # Every row has the same five-way judges, whichever styles its model has.
    flags = [f"--model_dir={model}", f"--styles={','.join(STYLES)}"]
    if baseline := EXPERIMENTS[name].compared_with:
        flags.append(f"--baseline={RESULTS / baseline / 'captions.jsonl'}")
    _mscap("evaluate", options, *flags)
    (RESULTS / name).mkdir(parents=True, exist_ok=True)
    for file in ("captions.jsonl", "metrics.json"):
        shutil.copyfile(model / "eval" / "test" / file, RESULTS / name / file)


def _mscap(command: str, options: Options, *flags: str) -> None:
    arguments = [f"mscap_tf.{command}", f"--data_dir={options.data_dir}", *flags]
    print("python -m", *arguments, file=sys.stderr)
    if status := subprocess.call([sys.executable, "-m", *arguments]):
        sys.exit(status)


if __name__ == "__main__":
    sys.exit(runner.run(main))
