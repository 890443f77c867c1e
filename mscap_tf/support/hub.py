"""Files from the Hugging Face Hub, downloaded once."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from mscap_tf.errors import InputError
from mscap_tf.support.progress import DownloadBar

_log = logging.getLogger(__name__)


def download(repository: str, revision: str | None, files: Sequence[str], advice: str) -> Path:
    """Returns the folder that holds `files`. The hub is asked only if one is missing.

    `advice` ends the message of a failed download: what to do with a folder of those files.
    """
    import huggingface_hub as hub

    cached = [hub.try_to_load_from_cache(repository, name, revision=revision) for name in files]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    fetch = partial(hub.hf_hub_download, repository, revision=revision)
    try:
        plans: list[Any] = [fetch(name, dry_run=True) for name in files]
        size = sum(plan.file_size or 0 for plan in plans if plan.will_download)
        _log.info("Downloading %s (%.0f MB), once.", repository, size / 1e6)
        paths = [fetch(name, tqdm_class=DownloadBar) for name in files]
    except Exception as error:  # The hub's client passes on its HTTP library's errors too.
        raise InputError(
            f"hf://{repository}: cannot be downloaded ({type(error).__name__}). Put its "
            f"{' and '.join(files)} in a folder, and {advice}."
        ) from error
    return Path(paths[0]).parent
