"""Learns a manner from someone's posts, by counting."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import regex

from mscap_tf.data.politeness import NEVER, NOT_OF_PEOPLE
from mscap_tf.data.words import has
from mscap_tf.memory import tact
from mscap_tf.memory.added.manner import SLOT, Manner
from mscap_tf.memory.added.spelling import LOWER_CASE, habits_of
from mscap_tf.memory.added.style import ANYTHING
from mscap_tf.memory.scenes import Scenes
from mscap_tf.memory.store import registers

_EMOJI = r"(?=[\p{Extended_Pictographic}\p{Regional_Indicator}])(?![\xa9\xae\u2122])\X"
_HASHTAG = r"(?<![\w&/])#\w*\p{L}\w*|(?<= )(?:x{1,4}|xo(?:xo)*)$"  # or kisses at the end
_MARK = regex.compile(f"{_EMOJI}|{_HASHTAG}")
_FOR_ANY_PHOTO = re.compile(
    r"^(?!BROKEN|COUPLE|ANATOMICAL).*HEART"
    r"|^SMILING FACE(?! WITH HORNS)|^GRINNING FACE|^WHITE SMILING|SPARKLES|TEARS OF JOY|STAR\b"
    r"|CLAPPING|RAISING BOTH|FOLDED HANDS|THUMBS UP|FLEXED|SEE-NO-EVIL|UPSIDE-DOWN"
)
"""The Unicode names of emoji that suit any subject."""

_NEVER_A_SIGNATURE = re.compile(
    "[\u2615\U0001f336\U0001f344-\U0001f37f\U0001f400-\U0001f43f\U0001f440-\U0001f48b\U0001f525"
    "\U0001f600-\U0001f644\U0001f910-\U0001f92f\U0001f940-\U0001f9ae\U0001f9c0-\U0001f9cb"
    "\U0001fad0-\U0001fadf]"
)
"""A signature is a mark so frequent that it may go on any photo. These emoji never are, as food,
animals, bodies, flames and faces would say something of what is pictured.
"""

_ALSO_SHOWS = {
    "beverage": "coffee tea mug",
    "paw": "dog cat",
    "shortcake": "cake",
    "cheese": "cheese",
    **dict.fromkeys(["blossom", "bouquet", "tulip"], "flower"),
    **dict.fromkeys(["herb", "seedling"], "plant"),
}
_OF_ITS_DAY = re.compile(
    r"[\d$\xa3\u20ac@]|\w\.\w|\b(?:\w+day|tonight|tomorrow|morning|afternoon|evening|night|week\w*"
    r"|month\w*|year|noon|spring|summer|autumn|fall|winter|christmas|xmas|easter|halloween|january"
    r"|february|march|april|june|july|august|september|october|november|december|sale|off|free"
    r"|sold|new)s?\b"
)
"""Prices, addresses, dates and offers, none of which would be true of another post."""

_OF_SOMEONE = r"\b(?:he|she|they|him|her|them|his|their|was|were)\b"
_NEEDS_ITS_POST = (
    r"\b(?:those|these|both|either|too|so|also|still|one|then|there|it|that|i|my|me)\b"
)
_OPENING = re.compile(
    r"(?:\S+ ){0,3}\S+[:,] |(?:\S+ ){1,3}(?:\w+ed|notes?) that "
    r"|(?:well|oh|ooh|honestly|so|ok|okay|anyway|apparently|alas|truly|frankly) ",
    re.IGNORECASE,
)

_REGISTERS = Path(__file__).with_name("registers.json")
"""Model-written kinds of writing: their cues, and the tones that they take captions from.

One that has no captions of its own also has stock phrases.
"""

_MIN_CUES, _LONG_SENTENCE = 0.3, 18
_OWN_PHRASE_WEIGHT, _MIN_PICTURING_EMOJI = 3, 3


def learn_manner(posts: Sequence[str], scenes: Scenes, seed: int) -> Manner:
    bodies = [" ".join(_MARK.sub("", each).split()) for each in posts]
    habits, (name, register) = habits_of(bodies), _register(posts)
    emoji, emoji_subjects = _emoji(posts, scenes)
    hashtags, hashtag_subjects = _hashtags(posts, scenes)
    harmless = set(_tokens(" ".join([register["cues"], *register["phrases"]])))
    own = _phrases([_MARK.sub("\n", each) for each in posts], scenes, harmless)
    phrases = {each: _OWN_PHRASE_WEIGHT * count for each, count in own.items()}
    rate = round(min(1, own.total() / len(posts)), 2)
    # Where nothing in the typing marks a style out, only phrases can, and a few would soon tire.
    is_signed = 2 * sum(bool(_MARK.search(each)) for each in posts) > len(posts)
    if register["phrases"] and not (is_signed or LOWER_CASE in habits):
        phrases, rate = dict.fromkeys(register["phrases"], 1) | phrases, 1
    picturing = _uses(_EMOJI, posts).keys() & {row["emoji"] for row in registers().values()}
    known = {*scenes.captions, *registers()[ANYTHING]}
    return Manner(
        register=name,
        tones=[each for each in register["tones"] if each in known] or list(scenes.captions),
        habits=habits,
        endings=dict(Counter(map(_ending, posts)).most_common()),
        emoji=emoji,
        pictures_its_subject=len(picturing) >= _MIN_PICTURING_EMOJI,
        hashtags=hashtags,
        subjects=emoji_subjects | hashtag_subjects,
        phrases=phrases,
        phrase_rate=rate,
        question_rate=round(sum("?" in each for each in posts) / len(posts), 2),
        seed=seed,
    )


def _tokens(text: str) -> list[str]:
    """Words, endings such as 'll, and the punctuation that marks a way of talking."""
    return re.findall(r"'?[^\W\d_]+|[?:;]", text.lower().replace("\u2019", "'"))


def _register(posts: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The one with the most cues to a post, or else the first, which has none."""
    kinds = json.loads(_REGISTERS.read_bytes())
    seen = []
    for post in posts:
        longest = max(len(each.split()) for each in re.split(r"[.!?] ", post))
        signs = {
            "<marked>": _MARK.search(post),
            "<kisses>": re.search(" x+$", post),
            "<lower>": post[0].islower(),
            "<long>": longest >= _LONG_SENTENCE,
            "!": "!" in post,
        }
        seen.append({*_tokens(post), *(sign for sign, is_there in signs.items() if is_there)})

    def cues_to_a_post(name: str) -> float:
        cues = set(kinds[name]["cues"].split())
        return sum(min(2, len(each & cues)) for each in seen) / len(seen) if cues else _MIN_CUES

    name = max(kinds, key=cues_to_a_post)
    return name, kinds[name]


def _ending(post: str) -> str:
    stop = re.search(r"(?:\.{3}|[.!\u2026]{0,3})$", _MARK.sub("", post).rstrip("\"'\u201d) "))
    assert stop
    counts = (len(regex.findall(each, post)) for each in (_EMOJI, _HASHTAG))
    is_question = _MARK.sub("", post).rstrip().endswith("?")
    return "." * is_question + stop[0] + "".join(map(str.__mul__, "E#", counts))


def _emoji(posts: Sequence[str], scenes: Scenes) -> tuple[dict[str, int], dict[str, str]]:
    """Returns the counts and subjects of those that can be used again."""
    counts, subjects = {}, {}
    for emoji, count in _uses(_EMOJI, posts).most_common():
        name = unicodedata.name(emoji[0], "")
        is_signature = 6 * count >= len(posts) and not _NEVER_A_SIGNATURE.match(emoji)
        words = name.lower().removesuffix(" face").split()
        things = [_ALSO_SHOWS[each] for each in words if each in _ALSO_SHOWS]
        things += [each for each in words[-1:] if scenes.is_a_thing(each)]
        if is_signature or _FOR_ANY_PHOTO.search(name):
            counts[emoji] = count
        elif things and not re.search(" WITH |SIGN|BROKEN", name):
            counts[emoji], subjects[emoji] = count, things[0]
    return counts, subjects


def _hashtags(posts: Sequence[str], scenes: Scenes) -> tuple[dict[str, int], dict[str, str]]:
    counts, subjects = {}, {}
    for place, (tag, count) in enumerate(_uses(_HASHTAG, posts).most_common()):
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", tag.lstrip("#")).lower()
        # In #shopdog the words run together, and the last is the longest ending that is known.
        last = words.rpartition(" ")[2]
        endings = [last] if " " in words else [last[n:] for n in range(len(last) - 2)]
        noun = next((each for each in endings if each in scenes.spellings), "")
        is_signature = 2 * count >= len(posts) or (not place and 4 * count >= len(posts))
        if is_signature and not (noun == words and scenes.is_a_thing(noun)):
            counts[tag] = count
        elif _OF_ITS_DAY.search(words) or "day" in words or not _is_kind(words):
            continue
        elif scenes.is_a_thing(noun):
            counts[tag], subjects[tag] = count, noun
        elif count >= 3:
            counts[tag] = count
    return counts, subjects


def _uses(pattern: str, posts: Sequence[str]) -> Counter[str]:
    return Counter(each for post in posts for each in dict.fromkeys(regex.findall(pattern, post)))


def _phrases(posts: Sequence[str], scenes: Scenes, harmless: set[str]) -> Counter[str]:
    """Those that come more than once, and last sentences that have only `harmless` words."""
    found: dict[str, list[str]] = {}
    for post in posts:
        for phrase in dict.fromkeys(_candidates(post)):
            found.setdefault(" ".join(_tokens(phrase)), []).append(phrase)
    phrases = Counter[str]()
    for words, uses in found.items():
        phrase = Counter(uses).most_common(1)[0][0]
        if _OF_ITS_DAY.search(phrase.lower()) or has(words, _OF_SOMEONE) or not _is_kind(words):
            continue
        names_a_thing = ":" not in words and any(
            map(scenes.is_a_thing, {*words.split()} - harmless)
        )
        is_habit = len(uses) >= max(2, len(posts) / 50) and not names_a_thing
        stands_alone = phrase.startswith(f"{SLOT} ") and not has(words, _NEEDS_ITS_POST)
        if words and (is_habit or (stands_alone and " " in words and harmless >= {*words.split()})):
            phrases[phrase] = len(uses)
    return phrases


def _candidates(post: str) -> Iterator[str]:
    sentences = [each.strip() for each in re.split(r"(?<=[.!?]) |\n", post) if each.strip()]
    for place, sentence in enumerate(sentences):
        if re.search(r'[{}()"\u201c\u201d]', sentence):  # A part of it might hold half of a pair.
            continue
        stop = "" if sentence[-1] in ".!?" else "."
        if len(sentences) > 1 and len(sentence.split()) <= 9:
            yield f"{SLOT} {sentence}{stop}" if place else f"{sentence}{stop} {SLOT}"
        if not place and (start := _OPENING.match(sentence)):
            yield start[0] + SLOT
        if end := re.search(r", (?:[^ ,]+ ){0,2}[^ ,]+$", sentence):
            yield SLOT + end[0] + stop


def _is_kind(words: str) -> bool:
    """Whether it could be said beside anyone, even a child."""
    is_rude = not (NEVER | NOT_OF_PEOPLE).isdisjoint(words.split())
    return not (is_rude or has(words, f"{tact.FLIRTING}|{tact.LOVERS_WORDS}|{tact.SORROW_TOLD}"))
