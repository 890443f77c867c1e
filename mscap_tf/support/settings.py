"""Checks for the frozen dataclasses that hold settings."""

import math
from collections.abc import Collection

from mscap_tf.support.errors import InputError


def check_range(config: object, low: float, high: float, *names: str) -> None:
    """Refuses any of the named fields that is outside `low` to `high`, or not finite."""
    for name in names:
        value = getattr(config, name)
        if not (math.isfinite(value) and low <= value <= high):
            bounds = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise InputError(f"{name} is {value}: it must be {bounds}")


def check_choice(config: object, name: str, choices: Collection[str]) -> None:
    if (value := getattr(config, name)) not in choices:
        raise InputError(f"{name} is {value!r}: choose from {', '.join(choices)}")
