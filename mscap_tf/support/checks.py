"""Checks on settings, each of which fails with one line that names the setting."""

import math
import re
from collections.abc import Collection, Sequence
from numbers import Real

from mscap_tf.errors import InputError

_STYLE_NAME = re.compile(r"[^\W_][\w-]{0,39}")


def check_range(config: object, low: float, high: float, *names: str) -> None:
    """Refuses any of the named fields that is outside `low` to `high`, or not finite."""
    for name in names:
        value = getattr(config, name)
        if not _is_number(value):
            raise InputError(f"{name} is {value!r:.40}: it must be a number")
        if not (abs(value) < math.inf and low <= value <= high):
            bounds = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise InputError(f"{name} is {value}: it must be {bounds}")


def make_integers(config: object, *names: str) -> None:
    """Turns a frozen dataclass's fields such as 4.0 into `int`, and refuses those such as 4.5."""
    for name in names:
        value = getattr(config, name)
        if not (_is_number(value) and value % 1 == 0):
            raise InputError(f"{name} is {value!r:.40}: it must be a whole number")
        object.__setattr__(config, name, int(value))


def _is_number(value: object) -> bool:
    return isinstance(value, Real)


def check_choice(config: object, name: str, choices: Collection[str]) -> None:
    if (value := getattr(config, name)) not in choices:
        raise InputError(f"{name} is {value!r}: choose from {', '.join(choices)}")


def named_numbers(config: object, name: str) -> dict[str, float]:
    """Reads a field of `STYLE=NUMBER` entries, none negative."""
    numbers = {}
    for entry in getattr(config, name):
        style, _, text = entry.partition("=")
        try:
            numbers[style] = float(text)
        except ValueError:
            numbers[style] = math.nan
        if not 0 <= numbers[style] < math.inf:
            raise InputError(f"{name} is {entry!r}: write STYLE=NUMBER, as in romantic=1.5")
    return numbers


def scale_by_style(config: object, name: str, styles: Sequence[str]) -> list[float]:
    """Returns that field's number for each style, or 1 where it has none."""
    numbers = named_numbers(config, name)
    if unknown := numbers.keys() - set(styles):
        raise InputError(
            f"{name} names the unknown style {min(unknown)!r}: choose from {', '.join(styles)}"
        )
    return [numbers.get(style, 1.0) for style in styles]


def check_given(config: object, *names: str) -> None:
    for name in names:
        if not getattr(config, name):
            raise InputError(f"--{name} is needed")


def check_style_name(name: str) -> None:
    """Refuses a name that would not stay plain text in a flag, a path, a CSV cell or a page."""
    if not _STYLE_NAME.fullmatch(name):
        raise InputError(
            f"{name[:60]!r} cannot be a style's name: use up to 40 letters, digits, - and _, "
            "starting with a letter or digit"
        )
