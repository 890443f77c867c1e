"""Progress bars that appear in the commands and stay out of other people's programs."""

import logging
import sys
from typing import Any

from tqdm import tqdm

_log = logging.getLogger(__name__)


def progress_bar(description: str, total: int | None, hidden: bool = False, **options: Any) -> tqdm:
    """Returns a bar with time left on standard error, shown when the package logs at INFO."""
    return tqdm(desc=description, total=total, **_options(hidden), **options)


def _options(hidden: bool = False) -> dict[str, Any]:
    return {
        "disable": hidden or not _log.isEnabledFor(logging.INFO),
        "mininterval": 0.2 if sys.stderr.isatty() else 30,  # A log file keeps every redraw.
        "maxinterval": 60,
        "dynamic_ncols": True,
    }


class DownloadBar(tqdm):
    """The same, as a class for the model hub's client to call."""

    def __init__(self, **options: Any) -> None:
        known = {key: options[key] for key in ("desc", "total", "initial") if key in options}
        super().__init__(unit="B", unit_scale=True, **known, **_options())
