"""The one training loop: steps, validation, the best model, checkpoints and TensorBoard.

A method hands it phases, made of turns at tasks. It runs them in one process or many.
"""

import contextlib
import json
import logging
import math
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any, Protocol

import numpy as np
import tensorflow as tf

from mscap_tf.errors import InputError, Interrupted
from mscap_tf.layers.noise import Noise
from mscap_tf.support.progress import progress_bar
from mscap_tf.training.board import Board
from mscap_tf.training.checkpoints import Checkpoints
from mscap_tf.training.run_folder import RunConfig

_log = logging.getLogger(__name__)

Metrics = dict[str, tf.Tensor]

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Task(Protocol):
    """One kind of training step.

    Attributes:
        name: Heads its curves in TensorBoard and its variables in a checkpoint.
        batch_size: The sentences in one step, over all replicas.
        state: The variables that it changes, beyond the captioning model's, by name.
    """

    name: str
    batch_size: int
    state: Mapping[str, Any]

    def dataset(self, numbers: range, context: tf.distribute.InputContext) -> tf.data.Dataset:
        """Returns a batch for each of these step numbers and each of this worker's replicas.

        A batch must depend on its number alone, so that a run resumes without a saved iterator.
        """

    def step(self, batches: Any, noise: Noise, progress: tf.Tensor) -> Metrics:
        """Trains on one replica's batches. `progress` runs from 0 to 1 over all its turns."""


@dataclass(frozen=True)
class Phase:
    """A stretch of training, after which the model is set back to its best on validation.

    Attributes:
        name: For the progress bar.
        turns: Each task with its number of steps, in order. A task may come again.
        styles: The styles whose validation scores decide what is best. With none, as when the
            captioning model is frozen, nothing is validated.
        wants_style: Whether being styled counts towards the best, or only being true to the photo.
        keep_as: A subfolder in which this phase's best model also stays.
        begin: Runs before the first step.
    """

    name: str
    turns: Sequence[tuple[Task, int]]
    styles: Sequence[int] = ()
    wants_style: bool = False
    keep_as: str | None = None
    begin: Callable[[], None] = field(default=lambda: None)

    @property
    def steps(self) -> int:
        return sum(steps for _, steps in self.turns)


def prefixed(prefix: str, named: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}/{name}": value for name, value in named.items()}


@dataclass(frozen=True)
class Cluster:
    """The processes of one run, as this one sees them.

    Attributes:
        strategy: Variables are made in its scope, and steps run through it.
        is_chief: Whether this process writes the model folder, which all must be able to read.
    """

    strategy: tf.distribute.Strategy
    is_chief: bool = True

    def agree(self, value: float) -> float:
        """Returns the mean over workers, so that all of them take the same decision."""
        if self.strategy.num_replicas_in_sync == 1:
            return value
        values = self.strategy.run(tf.identity, (tf.constant(value, tf.float64),))
        return float(self.strategy.reduce("mean", values, axis=None))


def join_cluster(distribute: str) -> Cluster:
    """Call it before any other TensorFlow work."""
    if distribute == "off":
        return Cluster(tf.distribute.get_strategy())
    if distribute == "mirrored":
        return Cluster(tf.distribute.MirroredStrategy())
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        kind, index = config["task"]["type"], config["task"]["index"]
        config["cluster"][kind][index]
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            "distribute is multi_worker, but TF_CONFIG does not name a cluster and this task in it"
        ) from error
    is_chief = index == 0 and kind == ("chief" if "chief" in config["cluster"] else "worker")
    return Cluster(tf.distribute.MultiWorkerMirroredStrategy(), is_chief)


Validate = Callable[[Phase, int, Board], float]
"""Scores the model as it is at a step; higher is better."""


def step_function(
    task: Task, strategy: tf.distribute.Strategy, dropout: float
) -> Callable[[Iterator[Any], tf.Tensor, tf.Tensor], Metrics]:
    """Returns a function of (batches, seed, progress) that takes one step on every replica."""

    # `run` would otherwise rewrite the Python of every function that the step calls.
    @tf.autograph.experimental.do_not_convert
    def on_replica(batches: Any, seed: tf.Tensor, progress: tf.Tensor) -> Metrics:
        replica = tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.int64)
        return task.step(batches, Noise(seed + tf.stack([replica * 2**32, 0]), dropout), progress)

    def step(batches: Iterator[Any], seed: tf.Tensor, progress: tf.Tensor) -> Metrics:
        metrics = strategy.run(on_replica, (next(batches), seed, progress))
        return {name: strategy.reduce("mean", value, None) for name, value in metrics.items()}

    return step


@dataclass
class _Progress:
    """Steps done over all phases, and the best validation score of the current one."""

    step: int = 0
    best_score: float | None = None


class Trainer:
    """Runs phases to their end, from wherever the model folder's checkpoints left off.

    `weights` are the model's, by name, and `save` writes the model as it is to a folder.
    """

    def __init__(
        self,
        weights: Mapping[str, Any],
        save: Callable[[Path], None],
        phases: Sequence[Phase],
        run: RunConfig,
        cluster: Cluster,
        seed: int,
        dropout: float = 0.0,
    ) -> None:
        self._weights, self._save, self._phases = weights, save, phases
        self._seed, self._run, self._cluster = seed, run, cluster
        self._folder = Path(run.model_dir).expanduser()
        self._task_steps: Counter[Task] = Counter()
        for task, steps in (turn for phase in phases for turn in phase.turns):
            self._task_steps[task] += steps
        wrap = (lambda step: step) if run.eager else partial(tf.function, autograph=False)
        self.compiled_steps = {
            task: wrap(step_function(task, cluster.strategy, dropout)) for task in self._task_steps
        }

        self._best = {
            name: tf.Variable(weight.numpy(), trainable=False)
            for name, weight in self._weights.items()
        }
        variables = prefixed("model", self._weights) | prefixed("best", self._best)
        for task in self._task_steps:
            variables |= prefixed(task.name, task.state)
        self._checkpoints = Checkpoints(self._folder / "checkpoints", variables)
        self._progress = _Progress(**self._checkpoints.restore() or {})
        self._saved_at = time.monotonic()

    @property
    def step(self) -> int:
        return self._progress.step

    def train(self, validate: Validate, validations_per_phase: int) -> None:
        if self.step:
            _log.info("Resuming from step %d.", self.step)
        self._checkpoint_if_due((), forced=not self.step)  # It marks the folder as a run's.
        board = Board(self._folder / "tensorboard" if self._cluster.is_chief else None)
        try:
            with deferred_signals() as signals:
                start = 0
                for phase in self._phases:
                    if self.step < start + phase.steps:
                        for _ in self._run_phase(
                            phase, start, board, validate, validations_per_phase
                        ):
                            self._checkpoint_if_due(signals, self.step == start + phase.steps)
                    start += phase.steps
        except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
            raise InputError(
                f"{self._folder}: a worker was lost: start them all again to resume"
            ) from error
        finally:
            board.close()
        self._save_model(self._folder)

    def _run_phase(
        self, phase: Phase, start: int, board: Board, validate: Validate, validations: int
    ) -> Iterator[None]:
        """Yields after each step, once the state is one that a checkpoint can resume from."""
        if self.step == start:
            phase.begin()
        due = {math.ceil(phase.steps * (n + 1) / validations) for n in range(validations)}
        with progress_bar(phase.name, phase.steps, initial=self.step - start, unit="step") as bar:
            for task, metrics in self._steps(phase, start):
                board.record_step(self.step, prefixed(task.name, metrics), task.batch_size)
                if phase.styles and self.step - start in due:
                    self._keep_if_best(self._cluster.agree(validate(phase, self.step, board)))
                if self.step - start == phase.steps:
                    self._end(phase)
                bar.update()
                yield

    def _steps(self, phase: Phase, start: int) -> Iterator[tuple[Task, dict[str, float]]]:
        """Takes the phase's remaining steps."""
        done: Counter[Task] = Counter()  # No task is in two phases.
        for task, steps in phase.turns:
            skipped = max(0, self.step - start - done.total())
            numbers = range(done[task], done[task] + steps)[skipped:]
            done[task] += steps
            if not numbers:
                continue
            batches = self._cluster.strategy.distribute_datasets_from_function(
                partial(_dataset, task, numbers)
            )
            iterator = iter(batches)
            for number in numbers:
                seed = tf.constant([self._seed, self.step], tf.int64)
                progress = tf.constant(number / self._task_steps[task])
                results = self.compiled_steps[task](iterator, seed, progress)
                metrics = {name: float(value) for name, value in results.items()}
                self._check_finite(metrics)
                self._progress.step += 1
                yield task, metrics

    def _check_finite(self, metrics: Mapping[str, float]) -> None:
        for name, value in metrics.items():
            if not math.isfinite(value):
                raise self._diverged(f"{name} became {value} at step {self.step + 1}")

    def _check_weights(self) -> None:
        """A step's loss comes before its update, so it cannot vouch for the weights after."""
        for name, weight in self._weights.items():
            if not np.isfinite(weight.numpy()).all():
                raise self._diverged(f"the weight {name} is not finite after step {self.step}")

    def _diverged(self, cause: str) -> InputError:
        return InputError(
            f"{self._folder}: {cause}. The last checkpoint and the best model are intact. "
            "Try a lower learning rate."
        )

    def _keep_if_best(self, score: float) -> None:
        if self._progress.best_score is None or score >= self._progress.best_score:
            self._progress.best_score = score
            for name, weight in self._weights.items():
                self._best[name].assign(weight.numpy())
            self._save_model(self._folder)

    def _end(self, phase: Phase) -> None:
        if self._progress.best_score is not None:
            self._progress.best_score = None
            for name, weight in self._weights.items():
                weight.assign(self._best[name].numpy())
        if phase.keep_as:
            self._save_model(self._folder / phase.keep_as)

    def _save_model(self, folder: Path) -> None:
        self._check_weights()
        if self._cluster.is_chief:
            self._save(folder)

    def _checkpoint_if_due(self, signals: Sequence[int], forced: bool) -> None:
        stopping = bool(signals)
        if stopping or forced or time.monotonic() - self._saved_at >= self._run.checkpoint_seconds:
            self._check_weights()
            if self._cluster.is_chief:
                self._checkpoints.save(self.step, vars(self._progress))
            self._saved_at = time.monotonic()
        if stopping:
            raise Interrupted(signals[0], f"Stopped at step {self.step}. The same command resumes.")


def _dataset(task: Task, numbers: range, context: tf.distribute.InputContext) -> tf.data.Dataset:
    options = tf.data.Options()
    # Closing an iterator waits for the tuner's thread, which sleeps for up to a minute at a time.
    options.autotune.enabled = False
    return task.dataset(numbers, context).with_options(options)


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Turns Ctrl-C and SIGTERM into a request to stop after the current step.

    Yields a list that gains the first signal's number. A second signal acts as usual.
    """
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return
    previous = {number: signal.getsignal(number) for number in _SIGNALS}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def note(number: int, _: FrameType | None) -> None:
        received.append(number)
        restore()

    for number in _SIGNALS:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
