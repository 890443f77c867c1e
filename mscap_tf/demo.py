"""Usage: mscap demo [--model_dir=M] [--port=7860]

Serves a page on which to drop a photo or clip and see it captioned. It needs the `demo` extra.
"""

import importlib.util
import sys
import threading
from collections.abc import Sequence

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.storage.manifest import find_model, read_manifest
from mscap_tf.support.errors import InputError
from mscap_tf.workflows.config import DemoConfig


def main(arguments: Sequence[str]) -> int:
    config = CommandLine(__doc__, DemoConfig).parse_flags(arguments)
    read_manifest(find_model(config.model_dir))  # A wrong path fails at once.
    if not importlib.util.find_spec("gradio"):
        raise InputError("the demo needs Gradio: pip install 'mscap-tf[demo]'")

    runner.load_tensorflow()
    from mscap_tf.workflows.demo import serve

    with serve(config) as address:
        print(f"Open {address} in a browser. Ctrl-C stops it.", flush=True)
        threading.Event().wait()
    return 0


if __name__ == "__main__":
    sys.exit(runner.run(main))
