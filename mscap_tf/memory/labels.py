"""What the critic learns from. `experiments/critic/README.md` has the format."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mscap_tf.data.text_files import parse_json, read_text
from mscap_tf.errors import InputError
from mscap_tf.memory.critic import GRADES
from mscap_tf.memory.matching import Offer

LABELS_FILE, OFFERS_FILE = "labels.tsv", "offers.jsonl"
HEADER = "photo\tsplit\tgrade\ttext"
LEARNING, VALIDATION = "learning", "validation"
_GRADES = set(map(str, range(GRADES + 1)))


class Labels(NamedTuple):
    """Photos go by their paths under the data folder.

    Attributes:
        grades: By photo, then by text. A scene is written as a sentence.
        validation: The photos that are not learned from.
        offers: For some photos, the scenes that SmolVLM was asked about, and what it offered.
    """

    grades: dict[str, dict[str, int]]
    validation: set[str]
    offers: dict[str, tuple[list[str], Offer]]


def read_labels(folder: Path) -> Labels:
    labels, path = Labels(defaultdict(dict), set(), {}), folder / LABELS_FILE
    for number, line in enumerate(read_text(path).splitlines(), 1):
        match line.split("\t"):
            case _ if line in ("", HEADER):
                pass
            case [photo, split, grade, text] if (
                split in (LEARNING, VALIDATION) and grade in _GRADES
            ):
                labels.grades[photo][text] = int(grade)
                labels.validation.update([photo] * (split == VALIDATION))
            case _:
                raise InputError(
                    f"{path}: line {number}: needs a photo, {LEARNING} or {VALIDATION}, "
                    f"a grade from 0 to {GRADES} and a text, split by tabs"
                )
    path = folder / OFFERS_FILE
    for number, row in parse_json(read_text(path), path):
        try:
            numbers = (np.float32(row[name]) for name in Offer._fields[1:])
            labels.offers[row["photo"]] = row["scenes"], Offer(row["texts"], *numbers)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: line {number}: is not an offer ({error!r})") from error
    return labels
