"""Human evaluation: a blind rating page with its key, and tables from the saved answers."""

import hashlib
import json
import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from mscap_tf.data.json_files import read_record
from mscap_tf.data.records import Sentence
from mscap_tf.errors import InputError
from mscap_tf.evaluation.tables import Table
from mscap_tf.files import write_text
from mscap_tf.media.folders import CLIP_SUFFIXES
from mscap_tf.media.thumbnails import clip_address, thumbnail_address
from mscap_tf.pages import render

FORMAT_VERSION = 1
SCALES = ("fluency", "relevance", "style")
PAGE_FILE, KEY_FILE = "page.html", "key.json"


def write_study(
    folder: Path,
    systems: Mapping[str, Sequence[Sentence]],
    media: Mapping[str, Path],
    count: int,
    seed: int,
) -> None:
    """Draws `count` of the photos that every system captioned. Only the key names the systems."""
    if (folder / KEY_FILE).exists():
        raise InputError(f"{folder}: already holds a study, whose answers need its key")
    shared = set(media).intersection(*({c.photo_id for c in each} for each in systems.values()))
    if not shared:
        raise InputError("no photo or clip in the folder has a caption from every system")
    chance = random.Random(seed)
    items: list[dict[str, Any]] = []
    key = []
    for photo in chance.sample(sorted(shared), min(count, len(shared))):
        rows = [(name, c) for name, each in systems.items() for c in each if c.photo_id == photo]
        chance.shuffle(rows)
        is_clip = media[photo].suffix.lower() in CLIP_SUFFIXES
        if not (address := (clip_address if is_clip else thumbnail_address)(media[photo])):
            raise InputError(f"{media[photo]}: cannot be read")
        items.append({"media": address, "captions": [caption for _, caption in rows]})
        key.append(
            [{"id": photo, "system": n, "style": c.style, "caption": c.text} for n, c in rows]
        )
    study = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]
    page = render("ratings.html", items=items, scales=SCALES, study=study)
    write_text(folder / PAGE_FILE, "".join(page))
    content = {"format_version": FORMAT_VERSION, "study": study, "items": key}
    write_text(folder / KEY_FILE, json.dumps(content, indent=1))


def tally(folder: Path, answer_files: Sequence[Path]) -> Table:
    """Mean ratings (MSCap's Table 4) and shares of the votes (StyleNet's Tables 2 and 3)."""
    key = _read(folder / KEY_FILE, "items", FORMAT_VERSION)
    labels = [[f"{each['system']}, {each['style']}" for each in item] for item in key["items"]]
    ratings: dict[tuple[str, str], list[int]] = defaultdict(list)
    votes: Counter[str] = Counter()
    for path in answer_files:
        saved = _read(path, "answers")
        if saved["study"] != key["study"]:
            raise InputError(f"{path}: answers another study than the one in {folder}")
        try:
            for name, value in saved["answers"].items():
                item, *question = name.split("/")
                if question == ["best"]:
                    votes[labels[int(item)][value]] += 1
                elif value in range(4) and question[1] in SCALES:
                    ratings[labels[int(item)][int(question[0])], question[1]].append(value)
                else:
                    raise ValueError(name)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path}: has an answer that the page does not offer") from error

    rows = [["", *SCALES, "ratings", "most attractive"]]
    for label in sorted({label for item in labels for label in item}):
        own = [ratings[label, scale] for scale in SCALES]
        means = [f"{fmean(each):.2f}" if each else "-" for each in own]
        share = f"{votes[label] / votes.total():.1%}" if votes else "-"
        rows.append([label, *means, str(sum(map(len, own))), share])
    return Table(f"{len(answer_files)} raters, {votes.total()} votes", rows)


def _read(path: Path, field: str, version: int | None = None) -> dict[str, Any]:
    record = read_record(path, version)
    if not {"study", field} <= record.keys():
        raise InputError(f"{path}: has no {field} of a study")
    return record
