"""How a run is carried out, whatever it trains."""

import math
from dataclasses import dataclass

from mscap_tf.support.checks import check_choice, check_range


@dataclass(frozen=True)
class RunConfig:
    """Where and how a run is carried out. A resumed run may change any of these.

    Attributes:
        model_dir: The folder for the model, its checkpoints and its TensorBoard logs. A run that
            is already there is resumed.
        checkpoint_seconds: The time between checkpoints.
        distribute: off, mirrored (this machine's GPUs) or multi_worker (as TF_CONFIG describes).
        precision: float32, or mixed_bfloat16 for matrix products in 16 bits.
        eager: Runs each step as plain Python, for a debugger.
        dry_run: Prints the summary of the data, and stops.
    """

    model_dir: str = "runs/model"
    checkpoint_seconds: float = 120
    distribute: str = "off"
    precision: str = "float32"
    eager: bool = False
    dry_run: bool = False

    def __post_init__(self) -> None:
        check_range(self, 0, math.inf, "checkpoint_seconds")
        check_choice(self, "distribute", ("off", "mirrored", "multi_worker"))
        check_choice(self, "precision", ("float32", "mixed_bfloat16"))
