"""Adding a style, and the folder that holds added styles and names the model that they extend."""

import json
import logging
import random
import re
import shutil
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mscap_tf.data.style_text import read_style_text
from mscap_tf.errors import InputError
from mscap_tf.memory import store
from mscap_tf.memory.added.learning import learn_manner
from mscap_tf.memory.added.manner import SLOT, Manner
from mscap_tf.memory.added.style import ANYTHING
from mscap_tf.memory.added.table import Table, embed_scenes, read_table
from mscap_tf.memory.scenes import NONE, SMALL_WORDS, WORD, Scenes
from mscap_tf.model import AddedStyle
from mscap_tf.support.files import write_text
from mscap_tf.support.model_folder import (
    MANIFEST_FILE,
    read_model_json,
    read_record,
    write_model_json,
)

_log = logging.getLogger(__name__)

STYLES_FILE, FORMAT_VERSION = "styles.json", 1
MIN_POSTS = 20

_MAX_POSTS, _POST_WORDS, _SAMPLES = 5000, 60, 5


class Extended(NamedTuple):
    """The folder of a model, and the styles that were added to it."""

    base: Path
    styles: Mapping[str, Manner | Table]


def open_folder(folder: Path, built_in: Path) -> Extended:
    """A folder with no added styles is its own base. `built_in` is that of its family."""
    extends = read_model_json(folder).get("extends")
    if extends is None:
        return Extended(folder, {})
    base, path = folder / str(extends) if extends else built_in, folder / STYLES_FILE
    if not (base / MANIFEST_FILE).is_file() or "extends" in read_model_json(base):
        raise InputError(f"{folder}: adds to the model {base}, which is no longer there")
    record = read_record(path, FORMAT_VERSION)
    try:
        return Extended(base, {n: _style(folder, **own) for n, own in record["styles"].items()})
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is damaged ({error!r})") from error


def _style(folder: Path, kind: str, **fields: Any) -> Manner | Table:
    if kind == "manner":
        return Manner(**fields)
    known = store.read_embeddings(folder) if fields["own"] else {}
    return Table(fields["captions"], {each: known[each] for each in fields["own"]})


def add_style(
    source: Extended,
    built_in: Path,
    memory: store.Memory,
    name: str,
    found: dict[str, list[str]] | list[str],
    seed: int,
) -> AddedStyle:
    scenes, draw = memory.scenes, random.Random(seed)
    style: Manner | Table
    if isinstance(found, dict):
        known = {ANYTHING, *scenes.texts}
        style = Table(found, embed_scenes(memory.siglip, [e for e in found if e not in known]))
        summary = f"{len(found):,} scenes, of which {len(style.own):,} are your own."
        if ANYTHING not in found:
            summary += f" No row is for {ANYTHING!r}, so other photos get no caption."
        samples = [(each, own[0]) for each, own in found.items()][:_SAMPLES]
    else:
        words = re.findall(WORD, " ".join(found).lower())
        if 20 * sum(len(each) > 1 and each in SMALL_WORDS for each in words) <= len(words):
            _log.warning("The captions will be in English. For another language, give a table.")
        style = learn_manner(draw.sample(found, min(len(found), _MAX_POSTS)), scenes, seed)
        summary, samples = _summary(style), _samples(style, scenes, draw)
    result = Extended(source.base, {**source.styles, name: style})
    return AddedStyle(partial(_save, result, built_in), summary, samples)


def read_corpus(path: Path, encoding: str) -> dict[str, list[str]] | list[str]:
    """Returns a table's captions by scene, or else posts."""
    if table := read_table(path, encoding):
        return table
    posts = list(dict.fromkeys(read_style_text(path, encoding, whole_up_to=_POST_WORDS)))
    if len(posts) < MIN_POSTS:
        raise InputError(
            f"{path}: has {len(posts)} different posts or sentences: a style needs {MIN_POSTS}, "
            "or else a table with the columns scene and caption"
        )
    return posts


def _summary(manner: Manner) -> str:
    parts = {
        "Register": [manner.register],
        "Habits": manner.habits,
        "Hashtags and emoji": [*manner.hashtags, *manner.emoji],
        "Your phrases": [
            each.replace(SLOT, "\u2026") for each, uses in manner.phrases.items() if uses > 1
        ],
    }
    return "\n".join(f"{name}: {' | '.join(own) or 'none'}" for name, own in parts.items())


def _samples(manner: Manner, scenes: Scenes, draw: random.Random) -> list[tuple[str, str]]:
    lines = [line for line, scene in enumerate(scenes.line_scenes) if scenes.tags[scene] == NONE]
    return [
        (scenes.texts[scenes.line_scenes[line]], best.text)
        for line in draw.sample(lines, min(len(lines), _SAMPLES))
        for best in sorted(manner.wordings(scenes, line), key=lambda each: -each.merit)[:1]
    ]


def _save(extended: Extended, built_in: Path, folder: Path) -> None:
    base, content = extended.base.resolve(), read_model_json(extended.base)
    extends = "" if base == built_in.resolve() else str(base)
    if "parent" in content:  # It is only a few styles of release 0.1.0, so it comes along.
        extends = shutil.copytree(base, folder / "earlier").name
    styles, embeddings = {}, dict[str, Any]()
    for name, style in extended.styles.items():
        if isinstance(style, Manner):
            styles[name] = {"kind": "manner", **asdict(style)}
        else:
            styles[name] = {"kind": "table", "captions": style.captions, "own": list(style.own)}
            embeddings |= style.own
    if embeddings:
        store.write_embeddings(folder, embeddings)
    record = {"format_version": FORMAT_VERSION, "styles": styles}
    write_text(folder / STYLES_FILE, json.dumps(record, indent=1, ensure_ascii=False) + "\n")
    fields = {"architecture": content["architecture"], "styles": [*content["styles"], *styles]}
    write_model_json(folder, fields | {"extends": extends})
