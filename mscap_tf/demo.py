"""`python -m mscap_tf.demo`, the same as `mscap demo`."""

import sys

from mscap_tf.cli import runner
from mscap_tf.commands.demo import main

if __name__ == "__main__":
    sys.exit(runner.run(main))
