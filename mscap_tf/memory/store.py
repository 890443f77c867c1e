"""A memory's folder: the tables of scenes, their embeddings, and the critic."""

import csv
import functools
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mscap_tf.data.records import FACTUAL
from mscap_tf.errors import InputError
from mscap_tf.memory.scenes import Scenes
from mscap_tf.support.arrays import read_arrays, write_arrays
from mscap_tf.support.model_folder import checking_manifest, read_model_json, write_model_json

ARCHITECTURE = "memory"
SHIPPED = Path(__file__).parent / "shipped"
SCENES_FOLDER, EMBEDDINGS_FILE, _CRITIC_FILE = "scenes", "embeddings.npz", "critic.npz"


@dataclass(frozen=True, eq=False)
class Memory:
    """What a photo is matched against.

    Attributes:
        scenes: The tables.
        siglip: The address or folder of the SigLIP that embedded them.
        weights: The critic's, and `embeddings`, which has a row for each scene.
    """

    scenes: Scenes
    siglip: str
    weights: Mapping[str, np.ndarray]

    @property
    def styles(self) -> tuple[str, ...]:
        return (FACTUAL, *self.scenes.captions)

    def save(self, folder: Path) -> None:
        if self.scenes.folder.resolve() != (folder / SCENES_FOLDER).resolve():
            shutil.copytree(self.scenes.folder, folder / SCENES_FOLDER, dirs_exist_ok=True)
        critic = dict(self.weights)
        embeddings = np.asarray(critic.pop("embeddings"), np.float16)
        write_embeddings(folder, dict(zip(self.scenes.texts, embeddings, strict=True)))
        write_arrays(folder / _CRITIC_FILE, critic)
        fields = {"architecture": ARCHITECTURE, "styles": self.styles, "siglip": self.siglip}
        write_model_json(folder, fields)


def read_memory(folder: Path) -> Memory:
    content = read_model_json(folder)
    with checking_manifest(folder):
        siglip = str(content["siglip"])
    scenes, known = Scenes(folder / SCENES_FOLDER), read_embeddings(folder)
    if new := [text for text in scenes.texts if text not in known]:
        raise InputError(
            f"{scenes.folder}: the scene {new[0]!r} has no embedding: after adding scenes, "
            "run `mscap train --flagfile=critic`"
        )
    embeddings = np.stack([known[text] for text in scenes.texts])
    return Memory(scenes, siglip, {**read_arrays(folder / _CRITIC_FILE), "embeddings": embeddings})


def shipped_rows(pattern: str) -> list[dict[str, str]]:
    """Those of the package's own tables, which any memory may use."""
    tables = (each.read_text("utf-8").splitlines() for each in sorted(SHIPPED.glob(pattern)))
    return [r for e in tables for r in csv.DictReader(e, delimiter="\t", quoting=csv.QUOTE_NONE)]


@functools.cache
def registers() -> dict[str, dict[str, str]]:
    """By scene, its emoji and a caption in each register."""
    return {row.pop("scene"): row for row in shipped_rows("registers/*.tsv")}


def in_tone(scenes: Scenes, tone: str, line: int) -> str:
    """A line's caption in one of the memory's styles or in a register, if it has one."""
    if tone in scenes.captions:
        return scenes.captions[tone][line]
    return registers().get(scenes.texts[scenes.line_scenes[line]], {}).get(tone, "")


def read_embeddings(folder: Path) -> dict[str, np.ndarray]:
    """By scene, so that captions may be edited, and lines moved or dropped, with no training."""
    arrays = read_arrays(folder / EMBEDDINGS_FILE)
    if arrays.keys() != {"scenes", "embeddings"}:
        raise InputError(f"{folder / EMBEDDINGS_FILE}: is not a memory's embeddings")
    scenes = arrays["scenes"].tobytes().decode().split("\n")
    return dict(zip(scenes, arrays["embeddings"], strict=True))


def write_embeddings(folder: Path, embeddings: Mapping[str, np.ndarray]) -> None:
    scenes = np.frombuffer("\n".join(embeddings).encode(), np.uint8)
    rows = np.array(list(embeddings.values()), np.float16)
    write_arrays(folder / EMBEDDINGS_FILE, {"scenes": scenes, "embeddings": rows})
