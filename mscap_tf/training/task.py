"""What a method hands to the loop: phases, made of turns at tasks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import tensorflow as tf

from mscap_tf.layers.noise import Noise
from mscap_tf.pipelines.examples import Batch
from mscap_tf.pipelines.streams import Stream

Metrics = dict[str, tf.Tensor]


class Task(Protocol):
    """One kind of training step.

    Attributes:
        name: Heads its curves in TensorBoard and its variables in a checkpoint.
        streams: Where its batches come from.
        state: The variables that it changes, beyond the captioning model's, by name.
    """

    name: str
    streams: Mapping[str, Stream]
    state: Mapping[str, Any]

    def step(self, batches: Mapping[str, Batch], noise: Noise, progress: tf.Tensor) -> Metrics:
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
