"""Timing several contenders in turn, so that a busy machine slows them all alike."""

import functools
import time
from collections.abc import Callable, Mapping
from statistics import median

import tensorflow as tf
import torch

Contender = Callable[[], Mapping[str, float]]
"""Does some work, and returns how much in each unit."""

_SIDE = 2048


def race(contenders: Mapping[str, Contender], rounds: int) -> dict[str, dict[str, float]]:
    """Returns each contender's median amounts a second, after a round of warm-up.

    `peak` joins them: the `flops` of a large float32 product in whichever library is faster.
    """
    everyone = {**contenders, **_large_products()}
    rates: dict[str, list[dict[str, float]]] = {name: [] for name in everyone}
    for _ in range(1 + rounds):
        for name, work in everyone.items():
            start = time.perf_counter()
            amounts = work()
            seconds = time.perf_counter() - start
            rates[name].append({unit: amount / seconds for unit, amount in amounts.items()})
    medians = {
        name: {unit: median(each[unit] for each in own[1:]) for unit in own[0]}
        for name, own in rates.items()
    }
    return medians | {"peak": {"flops": max(medians[name]["flops"] for name in _large_products())}}


@functools.cache
def _large_products() -> dict[str, Contender]:
    def product(matrix: tf.Tensor | torch.Tensor) -> dict[str, float]:
        for _ in range(2):
            (matrix @ matrix).numpy()
        return {"flops": 2 * 2 * _SIDE**3}

    return {
        "tensorflow product": functools.partial(product, tf.random.normal([_SIDE, _SIDE])),
        "torch product": functools.partial(product, torch.randn(_SIDE, _SIDE)),
    }
