"""Two real worker processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import time

import numpy as np

from mscap_tf.support.arrays import read_arrays

# Dropout and the gradient penalty draw other numbers on each replica, so they are off.
FLAGS = (
    "--flagfile=demo --word_size=8 --units=12 --translator_units=6 --epochs=0.5 --warm_up_steps=0 "
    "--joint_steps=6 --critic_updates=2 --validations=1 --validation_photos=4 --rollout_length=8 "
    "--dropout=0 --critic_constraint=clip --gumbel_scale=0 --clip_norm=0.5"
).split()
TIMEOUT = 900  # only against a hang


def start_workers(folder, *flags):
    with socket.socket() as first, socket.socket() as second:
        for each in (first, second):
            each.bind(("127.0.0.1", 0))
        addresses = [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]
    command = [sys.executable, "-m", "mscap_tf.train", *FLAGS, "--distribute=multi_worker"]
    configs = (
        {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": n}} for n in (0, 1)
    )
    return [
        subprocess.Popen(
            [*command, *flags, f"--model_dir={folder}"],
            env=os.environ | {"TF_CONFIG": json.dumps(config), "no_proxy": "127.0.0.1"},
            stderr=subprocess.PIPE,
            text=True,
        )
        for config in configs
    ]


def test_two_workers_equal_one_process_though_one_is_killed_on_the_way(command, tmp_path):
    assert command("train", *FLAGS, f"--model_dir={tmp_path / 'one'}").status == 0
    workers = start_workers(tmp_path / "two", "--checkpoint_seconds=0")
    try:
        deadline = time.monotonic() + TIMEOUT
        while not any(tmp_path.glob("two/checkpoints/step-*1?.npz")):
            assert time.monotonic() < deadline and workers[0].poll() is None
            time.sleep(0.05)
        workers[1].kill()
        log = workers[0].communicate(timeout=TIMEOUT)[1]
        assert "a worker was lost" in log and "Traceback" not in log

        workers += start_workers(tmp_path / "two")
        for worker in workers[2:]:
            assert "Resuming from step" in worker.communicate(timeout=TIMEOUT)[1]
            assert worker.returncode == 0
    finally:
        for worker in workers:
            worker.kill()

    assert len(list(tmp_path.glob("two/tensorboard/*"))) == 2  # The chief's, once for each start.
    one, two = (read_arrays(max(tmp_path.glob(f"{name}/checkpoints/*"))) for name in ("one", "two"))
    assert two["joint/critic_adam/updates"] == 12
    for name in one:
        if name.startswith(("model/", "joint/classifier/", "joint/translator/")):
            np.testing.assert_allclose(two[name], one[name], atol=2e-4, err_msg=name)


def test_two_mirrored_devices_train_both_phases_in_mixed_precision(tmp_path):
    program = (
        "import sys, tensorflow as tf; from mscap_tf.__main__ import main; "
        "[cpu] = tf.config.list_physical_devices('CPU'); "
        "halves = [tf.config.LogicalDeviceConfiguration()] * 2; "
        "tf.config.set_logical_device_configuration(cpu, halves); "
        "make = tf.distribute.MirroredStrategy; "
        "tf.distribute.MirroredStrategy = lambda: make(['CPU:0', 'CPU:1']); sys.exit(main())"
    )
    flags = [*FLAGS, "--distribute=mirrored", "--precision=mixed_bfloat16", "--critic_updates=1"]
    command = [sys.executable, "-c", program, "train", *flags, f"--model_dir={tmp_path}"]
    subprocess.run(command, check=True, timeout=TIMEOUT)
    before, after = (read_arrays(tmp_path / each / "weights.npz") for each in ("pretrained", "."))
    assert after["head/kernel"].dtype == np.float32
    assert 0 < np.abs(after["head/kernel"] - before["head/kernel"]).max() < 0.1
