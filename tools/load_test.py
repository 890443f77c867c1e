"""Usage: python tools/load_test.py [--model_dir=M] [--export_dir=E/1] [--requests=2000] PHOTO...

Eight threads share one Captioner, and then one loaded export. It fails unless they give a single
thread's captions, and prints the memory in use as the requests go by. Linux only.
"""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from mscap_tf import Captioner
from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.errors import InputError
from mscap_tf.support.backend import load_tensorflow

THREADS = 8
_READINGS = 5


@dataclass(frozen=True)
class Options:
    """What to put under load.

    Attributes:
        model_dir: A model folder, or a built-in model.
        export_dir: That model's SavedModel. Without it, only the Captioner is tried.
        requests: For each of the two, of one photo in one style.
    """

    model_dir: str = "smolvlm"
    export_dir: str = ""
    requests: int = 2000


def main(arguments: Sequence[str]) -> int:
    options, photos = CommandLine(__doc__, Options).parse(arguments)
    if not photos:
        raise InputError("name some photos")
    captioner = Captioner.load(options.model_dir)
    styles = captioner.styles
    cases = [(Path(photo).read_bytes(), styles[n % len(styles)]) for n, photo in enumerate(photos)]
    callers = {"Captioner": lambda case: captioner.caption(*case)[0].text}
    if options.export_dir:
        load_tensorflow()
        import tensorflow as tf

        model = tf.saved_model.load(options.export_dir)

        def served(case: tuple[bytes, str]) -> str:
            inputs = {"image_bytes": tf.constant(case[:1]), "style": tf.constant(case[1:])}
            return model.signatures["serving_default"](**inputs)["caption"].numpy()[0].decode()

        callers["export"] = served
    return int(sum(_load(*each, cases, options.requests) for each in callers.items()) > 0)


def _load(name: str, call: Callable[..., str], cases: Sequence[object], requests: int) -> int:
    """Returns the number of captions that differ."""
    expected = list(map(call, cases))
    numbers = [number % len(cases) for number in range(requests // _READINGS)]
    wrong, megabytes = 0, []
    with ThreadPoolExecutor(THREADS) as pool:
        for _ in range(_READINGS):
            wrong += sum(pool.map(lambda number: call(cases[number]) != expected[number], numbers))
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            megabytes.append(f"{pages * os.sysconf('SC_PAGE_SIZE') / 1e6:,.0f}")
    print(
        f"{name}: {wrong} of {len(numbers) * _READINGS:,} captions differ. "
        f"MB in use after each {len(numbers)}: {'; '.join(megabytes)}"
    )
    return wrong


if __name__ == "__main__":
    sys.exit(runner.run(main))
