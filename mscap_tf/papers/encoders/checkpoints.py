"""The encoders' names, and where their files are. Needs no TensorFlow."""

import contextlib
import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

from mscap_tf.errors import InputError
from mscap_tf.siglip import checkpoint as siglip
from mscap_tf.support import hub

HUB_PREFIX = "hf://"
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
CHECKPOINT_FILES = (CONFIG_FILE, WEIGHTS_FILE)

PIXELS = "pixels"
"""The encoder with no weights: the photo itself at 16x16, for the demo and for tests."""

PRETRAINED = {
    "resnet18": "hf://timm/resnet18.a1_in1k",
    "resnet50": "hf://timm/resnet50.a1_in1k",
    "resnet101": "hf://timm/resnet101.a1_in1k",
    "resnet152": "hf://timm/resnet152.a1_in1k",
    "siglip": f"hf://{siglip.REPOSITORY}",
}

REVISIONS = {
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
    siglip.REPOSITORY: siglip.REVISION,
}

PREPROCESSING_VERSION = 1
"""Raise this with any change to decoding, resizing, scaling or pooling: it retires old caches."""

_HUB_ADDRESS = re.compile(rf"{HUB_PREFIX}\w[\w.-]*/\w[\w.-]*", re.ASCII)


def check_encoder_name(name: str) -> None:
    """Raises `InputError` unless `name` is a known name, a hub address or a checkpoint folder."""
    if name == PIXELS or name in PRETRAINED or _HUB_ADDRESS.fullmatch(name):
        return
    folder = Path(name).expanduser()
    if not name or not folder.is_dir():
        raise InputError(
            f"unknown encoder {name!r}: choose {', '.join([*PRETRAINED, PIXELS])}, "
            f"an address such as {PRETRAINED['resnet50']}, or a folder"
        )
    for file_name in CHECKPOINT_FILES:
        if not (folder / file_name).is_file():
            raise InputError(f"{folder}: not an encoder: it has no {file_name}")


def encoder_fingerprint(name: str) -> str:
    """Returns a digest that changes with the weights or the preprocessing."""
    digest = hashlib.sha256(f"preprocessing {PREPROCESSING_VERSION}".encode())
    if folder := locate(name):
        for file_name in CHECKPOINT_FILES:
            with (folder / file_name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def locate(name: str) -> Path | None:
    """Returns the encoder's folder, after any download, or None for `PIXELS`."""
    check_encoder_name(name)
    address = PRETRAINED.get(name, name)
    if not address.startswith(HUB_PREFIX):
        return None if name == PIXELS else Path(name).expanduser()
    repository = address.removeprefix(HUB_PREFIX)
    return hub.download(
        repository, REVISIONS.get(repository), CHECKPOINT_FILES, "give that as the encoder"
    )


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
