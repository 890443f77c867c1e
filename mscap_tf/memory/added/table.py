"""A style that is a table: scenes, and the captions that someone wrote for them."""

import functools
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors

from mscap_tf.data.columns import column_key
from mscap_tf.data.tables import (
    DELIMITERS,
    WORD_TEXT,
    Row,
    check_not_formula_error,
    is_zip,
    read_sheets,
    rows_of,
    zip_members,
)
from mscap_tf.data.text_files import decode_text, read_bytes, split_lines, tidy
from mscap_tf.errors import InputError
from mscap_tf.memory.added.style import ANYTHING, LAST_RESORT_COST, Wording
from mscap_tf.memory.encoder import locate_siglip
from mscap_tf.memory.scenes import COLUMNS, GENTLE, Scenes
from mscap_tf.siglip import checkpoint
from mscap_tf.support.backend import load_tensorflow
from mscap_tf.support.progress import progress_bar

_STEP_COST, _TEXTS_AT_ONCE = 150, 8


@dataclass(frozen=True, eq=False)
class Table:
    """`own` has the scenes that the memory lacks, with their embeddings."""

    captions: dict[str, list[str]]
    own: dict[str, np.ndarray] = field(default_factory=dict)

    is_a_lovers = False

    @functools.cached_property
    def embeddings(self) -> np.ndarray:
        return np.array(list(self.own.values()), np.float32)

    def wordings(self, scenes: Scenes, line: int) -> list[Wording]:
        """Those of the line's scene, or else of the nearest scene above it that has any."""
        if (extra := line - len(scenes.line_scenes)) >= 0:
            return self._of([ANYTHING, *self.own][extra], 0 if extra else -LAST_RESORT_COST)
        own = scenes.line_scenes[line]
        for steps, scene in enumerate(scenes.upwards(own)):
            is_tactless = scenes.tags[own] == GENTLE and scenes.tags[scene] != GENTLE
            if scenes.texts[scene] in self.captions and not is_tactless:
                return self._of(scenes.texts[scene], -steps * _STEP_COST)
        return []

    def _of(self, scene: str, merit: int) -> list[Wording]:
        return [Wording(each, each, merit) for each in self.captions.get(scene, ())]


def read_table(path: Path, encoding: str) -> dict[str, list[str]] | None:
    """Returns the captions by scene, or None for a file that has no such two columns."""
    captions, columns = dict[str, list[str]](), None
    for line, cells in _rows(path, encoding):
        if own := _columns(cells, path):
            columns = own
        elif columns:
            texts = (tidy("".join(cells[each : each + 1])) for each in columns[:2])
            scene, caption = (unicodedata.normalize("NFC", each) for each in texts)
            if any(map(str.strip, cells[columns[2] :])):
                raise InputError(
                    f"{path}: line {line}: has more cells than the header: put quotation marks "
                    "round a caption that has a comma"
                )
            if caption and not scene:
                raise InputError(f"{path}: line {line}: has a caption but no scene")
            check_not_formula_error(caption, f"{path}: line {line}")
            if caption:  # A curled apostrophe would make a built-in scene pass for a new one.
                scene = scene.lower().rstrip(".").replace("\u2019", "'")
                captions.setdefault(scene, []).append(caption)
    if columns and not captions:
        raise InputError(f"{path}: has no caption for any scene")
    return captions or None


def _columns(cells: Sequence[str], path: Path) -> tuple[int, int, int] | None:
    """If this is the header: the places of the scene and the caption, and the width."""
    names = [column_key(each).removesuffix("s") for each in cells]
    if {*COLUMNS} <= {*names} and "caption" not in names:  # Its scenes would be taken for posts.
        raise InputError(f"{path}: is a table of scenes, but has no column named caption")
    is_header = "scene" in names and "caption" in names
    return (names.index("scene"), names.index("caption"), len(names)) if is_header else None


def _rows(path: Path, encoding: str) -> list[Row]:
    data = read_bytes(path)
    if is_zip(data):
        sheets = {} if WORD_TEXT in zip_members(data, path) else read_sheets(data, path)
        tables = (
            rows for rows in sheets.values() if any(_columns(row.cells, path) for row in rows)
        )
        return [row for rows in tables for row in rows]
    lines = split_lines(decode_text(data, path, encoding), path)
    for delimiter in DELIMITERS:
        if any(_columns(each.split(delimiter), path) for each in lines[:10]):
            return list(rows_of(lines, delimiter, path))
    return []


def embed_scenes(siglip: str, texts: Sequence[str]) -> dict[str, np.ndarray]:
    """Scaled, like the memory's, to give logits."""
    if not texts:
        return {}
    load_tensorflow()
    from mscap_tf.siglip.towers import TextTower

    files, rows = locate_siglip(siglip, checkpoint.TOKENIZER_FILE), list[np.ndarray]()
    with safetensors.safe_open(files / checkpoint.WEIGHTS_FILE, "np") as weights:
        tower, scale = TextTower(files), np.exp(weights.get_tensor("logit_scale"))
    with progress_bar("Embedding scenes", len(texts), unit="scene") as bar:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            rows += list(batch := tower(texts[start : start + _TEXTS_AT_ONCE]))
            bar.update(len(batch))
    return {t: scale * row / np.linalg.norm(row) for t, row in zip(texts, rows, strict=True)}
