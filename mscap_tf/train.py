"""`python -m mscap_tf.train`, the same as `mscap train`."""

import sys

from mscap_tf.cli import runner
from mscap_tf.commands.train import main

if __name__ == "__main__":
    sys.exit(runner.run(main))
