"""`python -m mscap_tf.export`, the same as `mscap export`."""

import sys

from mscap_tf.cli import runner
from mscap_tf.commands.export import main

if __name__ == "__main__":
    sys.exit(runner.run(main))
