"""Usage: mscap scenes [--covering=N] > table.csv

Lists the built-in scenes as a table with an empty caption column. Fill in any of them, and give it
to `mscap add_style`.
"""

import csv
import math
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.memory.added.style import ANYTHING
from mscap_tf.memory.scenes import COMFORT, NONE, Scenes
from mscap_tf.memory.store import SCENES_FOLDER, SHIPPED
from mscap_tf.support.checks import check_range


@dataclass(frozen=True)
class ScenesConfig:
    """Which scenes to list.

    Attributes:
        covering: Only those that cover at least this many scenes, counting themselves.
    """

    covering: int = 1

    def __post_init__(self) -> None:
        check_range(self, 1, math.inf, "covering")


def main(arguments: Sequence[str]) -> int:
    config = CommandLine(__doc__, ScenesConfig).parse_flags(arguments)
    scenes = Scenes(SHIPPED / SCENES_FOLDER)
    covered = Counter(each for scene in range(len(scenes.texts)) for each in scenes.upwards(scene))
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerows([["scene", "general", "tag", "caption"], [ANYTHING, NONE, NONE, ""]])
    for scene, count in covered.most_common():
        if count >= config.covering or scenes.tags[scene] == COMFORT:
            general = [scenes.texts[each] for each in scenes.upwards(scene)[1:2]] or [NONE]
            table.writerow([scenes.texts[scene], *general, scenes.tags[scene], ""])
    return 0


if __name__ == "__main__":
    sys.exit(runner.run(main))
