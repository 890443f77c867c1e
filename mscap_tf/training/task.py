"""What a method hands to the loop: phases, made of turns at tasks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import tensorflow as tf

from mscap_tf.layers.noise import Noise

Metrics = dict[str, tf.Tensor]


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
