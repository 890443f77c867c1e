"""Usage: python tools/human_eval.py --study=DIR --images=DIR --system=NAME=CAPTIONS...
       python tools/human_eval.py --study=DIR ANSWERS.json...

The first writes DIR/page.html, to send to raters, and DIR/key.json, to keep. The second turns the
answers that they saved into a table.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.errors import InputError
from mscap_tf.evaluation import ratings
from mscap_tf.evaluation.caption_files import read_captions
from mscap_tf.media.folders import find_media


@dataclass(frozen=True)
class Options:
    """The study.

    Attributes:
        study: Its folder.
        images: The folder of photos or clips.
        system: NAME=FILE, a system and its captions, as `evaluate` or `caption` writes them.
        style: The styles to rate, separated by commas. By default, all.
        count: How many photos or clips to draw.
        seed: Decides which, and the order of their captions.
    """

    study: str = "study"
    images: str = ""
    system: tuple[str, ...] = ()
    style: tuple[str, ...] = ()
    count: int = 50
    seed: int = 0


def main(arguments: Sequence[str]) -> int:
    options, answers = CommandLine(__doc__, Options).parse(arguments)
    folder = Path(options.study)
    if answers:
        print(ratings.tally(folder, list(map(Path, answers))))
        return 0
    if not (options.images and options.system and all("=" in each for each in options.system)):
        raise InputError("give --images=DIR and --system=NAME=FILE, or else files of answers")
    media = {path.name: path for path in find_media(Path(options.images)) if isinstance(path, Path)}
    systems = {
        name: [
            c for c in read_captions(Path(file), media) if c.style in (options.style or [c.style])
        ]
        for name, file in (each.split("=", 1) for each in options.system)
    }
    ratings.write_study(folder, systems, media, max(1, options.count), options.seed)
    print(f"Send raters {folder / ratings.PAGE_FILE}, and keep {folder / ratings.KEY_FILE}.")
    return 0


if __name__ == "__main__":
    sys.exit(runner.run(main))
