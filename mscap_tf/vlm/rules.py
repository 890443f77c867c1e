"""What a caption may not say. A word can be spelled from many pieces, so the rules read text."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from mscap_tf.data.politeness import NEVER, PEOPLE, is_polite
from mscap_tf.support.hashing import mixed

# A photo may really show these, and the patterns use them harmlessly. Not so beside a person.
HARMLESS_ALONE = frozenset(
    """
    ape apes baboon baboons chimp chimps chimpanzee gorilla gorillas monkey monkeys orangutan coon
    dead dying die dies died death deadly fat fatty chubby dummy oriental illegal criminal evil
    """.split()
)
ROMANCE = frozenset(
    """
    lover darling sweetheart honey babe kiss kissed kissing date dating romance romantic marry
    married flirt flirting crush passion desire seductive soulmate valentine boyfriend girlfriend
    butterflies gorgeous
    """.split()
) | {"in love", "falling for", "fell for", "fall for", "love song"}
CHILD = (
    r"\b(boy|girl|child|children|kid|toddler|infant|newborn|teen|teenager|schoolboy|schoolgirl"
    r"|babies|little one|baby($|[^a-z ]| (is|in|on|at|with|and|[a-z]+ing)\b))s?(\b|$)"
)
"""Finds a child in lower-case text, but not a baby elephant."""

CONTROL = r"[\x00-\x1f\x7f-\x9f]"
"""A line break, a tab or the like, which would also upset a terminal or an XMP file."""

PLURALS = ("(.)$", r"\1s"), ("(s|x|z|ch|sh|o)$", r"\1es"), ("y$", "ies")
MAX_OVERLAP = 0.75
OPENERS = frozenset("A An The My Our I We This That It At In On His Her Their".split())
_WORD = re.compile(r"\w+(?:['\u2019]\w+)*")


def has_child(text: str) -> bool:
    return bool(re.search(CHILD, text.lower()))


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def names_in(context: str) -> list[str]:
    """Its capitalised words, but for the small ones that only start it."""
    words = [word for word in _WORD.findall(context) if word[0].isupper()]
    return [word for word in words if word not in OPENERS]


def is_new(text: str, others: Iterable[str]) -> bool:
    """Whether it is another caption, and not one of `others` with a word changed."""
    own = set(words_of(text))
    sets = (set(words_of(other)) for other in others)
    return all(len(own & each) < MAX_OVERLAP * len(own | each) for each in sets)


def repeats(text: str) -> bool:
    """Whether two words come twice together, as when a small model loses its thread."""
    pairs = list(itertools.pairwise(words_of(text)))
    return len(set(pairs)) < len(pairs)


def sentence_digest(text: str) -> int:
    """Knows a user's sentence again, in any case and punctuation, without storing it."""
    return mixed(*" ".join(words_of(text)).encode())


def with_plurals(word: str) -> set[str]:
    return {word, *(re.sub(ending, plural, word, count=1) for ending, plural in PLURALS)}


def any_of(words: Iterable[str]) -> re.Pattern[str]:
    """Finds any of `words` or their regular plurals in case-folded text."""
    bare = (re.sub(r"^\W+|\W+$", "", each.casefold()) or each for each in words)
    forms = {form for word in bare for form in with_plurals(word)}
    return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, sorted(forms))) or '(?!)'})(?!\w)")


@dataclass(frozen=True)
class Rules:
    """Call it with the start of a caption, or with all of it and `is_whole`.

    Attributes:
        blocked: The caller's words. One is refused as soon as it is spelled: waiting for its end
            would only turn "dog" into "doggy".
        unkind: Words that are refused once they end, so that "assistant" can be written.
        about_people: Whether adjectives that insult only people are checked too.
    """

    blocked: re.Pattern[str]
    unkind: re.Pattern[str]
    about_people: bool = False

    @classmethod
    def for_scene(cls, scene: str, blocked: Iterable[str], styled: bool) -> "Rules":
        """`scene` is the description and any context. A caption may repeat the words in it."""
        known = set(words_of(scene))
        about_people = bool(known & PEOPLE) or has_child(scene)
        unkind = NEVER if about_people else NEVER - HARMLESS_ALONE
        if styled and has_child(scene):
            unkind |= ROMANCE
        return cls(any_of(blocked), any_of(unkind - known), about_people and styled)

    def __call__(self, text: str, is_whole: bool) -> bool:
        folded = text.casefold()
        ended = folded if is_whole else re.sub(r"\w+$", "", folded)
        if re.search(CONTROL, text) or self.blocked.search(folded) or self.unkind.search(ended):
            return False
        if self.about_people and not is_polite([w for w in words_of(ended) if w not in NEVER]):
            return False
        # A character of several bytes may be cut between tokens, but not at the end.
        return "\ufffd" not in (text if is_whole else text.rstrip("\ufffd"))
