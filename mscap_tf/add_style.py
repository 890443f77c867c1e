"""`python -m mscap_tf.add_style`, the same as `mscap add_style`."""

import sys

from mscap_tf.cli import runner
from mscap_tf.commands.add_style import main

if __name__ == "__main__":
    sys.exit(runner.run(main))
