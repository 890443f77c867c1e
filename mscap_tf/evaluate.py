"""`python -m mscap_tf.evaluate`, the same as `mscap evaluate`."""

import sys

from mscap_tf.cli import runner
from mscap_tf.commands.evaluate import main

if __name__ == "__main__":
    sys.exit(runner.run(main))
