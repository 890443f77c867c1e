"""What a style may be called."""

import re

from mscap_tf.support.errors import InputError

_NAME = re.compile(r"[^\W_][\w-]{0,39}")


def check_style_name(name: str) -> None:
    """Refuses a name that would not stay plain text in a flag, a path, a CSV cell or a page."""
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name[:60]!r} cannot be a style's name: use up to 40 letters, digits, - and _, "
            "starting with a letter or digit"
        )
