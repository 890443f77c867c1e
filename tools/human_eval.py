"""Usage: python tools/human_eval.py --study=DIR --images=DIR --system=NAME=CAPTIONS...
       python tools/human_eval.py --study=DIR ANSWERS.json...

The first writes DIR/page.html, to send to raters, and DIR/key.json, to keep. The second turns the
answers that they saved into a table.
"""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.data.records import Sentence
from mscap_tf.errors import InputError
from mscap_tf.evaluation import ratings
from mscap_tf.support.checks import check_range


@dataclass(frozen=True)
class Options:
    """The study.

    Attributes:
        study: Its folder.
        images: The folder of photos or clips.
        system: NAME=FILE, a system and its captions, as `evaluate` or `caption` writes them.
        style: The styles to rate, separated by commas. By default, all.
        count: How many photos or clips to draw. By default, as many as take ten minutes to rate.
        seed: Decides which, and the order of their captions.
    """

    study: str = "study"
    images: str = ""
    system: tuple[str, ...] = ()
    style: tuple[str, ...] = ()
    count: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.count is not None:
            check_range(self, 1, math.inf, "count")


def main(arguments: Sequence[str]) -> int:
    options, answers = CommandLine(__doc__, Options).parse(arguments)
    folder = Path(options.study)
    if answers:
        print(ratings.tally(folder, list(map(Path, answers))))
        return 0
    if not (options.images and options.system):
        raise InputError("give --images=DIR and --system=NAME=FILE, or else files of answers")
    files = _caption_files(options.system)
    photos = ratings.find_photos(Path(options.images).expanduser())
    systems = {name: ratings.read_system(file, photos) for name, file in files.items()}
    if options.style:
        systems = _in_styles(systems, options.style)
    size = ratings.write_study(folder, systems, photos, options.count, options.seed)
    print(f"{size.photos} photos, {size.questions} questions, about {size.minutes} min.")
    print(f"Send raters {folder / ratings.PAGE_FILE}, and keep {folder / ratings.KEY_FILE}.")
    return 0


def _caption_files(systems: Sequence[str]) -> dict[str, Path]:
    files = {}
    for system in systems:
        name, _, file = system.partition("=")
        if not ((name := name.strip()) and file):
            raise InputError(f"system is {system!r}: write NAME=FILE")
        if name in files:
            raise InputError(f"system {name!r} is given twice: give each its own name")
        files[name] = Path(file).expanduser()
    return files


def _in_styles(
    systems: Mapping[str, Sequence[Sentence]], styles: Sequence[str]
) -> dict[str, list[Sentence]]:
    known = dict.fromkeys(caption.style for each in systems.values() for caption in each)
    for style in styles:
        if style not in known:
            raise InputError(f"unknown style {style!r}: the captions have {', '.join(known)}")
    chosen = {name: [c for c in each if c.style in styles] for name, each in systems.items()}
    for name, captions in chosen.items():
        if not captions:
            raise InputError(f"system {name!r} has no {' or '.join(styles)} caption")
    return chosen


if __name__ == "__main__":
    sys.exit(runner.run(main))
