"""The critic: from a few measures of how a text fits a photo, how likely it is to be right.

A label grades a text from 0 to 3. The critic gives three chances: that it is true (1 or more), that
it also names the main subject (2 or more), and that it says all that one would say first (3).
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

Array = Any
"""Of NumPy, or of TensorFlow."""

GRADES = 3
TRUE, MAIN, FULL = 0, 1, 2
QUICK, SCENES, DESCRIPTIONS = NETWORKS = "quick", "scenes", "descriptions"
"""`quick` judges scenes by SigLIP alone. The others also have SmolVLM's opinion."""

STYLED_WORTH = np.asarray([0.3, 0.55, 0.15], np.float32)
FACTUAL_WORTH = np.asarray([0.2, 0.1, 0.7], np.float32)
"""What each grade adds. A styled caption needs the right subject, and alt text the details too."""

CANDIDATE_WORTH = np.asarray([0.05, 0.55, 0.4], np.float32)
"""A vague scene need not be kept for its own sake, as it comes with the scenes below it."""


class Ops(NamedTuple):
    """What NumPy and TensorFlow spell differently, so that a served graph runs this same code."""

    constant: Callable[[np.ndarray], Array]
    take: Callable[[Array, Array], Array]
    top: Callable[[Array, int], Array]  # the places of the largest values, largest first
    where: Callable[..., Array]
    concat: Callable[..., Array]
    stack: Callable[..., Array]
    max: Callable[..., Array]
    sum: Callable[..., Array]
    float: Callable[[Array], Array]
    long: Callable[[Array], Array]
    exp: Callable[[Array], Array]
    tanh: Callable[[Array], Array]


NUMPY = Ops(
    constant=np.asarray,
    take=lambda values, places: values[places],
    top=lambda values, count: np.argsort(-values, kind="stable")[:count],
    where=np.where,
    concat=np.concatenate,
    stack=np.stack,
    max=np.max,
    sum=np.sum,
    float=np.float32,
    long=np.int64,
    exp=np.exp,
    tanh=np.tanh,
)


def critic_logits(ops: Ops, weights: Mapping[str, Array], network: str, inputs: Array) -> Array:
    """Maps [texts, measures] to [texts, GRADES], by a linear part plus one small hidden layer."""

    def dense(name: str, rows: Array) -> Array:
        return rows @ weights[f"{network}/{name}/kernel"] + weights[f"{network}/{name}/bias"]

    inputs = (inputs - weights[f"{network}/mean"]) / weights[f"{network}/deviation"]
    return dense("linear", inputs) + dense("output", ops.tanh(dense("hidden", inputs)))


def chances(ops: Ops, logits: Array) -> Array:
    """Each logit is of one more grade given the last, so a higher grade is never the likelier."""
    steps = (1 + ops.tanh(logits / 2)) / 2
    main = steps[:, 0] * steps[:, 1]
    return ops.stack([steps[:, 0], main, main * steps[:, 2]], 1)
