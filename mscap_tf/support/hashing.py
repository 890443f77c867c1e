"""A hash in plain arithmetic, so that a served graph can draw the same captions."""

from collections.abc import Callable
from typing import Any

import numpy as np

PRIME = 2**31 - 1


def mixed(*numbers: Any) -> Any:
    state = 1
    for number in numbers:
        state = mix_in(state, number)
    return state


def mix_in(state: Any, number: Any) -> Any:
    """Takes integers, or tensors of int64."""
    state = (state + number % PRIME) % PRIME
    for _ in range(2):
        state = (state * state % PRIME * 48271 + state + 12345) % PRIME
    return state


def gumbel(*numbers: Any, log: Callable[[Any], Any] = np.log) -> Any:
    """Noise that, added to log-probabilities, makes their order a draw without replacement."""
    return -log(-log((2 * mixed(*numbers) + 1) / (2 * PRIME)))
