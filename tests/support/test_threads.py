import os
import subprocess
import sys
from pathlib import Path

import pytest

COUNT_THREADS = """
import os
import joblib
from mscap_tf.support import backend

joblib.cpu_count = lambda: 11  # It reads the quota.
backend.set_threads({asked})
backend.load_tensorflow()
import tensorflow as tf

tf.matmul(tf.ones((2, 2)), tf.ones((2, 2)))
print(len(os.listdir("/proc/self/task")))
"""


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="needs Linux's list of threads")
def test_tensorflow_starts_the_threads_that_the_quota_allows_or_that_are_asked_for():
    environment = {name: value for name, value in os.environ.items() if "TF_NUM_" not in name}

    def threads(asked):
        program = [sys.executable, "-c", COUNT_THREADS.format(asked=asked)]
        return int(subprocess.check_output(program, env=environment))

    # It has two pools: one runs operations side by side, and one shares out an operation's work.
    assert threads(None) - threads(5) == 2 * (11 - 5)
