"""Usage: python tools/reproduce.py [--data_dir=D] [--runs=runs] [EXPERIMENT...]

Trains and scores each named experiment, or else every one that has no results yet, and then
rewrites the tables and plots from experiments/results/. Besides the papers' experiments,
`gate` measures MSCap's gate, and `clips` tries video.
"""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.errors import InputError
from mscap_tf.support.backend import load_tensorflow
from results import clips, gate_page, paper_pages
from results.experiments import (
    CLIPS,
    EXPERIMENTS,
    GATE,
    RESULTS,
    STYLES,
    Experiment,
)


@dataclass(frozen=True)
class Options:
    """Where things are.

    Attributes:
        data_dir: The public data sets.
        siglip_features: A features file, to spare the SigLIP models encoding. May be repeated.
        runs: The folder of model folders. An unfinished run there is resumed.
        train: With --notrain, only the tables and the plot are written.
    """

    data_dir: str = ""
    siglip_features: tuple[str, ...] = ()
    runs: str = "runs"
    train: bool = True


def main(arguments: Sequence[str]) -> int:
    options, names = CommandLine(__doc__, Options).parse(arguments)
    known = (*EXPERIMENTS, GATE.name, CLIPS.name)
    if unknown := set(names) - set(known):
        raise InputError(f"unknown experiment {min(unknown)!r}: choose from {', '.join(known)}")
    missing = [name for name in known if not (RESULTS / name).exists()]
    for name in (names or missing) if options.train else ():
        if name in EXPERIMENTS:
            _score(name, _train(EXPERIMENTS[name], options), options)
        elif name == GATE.name:
            _measure_gate(options)
        else:
            _caption_clips(options)
    load_tensorflow()  # for the tokenizer
    paper_pages.write_all()
    gate_page.write_all()
    return 0


def _measure_gate(options: Options) -> None:
    models = {name: _train(EXPERIMENTS[name], options) for name in gate_page.MODELS}
    load_tensorflow()
    from results import gate

    gate.measure(models, options.data_dir, options.siglip_features)


def _caption_clips(options: Options) -> None:
    if not (files := clips.first_clips(options.data_dir)):
        raise InputError(f"{Path(options.data_dir, 'msvd', 'clips')}: has none of MSVD's clips")
    stylenet = _train(EXPERIMENTS["stylenet"], options)
    video, labels = Path(options.runs, "video"), Path(options.runs, "video_labels.json")
    clips.write_labels(files, labels)
    data = (f"--captions={labels}", f"--images={files[0].parent}")
    _mscap("train", options, "--flagfile=video", f"--model_dir={video}", *data)
    load_tensorflow()
    clips.keep_captions(files, {"stylenet": stylenet, "video": video})


def _train(experiment: Experiment, options: Options) -> Path:
    """Returns the model folder."""
    run = Path(options.runs, experiment.flagfile)
    flags = [f"--flagfile={experiment.flagfile}", f"--model_dir={run}"]
    if experiment.has_siglip:
        flags += _siglip(options)
    if experiment.starts_from:
        flags.append(f"--init_from={_train(EXPERIMENTS[experiment.starts_from], options)}")
    # A model that a run keeps on the way is final once it is there.
    if not (experiment.kept_as and (run / experiment.kept_as / "model.json").exists()):
        _mscap("train", options, *flags)
    return run / experiment.kept_as


def _score(name: str, model: Path, options: Options) -> None:
    # Every row has the same five-way judges, whichever styles its model has.
    flags = [f"--model_dir={model}", f"--styles={','.join(STYLES)}"]
    if EXPERIMENTS[name].has_siglip:
        flags += _siglip(options)
    if baseline := EXPERIMENTS[name].compared_with:
        flags.append(f"--baseline={RESULTS / baseline / 'captions.jsonl'}")
    _mscap("evaluate", options, *flags)
    (RESULTS / name).mkdir(parents=True, exist_ok=True)
    for file in ("captions.jsonl", "metrics.json"):
        shutil.copyfile(model / "eval" / "test" / file, RESULTS / name / file)


def _siglip(options: Options) -> list[str]:
    return [f"--features={file}" for file in options.siglip_features]


def _mscap(command: str, options: Options, *flags: str) -> None:
    arguments = [f"mscap_tf.{command}", f"--data_dir={options.data_dir}", *flags]
    print("python -m", *arguments, file=sys.stderr)
    if status := subprocess.call([sys.executable, "-m", *arguments]):
        sys.exit(status)


if __name__ == "__main__":
    sys.exit(runner.run(main))
