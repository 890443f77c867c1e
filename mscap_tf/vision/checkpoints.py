"""Finding a pretrained network's files: in a folder, in the hub's cache, or by one download."""

import logging
from pathlib import Path

from mscap_tf.support.errors import InputError

HUB_PREFIX = "hf://"
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
CHECKPOINT_FILES = (CONFIG_FILE, WEIGHTS_FILE)

_log = logging.getLogger(__name__)


def checkpoint_folder(address: str) -> Path:
    """Returns the folder that holds `CHECKPOINT_FILES`. The hub is asked only if one is missing."""
    if not address.startswith(HUB_PREFIX):
        return Path(address).expanduser()
    import huggingface_hub

    repository = address.removeprefix(HUB_PREFIX)
    cached = [huggingface_hub.try_to_load_from_cache(repository, f) for f in CHECKPOINT_FILES]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    try:
        size = huggingface_hub.hf_hub_download(repository, WEIGHTS_FILE, dry_run=True).file_size
        _log.info("Downloading the encoder %s (%.0f MB), once.", address, (size or 0) / 1e6)
        paths = [huggingface_hub.hf_hub_download(repository, f) for f in CHECKPOINT_FILES]
    except Exception as error:  # The hub's client passes on its HTTP library's errors too.
        raise InputError(
            f"{address}: cannot be downloaded ({type(error).__name__}). Put its "
            f"{' and '.join(CHECKPOINT_FILES)} in a folder, and give that as the encoder."
        ) from error
    return Path(paths[0]).parent
