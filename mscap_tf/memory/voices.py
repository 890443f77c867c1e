"""Voices in words: finding those that a user's words name, and filling in their captions."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from mscap_tf.memory.scenes import COUPLE, NONE, PERSON, Scenes, singular
from mscap_tf.memory.store import SHIPPED, shipped_rows

MAX_NAME_WORDS, SUBJECTS = 4, 3
OBJECT, PEOPLE_KINDS = "object", ("person", "athlete", "child", "people")

TO_A_NAME = (
    ("['\u2019]s\\b", ""),
    ("[^a-z0-9]+", " "),
    (r"\b(an?|the|slightly|completely|totally) ", ""),
    (r"(\w\w[^s ])s\b", r"\1"),
    # As one word, "not too cheesy" cannot be taken for "cheesy".
    (r"\b(not|no)( too| so| very| overly)? (\w+)", r"not\3"),
    # What someone goes on about is the habit, not that they go on.
    (r"\b((\w+ t|never) (shut up|stop talking)|on and on) about\b", "forever talk about"),
)
"""Applied to lower-case text, these leave bare words, with no articles, plurals or degrees."""

_CLAUSE = r"\b(who|whose|which|that|(with|alway|never|forever)( \w+){2}|\w\w+ing( \w+){3})\b.*"
"""In bare words, this finds what tells of a habit, as in "my aunt who keeps score"."""

SHORT = "short "
"""Before a kind, this names its caption for a tight word limit."""

_MANY = frozenset("two three four several cattle sheep deer geese mice teeth feet cacti".split())


class Voice(NamedTuple):
    """A row of the library, whose README explains it."""

    name: str
    tone: str
    flirts: bool
    everyday: bool
    leads: list[str]
    short: list[str]

    @property
    def by_kind(self) -> dict[str, list[str]]:
        """Its whole captions."""
        return _captions_by_kind(self.name)


class Subject(NamedTuple):
    """What fills a caption's slots.

    Attributes:
        thing: As in "a pug".
        name: The same with no article.
        short: What a short caption calls it. Those may sell or rate it, so a person is "this".
        number: Picks from `[is/are]`, as the replacement for a pattern with two groups.
        exact_kind: Which caption suits it best, if any does, as "owl".
        narrow_kind: The next best, if any, as "bird of prey".
        kind: The next, as "bird".
        broader_kind: Which suits almost anything, as "animal".
    """

    thing: str
    name: str
    short: str
    number: str
    exact_kind: str
    narrow_kind: str
    kind: str
    broader_kind: str


NO_SUBJECT = Subject("", "", "this", "", NONE, NONE, NONE, NONE)
"""Stands in for one that may not be named."""


class Named(NamedTuple):
    """As in "a tired museum guide". Where the words name no other mood, the role is both."""

    mood: Voice
    role: Voice


class Library(NamedTuple):
    """The voices, and how to find them in bare words.

    Attributes:
        voices: In the order of their numbers.
        names: Maps a phrase to its voice's number, and to its merit: the longer, the better.
        habits: The same, for the phrases of a clause.
        clause: A pattern. Replacing it by its first group leaves what comes before any clause.
    """

    voices: list[Voice]
    names: dict[str, tuple[int, int]]
    habits: dict[str, tuple[int, int]]
    clause: str

    def find(self, words: str) -> Named | None:
        text = " ".join(name_words(words))
        head = re.sub(self.clause, r"\1", text)
        named, votes = self._named(head), Counter[int]()
        for each in _namings(text[len(head) :] if named else text, self.habits):
            votes[each.voice] += each.merit
        if max(votes.values(), default=0) <= bool(named):  # One hint does not outweigh a name.
            return named
        habit = self.voices[max(sorted(votes), key=votes.__getitem__)]
        if not named:
            return Named(habit, habit)
        mood, role = named
        # A habit says more of an uncle than that he is one, but less of a pirate.
        if role.everyday or role.leads:
            return Named(mood if mood.leads else habit, habit)
        return Named(habit if habit.leads and not mood.leads else mood, role)

    def _named(self, text: str) -> Named | None:
        found = _namings(text, self.names)
        if not found:
            return None
        best = max(found)
        others = [
            each
            for each in found
            if each.voice != best.voice and (each.end <= best.start or each.start >= best.end)
        ]
        pair = sorted([best, max(others, default=best)], key=lambda each: each.start)
        first, second = (self.voices[each.voice] for each in pair)
        if first.leads:
            return Named(first, second)
        # Of two roles, the first colours the other, as in "an alien intern".
        return Named(second if second.leads else first, first)


class _Naming(NamedTuple):
    merit: int
    start: int
    end: int
    voice: int


def _namings(text: str, table: dict[str, tuple[int, int]]) -> list[_Naming]:
    words = text.split()
    return [
        _Naming(known[1], start, end, known[0])
        for start in range(len(words))
        for end in range(start + 1, min(len(words), start + MAX_NAME_WORDS) + 1)
        if (known := table.get(" ".join(words[start:end])))
    ]


def name_words(text: str) -> list[str]:
    text = text.lower()
    for pattern, replacement in TO_A_NAME:
        text = re.sub(pattern, replacement, text, flags=re.ASCII)
    return text.split()


@functools.cache
def library() -> Library:
    rows = shipped_rows("voices/voices.tsv")
    names: dict[str, tuple[int, int]] = {}
    for number, row in enumerate(rows):
        for place, words in enumerate(map(name_words, [row["voice"], *row["also"].split(",")])):
            name, merit = " ".join(words), 2 * len(words) + (not place)
            if merit > names.get(name, (0, 0))[1]:
                names[name] = number, merit
    # A name in a clause is only a hint, as in "my aunt who married a teacher".
    habits = {name: (number, merit // 2) for name, (number, merit) in names.items()}
    for number, row in enumerate(rows):
        for words in filter(None, map(name_words, row["habits"].split(","))):
            habits[" ".join(words)] = number, 1 + len(words)
    # "A wedding planner with no patience" has a clause, but "wedding" does not begin it.
    lookalikes = sorted(name for name in names if re.match(r"(\w+ )*\w+ing\b", name))
    clause = rf"\b({'|'.join(reversed(lookalikes))})\b|{_CLAUSE}"
    return Library(list(map(_voice, rows)), names, habits, clause)


def _voice(row: dict[str, str]) -> Voice:
    leads = [] if row["leads"] == NONE else row["leads"].split("|")
    short = _with_capitals(row["short"]).split("|")
    flirts, everyday = (row[each] == "yes" for each in ("flirts", "everyday"))
    return Voice(row["voice"], row["tone"], flirts, everyday, leads, short)


@functools.cache
def _captions_by_kind(voice: str) -> dict[str, list[str]]:
    """Only its own lines are parsed, as the tables are large and a job needs few voices."""
    by_kind: dict[str, list[str]] = {}
    for _, kind, caption in (e.split("\t") for e in _caption_lines().get(voice, "").splitlines()):
        by_kind.setdefault(kind, []).append(_with_capitals(caption))
    return by_kind


@functools.cache
def _caption_lines() -> dict[str, str]:
    lines: dict[str, str] = {}
    for path in sorted(SHIPPED.glob("voices/captions/*.tsv")):
        with path.open(encoding="utf-8") as file:
            for voice, own in itertools.groupby(file, lambda line: line.partition("\t")[0]):
                lines[voice] = lines.get(voice, "") + "".join(own)
    return lines


def _with_capitals(text: str) -> str:
    return re.sub(r"(^|\||[.!?] )\{[tn]", lambda start: start[0].upper(), text)


@functools.cache
def _by_scene(table: str) -> dict[str, dict[str, str]]:
    return {row["scene"]: row for row in shipped_rows(f"voices/{table}.tsv")}


def subject_of(scenes: Scenes, scene: int) -> Subject:
    is_person = scenes.tags[scene] in (PERSON, COUPLE)
    rows = (_by_scene("kinds").get(scenes.texts[each]) for each in scenes.upwards(scene))
    kinds = [each["kind"] for each in rows if each and (each["kind"] in PEOPLE_KINDS) == is_person]
    kinds = kinds or [PERSON if is_person else OBJECT]
    row = _by_scene("narrow_kinds").get(scenes.texts[scene], {})
    thing = row.get("subject") or (scenes.texts[scene] if is_person else scenes.subject(scene))
    thing = thing.replace("\\", "\\\\")  # It will be a pattern's replacement.
    head = thing.partition(" of ")[0].split()
    is_many = head[0] not in ("a", "an") and (singular(head[-1]) != head[-1] or _MANY & {*head})
    is_many = is_many or any(map(scenes.is_a_thing, re.findall(r"(\w+) and ", " ".join(head))))
    return Subject(
        thing,
        name=re.sub(r"(^|(?<= and ))(an?|the) ", "", thing),
        short=NO_SUBJECT.short if is_person else thing,
        number=r"\2" if is_many else r"\1",
        exact_kind=row.get("exact", NONE),
        narrow_kind=row.get("kind", NONE),
        kind=kinds[0],
        broader_kind=PERSON if is_person else "animal" if "animal" in kinds else OBJECT,
    )


def filled(frame: Any, subject: Subject, replace: Callable[..., Any], capital: Any) -> Any:
    """It takes a string with `re.sub`, or a tensor of strings with TensorFlow's equivalent."""
    frame = replace(r"\[([^/\]]*)/([^\]]*)\]", subject.number, frame)
    for slot, words in ("thing", subject.thing), ("name", subject.name):
        frame = replace(rf"\{{{slot}\}}", words, frame)
        frame = replace(rf"\{{{slot.capitalize()}\}}", capital(words), frame)
    return frame


def kinds_in_order(subjects: Sequence[Subject]) -> list[tuple[str, Subject]]:
    kinds = [
        (kind, each)
        for each in subjects[:SUBJECTS]
        for kind in (each.exact_kind, each.narrow_kind, each.kind)
    ]
    for each in subjects[:1]:
        last = each.broader_kind, SHORT + each.kind, SHORT + each.broader_kind
        kinds += [(kind, each) for kind in last]
    return kinds


def captions(
    named: Named,
    recalled: Sequence[str],
    subjects: Sequence[Subject],
    *,
    turn: int,
    freshest_first: Callable[[Iterable[str]], list[str]],
    is_allowed: Callable[[str], bool],
) -> dict[str, str]:
    """Maps each caption, best first, to the same without the mood's lead.

    `recalled` is in the role's tone, if it has one. `turn` decides which phrase comes first.
    """
    mood, role = named
    frames = [
        (own, subject)
        for kind, subject in kinds_in_order(subjects)
        for own in _turned(role.by_kind.get(kind, []), turn)
    ]
    for each in *subjects[:1], NO_SUBJECT:
        frames += [(own, each._replace(thing=each.short)) for own in _turned(role.short, turn)]
    texts = [*recalled, *(filled(e, subject, re.sub, _capital) for e, subject in frames)]
    leads = freshest_first(_turned(mood.leads, turn)) if mood is not role else []
    found: dict[str, str] = {}
    for text in texts:
        if whole := next(filter(is_allowed, [*(f"{lead} {text}" for lead in leads), text]), ""):
            found.setdefault(whole, text)
    return found


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _turned(texts: Sequence[str], turn: int) -> list[str]:
    return [texts[(turn + place) % len(texts)] for place in range(len(texts))]
