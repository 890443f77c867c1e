"""Finding a pretrained network's files: in a folder, in the hub's cache, or by one download."""

import contextlib
import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from mscap_tf.support.errors import InputError
from mscap_tf.support.progress import DownloadBar

HUB_PREFIX = "hf://"
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
CHECKPOINT_FILES = (CONFIG_FILE, WEIGHTS_FILE)
TOKENIZER_FILE = "spiece.model"

_log = logging.getLogger(__name__)


def checkpoint_folder(address: str, files: Sequence[str] = CHECKPOINT_FILES) -> Path:
    """Returns the folder that holds `files`. The hub is asked only if one is missing."""
    if not address.startswith(HUB_PREFIX):
        return Path(address).expanduser()
    import huggingface_hub

    repository = address.removeprefix(HUB_PREFIX)
    cached = [huggingface_hub.try_to_load_from_cache(repository, f) for f in files]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    try:
        plans = [huggingface_hub.hf_hub_download(repository, f, dry_run=True) for f in files]
        size = sum(plan.file_size or 0 for plan in plans if plan.will_download)
        _log.info("Downloading the encoder %s (%.0f MB), once.", address, size / 1e6)
        paths = [
            huggingface_hub.hf_hub_download(repository, f, tqdm_class=DownloadBar) for f in files
        ]
    except Exception as error:  # The hub's client passes on its HTTP library's errors too.
        raise InputError(
            f"{address}: cannot be downloaded ({type(error).__name__}). Put its "
            f"{' and '.join(files)} in a folder, and give that as the encoder."
        ) from error
    return Path(paths[0]).parent


def is_siglip(folder: Path) -> bool:
    try:
        return json.loads((folder / CONFIG_FILE).read_bytes())["model_type"] == "siglip"
    except (OSError, ValueError, KeyError, TypeError):
        return False


@contextlib.contextmanager
def reading_checkpoint(folder: Path) -> Iterator[None]:
    """Trace the network inside it too, since only that finds a missing tensor."""
    try:
        yield
    except Exception as error:  # keras-hub and safetensors each have their own.
        raise InputError(
            f"{folder}: is damaged, or is not a ResNet in timm's layout or a SigLIP"
        ) from error
