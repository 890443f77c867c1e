"""Progress bars that appear in the commands and stay out of other people's programs."""

import logging
import sys
from typing import Any

from tqdm import tqdm

_log = logging.getLogger(__name__)


def progress_bar(description: str, total: int | None, hidden: bool = False, **options: Any) -> tqdm:
    """Returns a bar with time left on standard error, shown when the package logs at INFO."""
    return tqdm(
        desc=description,
        total=total,
        disable=hidden or not _log.isEnabledFor(logging.INFO),
        # A log file keeps every redraw, so it gets few.
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=60,
        dynamic_ncols=True,
        **options,
    )
