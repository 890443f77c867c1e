"""`python -m mscap_tf.caption`, the same as `mscap caption`."""

import sys

from mscap_tf.cli import runner
from mscap_tf.commands.caption import main

if __name__ == "__main__":
    sys.exit(runner.run(main))
