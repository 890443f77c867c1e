"""The training text: scenes, and sentence patterns to fill for them. Its README has the format."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple

from mscap_tf.data.text_files import read_text
from mscap_tf.errors import InputError

_SLOT = re.compile(r"\{(\w+)\}")
_BY_NUMBER = re.compile(r"\[([^|\]]*)\|([^\]]*)\]")
_SENTENCE_START = re.compile(r"(?:^|[.!?] )[a-z]")


@dataclass(frozen=True)
class Scene:
    kind: str
    scene: str
    short: str
    subject: str
    number: str
    doing: str = ""
    topic: str = ""
    context: str = ""
    in_context: str = ""
    name: str = ""
    note: str = ""

    @property
    def noun(self) -> str:
        return re.sub(r"^an? ", "", self.subject)

    def fill(self, pattern: str) -> str | None:
        """Returns the pattern said of this scene, or None if it has a slot that this lacks."""
        many = self.number == "many"
        slots = {
            "this": self.name or (self.noun and f"{'these' if many else 'this'} {self.noun}"),
            "the": self.name or (self.noun and f"the {self.noun}"),
            "a": self.name or self.subject,
            "noun": "" if self.name else self.noun,
            "doing": self.doing,
            "topic": self.topic,
        }
        if not all(slots.get(slot) for slot in _SLOT.findall(pattern)):
            return None
        text = _BY_NUMBER.sub(lambda match: match[1 + many], pattern)
        text = _SLOT.sub(lambda match: slots[match[1]], text)
        if self.name and self.name not in text:
            leads = self.doing and self.doing not in text
            text = (
                f"{self.name} {self.doing}. {text}" if leads else f"{text} Featuring {self.name}."
            )
        return _SENTENCE_START.sub(lambda match: match[0].upper(), f"{text} {self.note}".strip())


class Corpus(NamedTuple):
    """Everything that the adapter learns from.

    Attributes:
        scenes: Each is captioned in every style.
        patterns: By style, then by a kind of scene or a form such as "short".
        voices: Patterns by a voice's description.
        reverse: Sentences, each with the scene behind it and its subject.
        descriptions: By a photo's file name.
    """

    scenes: list[Scene]
    patterns: dict[str, dict[str, list[str]]]
    voices: dict[str, list[str]]
    reverse: list[list[str]]
    descriptions: dict[str, str]


def read_corpus(folder: Path) -> Corpus:
    columns = [field.name for field in fields(Scene)]
    corpus = Corpus(
        [Scene(*row) for row in _rows(folder, "scenes*", columns)],
        {},
        {},
        list(_rows(folder, "reverse*", ["sentence", "scene", "subject"])),
        {row[0]: row[1] for row in _rows(folder, "descriptions*", ["photo", "description"])},
    )
    for kind, style, pattern in _rows(folder, "patterns*", ["kind", "style", "pattern"]):
        corpus.patterns.setdefault(style, {}).setdefault(kind, []).append(pattern)
    for form, style, pattern in _rows(folder, "forms*", ["form", "style", "pattern"]):
        corpus.patterns.setdefault(style, {}).setdefault(form, []).append(pattern)
    for voice, pattern in _rows(folder, "voices*", ["voice", "pattern"]):
        corpus.voices.setdefault(voice, []).append(pattern)
    if not (corpus.scenes and corpus.patterns):
        raise InputError(f"{folder}: is not a corpus: it needs scenes*.tsv and patterns*.tsv")
    return corpus


def _rows(folder: Path, name: str, columns: list[str]) -> Iterator[list[str]]:
    for path in sorted(folder.glob(f"{name}.tsv")):
        lines = read_text(path).splitlines()
        table = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE, restval="")
        if missing := [column for column in columns if column not in (table.fieldnames or ())]:
            raise InputError(f"{path}: has no column named {missing[0]}: are they split by tabs?")
        yield from ([row[column].strip() for column in columns] for row in table)
