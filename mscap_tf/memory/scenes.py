"""The memory's tables: scenes, their captions and their words. Its README has the format."""

import csv
import functools
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mscap_tf.data.tables import trimmed
from mscap_tf.data.text_files import read_text, tidy
from mscap_tf.errors import InputError
from mscap_tf.memory import tact

COLUMNS = ["scene", "general", "tag"]
NONE, PERSON, COUPLE, GENTLE, COMFORT = TAGS = "-", "person", "couple", "gentle", "comfort"

MAX_WORDS = 16
"""How many of a text's words are compared. `word_ids` pads with 0."""

WORD = "[a-z\xe0-\xff]+"
SMALL_WORDS = frozenset(
    """
    a an the s of in on at to for from with and or by is are it its his her their there this that
    some as while we i can see image picture photo shows which
    """.split()
)
_PLURAL_ENDINGS = ("(?<=..)ies$", "y"), ("(ch|sh|x|ss|to)es$", r"\1"), ("(?<=..[^su])s$", "")
_AFTER_SUBJECT = re.compile(
    r",| (?=(?:in|on|at|to|for|from|with|by|beside|near|under|over|behind|through|next|against|as"
    r"|along|among|around|between|above|below|across|inside|outside|into|asleep|indoors|outdoors"
    r"|full|made|seen|lit|held|laid|left|set|\w{3,}ing|\w{3,}ed)(?: |$))"
)
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman"}


class Scenes:
    """Scenes are numbered in the order of their first lines.

    Attributes:
        texts: Each scene's words, in lower case.
        sentences: The same as written, as a factual caption.
        general: The number of the broader scene above each, or its own if there is none.
        tags: Each scene's tag.
        captions: By style, one for each line of the tables.
        line_scenes: The scene of each line.
        spellings: The id of each known word, which its plural shares.
        words: Each scene's word ids, [scenes, MAX_WORDS].
        implied_words: The same, with those of the two scenes above it: a pug is also a dog.
        scene_words: By word id, the id that a scene would use: "child" for "boy".
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        rows = list(_rows(folder))
        if not rows:
            raise InputError(f"{folder}: has no .tsv table of scenes")
        first: dict[str, dict[str, str]] = {}
        for row in rows:
            first.setdefault(row["scene"].lower(), row | {"general": row["general"].lower()})
        self.texts = list(first)
        self.sentences = [f"{e['scene'][0].upper()}{e['scene'][1:]}." for e in first.values()]
        numbers = {text: number for number, text in enumerate(first)}
        if unknown := {row["general"] for row in first.values()} - {NONE, *numbers}:
            raise InputError(f"{folder}: the general scene {min(unknown)!r} has no line of its own")
        self.general = np.asarray(
            [numbers.get(row["general"], numbers[t]) for t, row in first.items()], np.int32
        )
        self.tags = np.array([row["tag"] for row in first.values()])
        if COMFORT not in self.tags:
            raise InputError(f"{folder}: needs a scene tagged {COMFORT}, for words of sympathy")
        styles = list(rows[0])[len(COLUMNS) :]
        self.captions = {style: [row[style] for row in rows] for style in styles}
        self.line_scenes = np.asarray([numbers[row["scene"].lower()] for row in rows], np.int32)

        named = [*tact.ADULTS, *tact.CHILDREN, *_IRREGULAR]
        self.spellings = _spellings([*re.findall(WORD, " ".join(first)), *sorted(named)])
        self.scene_words = np.arange(max(self.spellings.values()) + 1, dtype=np.int32)
        for words, word in (tact.ADULTS, "person"), (tact.CHILDREN, "child"):
            self.scene_words[[self.spellings[each] for each in words]] = self.spellings[word]
        self.words = self.word_ids(self.texts)
        above = self.words[self.general], self.words[self.general[self.general]]
        self.implied_words = np.hstack([self.words[:, :6], *(each[:, :3] for each in above)])

    def word_ids(self, texts: Sequence[str]) -> np.ndarray:
        """Returns [texts, MAX_WORDS]. An unknown word gets an id past those of `scene_words`."""
        ids = np.zeros((len(texts), MAX_WORDS), np.int32)
        for row, text in zip(ids, texts, strict=True):
            words = [each for each in re.findall(WORD, text.lower()) if each not in SMALL_WORDS]
            for place, word in enumerate(words[:MAX_WORDS]):
                unknown = len(self.scene_words) + zlib.crc32(word.encode()) // 4
                row[place] = self.spellings.get(word, unknown)
        return ids

    def subject(self, scene: int) -> str:
        """What a scene is of: "a cat", for "a cat asleep on a laptop"."""
        text = self.texts[scene]
        cuts = (text[: each.start()] for each in _AFTER_SUBJECT.finditer(text))
        # "A yellow building" does not end at "yellow".
        return next((each for each in cuts if self.is_a_thing(each.split()[-1])), text)

    def upwards(self, scene: int) -> list[int]:
        """The scene, and then each broader one above it."""
        found = [scene]
        while (above := int(self.general[found[-1]])) not in found:
            found.append(above)
        return found

    def is_a_thing(self, word: str) -> bool:
        """Whether it is the subject of any scene."""
        return self.spellings.get(word) in self._things

    @functools.cached_property
    def _things(self) -> set[int]:
        bare = (each for each in self.texts if not _AFTER_SUBJECT.search(each))
        return {self.spellings.get(each.split()[-1], 0) for each in bare}

    def with_any(self, words: str) -> np.ndarray:
        """Which scenes name one of these words, or lie under a scene that does."""
        ids = [self.spellings.get(each, -1) for each in words.split()]
        return np.isin(self.implied_words, ids).max(axis=1)


def _spellings(words: Sequence[str]) -> dict[str, int]:
    ids: dict[str, int] = {}
    spellings = {}
    for word in dict.fromkeys(words):
        spellings[word] = ids.setdefault(singular(word), len(ids) + 1)
    for one, number in ids.items():
        for each in one, f"{one}s", f"{one}es", f"{one[:-1]}ies":
            if singular(each) == one:
                spellings.setdefault(each, number)
    return spellings


def singular(word: str) -> str:
    for ending, replacement in _PLURAL_ENDINGS if word.endswith("s") else ():
        if (changed := re.sub(ending, replacement, word)) != word:
            return changed
    return _IRREGULAR.get(word, word)


def _rows(folder: Path) -> Iterator[dict[str, str]]:
    header = None
    for path in sorted(folder.glob("*.tsv")):
        table = csv.reader(io.StringIO(read_text(path)), delimiter="\t")
        rows = filter(None, (trimmed(list(map(tidy, row))) for row in table))
        own = [name.lower() for name in next(rows, [])]
        if own[: len(COLUMNS)] != COLUMNS or own != (header := header or own):
            raise InputError(
                f"{path}: its first line must be {', '.join(COLUMNS)} and the same styles as in "
                "the other tables, split by tabs"
            )
        for cells in rows:
            if len(cells) != len(own) or not all(cells) or cells[2] not in TAGS:
                raise InputError(
                    f"{path}: line {table.line_num}: needs {len(own)} cells, none of them empty, "
                    f"and one of the tags {' '.join(TAGS)}"
                )
            yield dict(zip(own, cells, strict=True))
