import errno
import html
import os
import signal

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.plugin_util import markdown_to_safe_html

from mscap_tf.errors import InputError, Interrupted
from mscap_tf.papers.config import METHODS
from mscap_tf.papers.model import LSTMModel
from mscap_tf.support.arrays import read_arrays
from mscap_tf.training.board import Board
from mscap_tf.training.checkpoints import named_variables
from mscap_tf.training.loop import Cluster, Trainer
from mscap_tf.training.run_folder import RunConfig
from tests import oracles, tiny


def trainer_for(folder, method="stylenet", joint=None, **changes):
    """StyleNet has 24 steps here, in turns of 4."""
    tf.keras.utils.set_random_seed(0)
    network, phases = tiny.training(method, joint, **{"epochs": 2} | changes)
    save = LSTMModel(tiny.manifest(METHODS[method]), network).save
    run = RunConfig(model_dir=str(folder), checkpoint_seconds=0)
    cluster = Cluster(tf.distribute.get_strategy())
    return Trainer(named_variables(network), save, phases, run, cluster, 0, dropout=0.3), network


def latest_is_best(phase, step, board):
    return step


def stop_at(last_step, number=signal.SIGTERM):
    def validate(phase, step, board):
        if step == last_step:
            os.kill(os.getpid(), number)
        return step

    return validate


def assert_same_files(first, second, pattern):
    ours, theirs = (read_arrays(max(folder.glob(pattern))) for folder in (first, second))
    np.testing.assert_equal(ours, theirs)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    trainer_for(folder)[0].train(latest_is_best, 24)
    return folder


def test_mscap_resumes_in_every_phase_to_the_same_state_with_one_trace_a_task(tmp_path):
    joint = {
        "warm_up_steps": 2,
        "joint_steps": 4,
        "critic_updates": 2,
        "likelihood_weight": 1,
        "gumbel_scale": 1,
    }
    whole, _ = trainer_for(tmp_path / "whole", "mscap", joint, epochs=1)
    whole.train(latest_is_best, 7)
    assert [step.experimental_get_tracing_count() for step in whole.compiled_steps.values()] == [
        1
    ] * 3

    for step, number in ((3, signal.SIGINT), (11, signal.SIGTERM)):
        with pytest.raises(Interrupted, match=f"Stopped at step {step}"):
            trainer_for(tmp_path / "broken", "mscap", joint, epochs=1)[0].train(
                stop_at(step, number), 7
            )
    trainer_for(tmp_path / "broken", "mscap", joint, epochs=1)[0].train(latest_is_best, 7)
    for pattern in ("weights.npz", "pretrained/weights.npz", "checkpoints/*"):
        assert_same_files(tmp_path / "whole", tmp_path / "broken", pattern)


def test_a_damaged_newest_checkpoint_falls_back_to_the_one_before(tmp_path, unbroken, caplog):
    with pytest.raises(Interrupted):
        trainer_for(tmp_path)[0].train(stop_at(6), 24)
    newest = tmp_path / "checkpoints" / "step-000000006.npz"
    content = bytearray(newest.read_bytes())
    start = content.index(read_arrays(newest)["model/words"].tobytes())
    content[start] ^= 1
    newest.write_bytes(content)

    trainer, _ = trainer_for(tmp_path)
    assert trainer.step == 5
    assert f"{newest}: is damaged" in caplog.text
    trainer.train(latest_is_best, 24)
    assert_same_files(tmp_path, unbroken, "weights.npz")


def test_a_full_disk_stops_the_run_with_its_last_checkpoint_whole(tmp_path, unbroken, monkeypatch):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def fill_the_disk(phase, step, board):
        if step == 10:
            monkeypatch.setattr(os, "fsync", no_space)
        return step

    with pytest.raises(InputError, match="cannot be written: No space left"):
        trainer_for(tmp_path)[0].train(fill_the_disk, 24)
    monkeypatch.undo()
    assert not list(tmp_path.rglob("*.partial"))
    trainer, _ = trainer_for(tmp_path)
    assert trainer.step == 9
    trainer.train(latest_is_best, 24)
    assert_same_files(tmp_path, unbroken, "weights.npz")


def test_a_loss_that_is_not_finite_stops_the_run_and_is_never_saved(tmp_path):
    trainer, _ = trainer_for(tmp_path, "nic", learning_rate=1e38)
    with pytest.raises(InputError, match=r"became (nan|inf) at step \d"):
        trainer.train(latest_is_best, 8)
    for path in tmp_path.rglob("*.npz"):
        assert all(np.isfinite(array).all() for array in read_arrays(path).values())


def test_the_model_that_is_kept_is_the_best_on_validation(tmp_path):
    trainer, model = trainer_for(tmp_path, "nic")
    seen = {}

    def validate(phase, step, board):
        seen[step] = oracles.weights_of(model)
        return -abs(step - 4)

    trainer.train(validate, 4)
    assert list(seen) == [2, 4, 6, 7]
    np.testing.assert_equal(read_arrays(tmp_path / "weights.npz"), seen[4])
    assert np.any(seen[4]["words"] != seen[7]["words"])


def test_a_caption_stays_text_in_tensorboard(tmp_path):
    caption = "<b>a</b> *dog* [x](y) `z` _w_"
    board = Board(tmp_path)
    board.sample(1, 0, None, {"poem": caption})
    board.close()
    [log] = tmp_path.iterdir()
    [value] = [v for event in EventFileLoader(str(log)).Load() for v in event.summary.value]
    rendered = markdown_to_safe_html(value.tensor.string_val[1])
    assert rendered.count("<") == 2
    assert html.unescape(rendered) == f"<p>{caption}</p>"


def test_a_last_step_that_ruins_the_weights_is_not_saved(tmp_path):
    trainer, network = trainer_for(tmp_path, "nic")

    def ruin(phase, step, board):
        network.words.assign(network.words * np.inf)
        return step

    with pytest.raises(InputError, match="the weight words is not finite"):
        trainer.train(ruin, 1)
    assert not (tmp_path / "model.json").exists()
