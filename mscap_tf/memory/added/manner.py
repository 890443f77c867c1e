"""A manner: how someone writes, given to captions whose ideas are recalled from the memory."""

import random
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mscap_tf.data.words import has
from mscap_tf.errors import InputError
from mscap_tf.memory import tact
from mscap_tf.memory.added.spelling import HABITS, respelled
from mscap_tf.memory.added.style import ANYTHING, LAST_RESORT_COST, Wording
from mscap_tf.memory.scenes import COMFORT, GENTLE, NONE, Scenes
from mscap_tf.memory.store import in_tone, registers

SLOT = "{}"
"""Stands for the caption in a pet phrase."""

_TONE_COST = 400
"""A caption in the first tone is worth more than a slightly closer scene in the next."""

_PLAINEST_REGISTER = "wry"
_GLAD = re.compile(r"\b(?:good|joy|happy|grateful|lovely|best|favou?rite|perfect)\b", re.IGNORECASE)
"""A glad opening would jar with a complaint."""

_STATEMENT = re.compile(
    r"(?:The|An?|Every\w*|No\w*|Some\w*|Even the|There|This|It|One) "
    r"(?:[\w-]+ ){0,4}(?:is|are|has|have|was|will|can|never|always) [^:.?!]+\."
)
"""Only such a caption can follow "Members are reminded that"."""


_BEGINS_PLAINLY = re.compile(r"(?:I|We|The|This|It|There|An?)\b")
"""After a bare "Well" or "So", another opening could be misread."""

_CLOSING_QUESTION = re.compile(r"(?<=[.!]) [^.!?]+\?$")


@dataclass(frozen=True)
class Manner:
    """It is stored as it stands, for its owner to read and edit.

    Attributes:
        register: The kind of writing, for the reader's information.
        tones: The registers, or styles of the memory, that it takes captions from, best first.
        habits: Names from `spelling.HABITS`.
        endings: How many posts end in each way: a stop, then E for each emoji and # for each tag.
        emoji: How often each is used.
        pictures_its_subject: Whether it also uses any emoji that shows what a post is about.
        hashtags: How often each is used. Kisses count as one.
        subjects: For an emoji or hashtag that is about something, the words that a scene must have.
        phrases: How often each is used. It has `SLOT`.
        phrase_rate: The share of captions that get one.
        question_rate: The share that keep a closing question, where they could do without it.
        seed: Decides which caption gets which phrase and ending.
    """

    register: str
    tones: list[str]
    habits: list[str]
    endings: dict[str, int]
    emoji: dict[str, int]
    pictures_its_subject: bool
    hashtags: dict[str, int]
    subjects: dict[str, str]
    phrases: dict[str, int]
    phrase_rate: float
    question_rate: float
    seed: int

    embeddings = np.zeros((0, 0), np.float32)

    def __post_init__(self) -> None:
        counts = [self.endings, self.emoji, self.hashtags, self.phrases]
        if not all(each > 0 for own in counts for each in own.values()) or not self.endings:
            raise ValueError("it needs an ending, and every count must be above 0")
        if not (self.tones and 0 <= self.phrase_rate <= 1):
            raise ValueError("it needs a tone, and a phrase_rate from 0 to 1")
        if unknown := {*self.habits} - HABITS.keys():
            raise ValueError(f"{min(unknown)!r} is not among the habits: {', '.join(HABITS)}")

    @property
    def is_a_lovers(self) -> bool:
        return bool(has(self.tones[0], tact.FLIRTING))

    def wordings(self, scenes: Scenes, line: int) -> list[Wording]:
        for_anything = registers()[ANYTHING]
        if unknown := {*self.tones} - {*scenes.captions, *for_anything}:
            raise InputError(f"an added style has the unknown tone {min(unknown)!r}")
        if line >= len(scenes.line_scenes):
            caption = for_anything.get(self.tones[0], for_anything[_PLAINEST_REGISTER])
            return [self._wording(caption, scenes, None, -LAST_RESORT_COST)]
        scene, found = scenes.line_scenes[line], list[Wording]()
        is_sad = scenes.tags[scene] in (GENTLE, COMFORT)
        # The memory's own styles come last, for a scene that these tones have nothing for.
        for place, tone in enumerate([*self.tones, *scenes.captions]):
            if found and place >= len(self.tones):
                break
            if is_sad and tone not in scenes.captions:
                continue
            if not (is_sad or self.is_a_lovers) and has(tone, tact.FLIRTING):
                continue
            caption, merit = in_tone(scenes, tone, line), -_TONE_COST * place
            if caption and is_sad:
                found.append(Wording(plain := respelled(caption, self.habits), plain, merit))
            elif caption:
                found.append(self._wording(caption, scenes, scene, merit))
        return found

    def _wording(self, caption: str, scenes: Scenes, scene: int | None, merit: int) -> Wording:
        plain, draw = respelled(caption, self.habits), random.Random(f"{self.seed} {caption}")
        text = "" if scene is None else scenes.texts[scene]
        shown = set() if scene is None else set(scenes.implied_words[scene])
        [ending] = draw.choices(list(self.endings), list(self.endings.values()))
        emoji, hashtags = (
            self._marks(counts, ending.count(sign), scenes, shown, draw)
            for counts, sign in ((self.emoji, "E"), (self.hashtags, "#"))
        )
        pictured = registers().get(text, {}).get("emoji", NONE)
        if self.pictures_its_subject and pictured != NONE:
            emoji = list(dict.fromkeys([pictured, *emoji]))[: ending.count("E")]
        before = _CLOSING_QUESTION.sub("", caption)
        said, own = map(set, scenes.word_ids([before, text]))
        if draw.random() >= self.question_rate and said & own - {0}:
            caption = before
        phrases = {each: uses for each, uses in self.phrases.items() if _can_take(each, caption)}
        if phrases and draw.random() < self.phrase_rate:
            caption = _set_in(draw.choices(list(phrases), list(phrases.values()))[0], caption)
        caption = re.sub(r"(?<!\.)\.$", ending.rstrip("E#"), caption)
        return Wording(" ".join([respelled(caption, self.habits), *emoji, *hashtags]), plain, merit)

    def _marks(
        self,
        counts: Mapping[str, int],
        count: int,
        scenes: Scenes,
        shown: set[int],
        draw: random.Random,
    ) -> list[str]:
        """Those about the scene come first. The rest are drawn, with odds on the favourites."""

        def is_shown(mark: str) -> bool:
            return any(scenes.spellings.get(each) in shown for each in self.subjects[mark].split())

        fitting = [each for each in counts if each not in self.subjects or is_shown(each)]
        order = {each: draw.expovariate(counts[each] ** 1.5) for each in fitting}
        about = sorted(order.keys() & self.subjects.keys(), key=order.__getitem__)[:1]
        chosen = dict.fromkeys([*about, *sorted(fitting, key=order.__getitem__)])
        return sorted(list(chosen)[:count], key=lambda each: -counts[each])


def _can_take(phrase: str, caption: str) -> bool:
    before, slot, after = phrase.partition(SLOT)
    if not slot or (_GLAD.search(before) and not _GLAD.search(caption)):
        return False
    if before.endswith("that "):
        return bool(_STATEMENT.fullmatch(caption))
    if re.search(r"\w $", before) and not _BEGINS_PLAINLY.match(caption):
        return False
    says_it = phrase.replace(SLOT, "").strip(" ,.!:").lower() in caption.lower()
    return not (says_it or (":" in before and ":" in caption) or (after and caption[-1] != "."))


def _set_in(phrase: str, caption: str) -> str:
    before, _, after = phrase.partition(SLOT)
    if re.search(r"[\w,] $", before) and not re.match(r"I\b|[A-Z]{2}", caption):
        caption = caption[0].lower() + caption[1:]
    return before + (caption[:-1] if after.startswith(",") else caption) + after
