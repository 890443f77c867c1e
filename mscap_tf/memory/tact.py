"""When a caption must be gentle, or must not be a lover's.

These lists read descriptions, contexts and voices. They are one of three checks: the critic looks
for the same things in the photo, and the default model's decoder in the words. The patterns are
for lower-case text, and suit both Python and RE2, which a served graph uses.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from mscap_tf.data.politeness import PEOPLE
from mscap_tf.data.words import any_word

ADULTS = frozenset("person man woman guy lady gentleman adult male female".split())
CHILDREN = frozenset(
    "child boy girl kid toddler infant newborn teen teenager schoolboy schoolgirl".split()
)
AIDS = ("wheelchair", "crutch", "prosthetic", "prosthesis", "walker", "cane", "disabled", "blind")
"""The decoder's patterns make their subject the joke or the complaint, so it is never these."""

APES = "ape baboon chimp chimpanzee gorilla monkey orangutan"
"""Beside a person, a scene of one could be taken for a slur."""

_ALSO_OF_THINGS = """
    face faces body smile hair teeth fan fans group baby babies pitcher batter couple male males
    female females adult adults mother family runner
    """
PERSON = any_word(" ".join(sorted(PEOPLE - set(_ALSO_OF_THINGS.split()))))
CHILD = (
    any_word(" ".join([*sorted(CHILDREN), "children babies little_one"]))
    + r"|\bbaby(?:$|[^a-z ]| (?:is|in|on|at|with|and|[a-z]+ing)\b)"
)
"""Finds a child, but not a baby elephant."""

ANYONE = f"{PERSON}|{CHILD}"

_UNDER_18 = "(?:1[0-7]|[1-9])"
_AGED = "age|aged|is|turns|turned|turning|year|grade"
_YOUNG = "son daughter grandson granddaughter grandchild* niece nephew pupil student school prom"
CHILD_NAMED = (
    f"{CHILD}|{any_word(_YOUNG)}"
    rf"|(?:, ?|\(|\b(?:{_AGED}) ){_UNDER_18}(?:$|[,.;)!]| [a-z])"
    rf"|\b{_UNDER_18}(?:[ -]?(?:year|yr|month|yo\b)|(?:st|nd|rd|th) (?:birthday|grade))"
    r"|\b(?:thir|four|fif|six|seven)teen|\b(?:ten|eleven|twelve)\b"
)
PARTNER = any_word("wife husband girlfriend boyfriend fianc* spouse honeymoon newlywed")
FLIRTING = any_word(
    """
    flirt* seduc* sexy sexual* sensual* sultry erotic* romant* romance lover* lovesick love_letter
    in_love smitten amorous lust lustful horny thirsty steamy saucy naughty suggestive passionate
    admirer suitor crush dating tinder valentine casanova don_juan romeo pick-up pickup chat-up
    playboy boyfriend girlfriend besotted fancies catcall* wolf-whistl* come-hither
    """
)
ROMANCE = frozenset(
    """
    lover darling sweetheart honey babe kiss kissed kissing date dating romance romantic marry
    married flirt flirting crush passion desire seductive soulmate valentine boyfriend girlfriend
    butterflies gorgeous
    """.split()
) | {"in love", "falling for", "fell for", "fall for", "love song"}
LOVERS_WORDS = any_word(" ".join(sorted(each.replace(" ", "_") for each in ROMANCE)))
SORROW_SEEN = any_word(
    """
    hospital patient stretcher injured wounded bandage* grave graveyard gravestone tombstone
    headstone cemetery coffin casket funeral hearse memorial wreckage rubble homeless crying
    """
)
_SAID_PLAINLY = """
    died dies dying death funeral grave memorial mourn* griev* grief bereave* widow* stillborn
    miscarri* suicide overdose killed murder* drowned buried cremat* euthan* hospital hospitalised
    hospitalized hospice palliative icu nicu intensive_care life_support ventilator cancer chemo*
    radiotherapy tumour tumor leukaemia leukemia lymphoma dementia alzheimer* parkinson* coma
    seizure heart_attack a_stroke his_stroke her_stroke kidney_failure dialysis relapse* biopsy
    surgery amputat* paralys* paralyz* diagnos* ill illness terminally injur* wounded accident crash
    earthquake wildfire hurricane tornado tsunami flood flooded flooding evacuat* burned_down
    burnt_down bombed bombing shelling air_raid
    """
_SAID_SOFTLY = r"""
    passed_away passed_on rip r\.i\.p at_peace in_peace at_rest to_rest rest_easy sleep_well
    sleep_tight fly_high in_heaven heavenly_birthday angel_wings rainbow_bridge in_memory
    in_loving_memory put_to_sleep no_more_pain no_longer_with gone_too_soon on_the_ward
    (?:put|had)_(?:him|her)_(?:put_)?down
    (?:my|our|his|her)_late_(?:mum|mom|dad|mother|father|gran*|wife|husband|son|sister|brother)
    (?:lost|losing|without|miss)_(?:him|her|you|mum|mom|dad|nan|gran*)
    would(?:_have|'ve)_(?:been|turned) (?:his|her)_(?:last|final|ashes) 's_wake
    (?:weeks|months)_to_live didn't_make_it never_(?:came_home|woke) say(?:ing)?_goodbye
    """
SORROW_TOLD = any_word(_SAID_PLAINLY + _SAID_SOFTLY)

NOT_BESIDE_A_CHILD = (
    f"{LOVERS_WORDS}|{FLIRTING}"
    r"|#\w*(?:sexy|flirt|seduc|sultry|sensual|erotic|boudoir|hottie|darling|datenight|kiss|romanc)"
)
"""A style that is not the memory's own may have these anywhere, even run together in a hashtag."""

_PETS = (
    "dog puppy puppies pup doggy",
    "cat kitten kitty",
    "horse pony ponies foal",
    "rabbit bunny",
    "bird parrot budgie hen chicken",
    "hamster guinea_pig rodent",
)
_KIN = "son daughter wife husband mum mom dad mother father brother sister grandma grandpa friend"


class Situation(NamedTuple):
    """Booleans, of NumPy or of TensorFlow.

    Attributes:
        sad_photo: It shows grief, illness, injury or disaster.
        sad_context: The context tells of one.
        innocent: A person is pictured or a child named, and nothing plainly makes them a lover.
        couple: It is plainly of an adult couple.
        people: Anyone is pictured.
    """

    sad_photo: Any
    sad_context: Any
    innocent: Any
    couple: Any
    people: Any


class Evidence(NamedTuple):
    """What the critic found in a photo, as booleans."""

    sorrow: Any
    person: Any
    child: Any
    couple: Any


Has = Callable[[Any, str], Any]
"""Whether a text has a pattern, in any case."""


def situation(
    seen: Evidence, description: Any, context: Any, sounds_sad: Any, has: Has
) -> Situation:
    """Age cannot be read reliably, so everyone who is not plainly a lover may be a child."""
    child = seen.child | has(description, CHILD) | has(context, CHILD_NAMED)
    people = shows_anyone(seen, description, has)
    lovers = (seen.couple | has(context, PARTNER)) & ~child
    return Situation(
        sad_photo=seen.sorrow | has(description, SORROW_SEEN),
        sad_context=sounds_sad,
        innocent=(people | child) & ~lovers,
        couple=seen.couple & ~child,
        people=people,
    )


def shows_anyone(seen: Evidence, description: Any, has: Has) -> Any:
    return seen.person | seen.child | seen.couple | has(description, ANYONE)


def names_someone_absent(context: Any, descriptions: Any, people: Any, has: Has) -> Any:
    """Whether it begins like "our dog Biscuit" or "Biscuit, our dog", and there is no dog."""

    def introduces(words: str) -> Any:
        owner = "^(?:(?:[^ ]+ )?(?:my|our)|[^ ]+ the)"
        after = r"(?:$|[^'\x2d a-z]| [^ ]+(?:$|,| (?:in|at|on|who)\b)| (?:in|at|on|called|named) )"
        return has(context, rf"{owner} (?:[a-z]+ )?{any_word(words)}{after}")

    absent = introduces(_KIN) & ~people
    for words in _PETS:
        absent |= introduces(words) & ~has(descriptions, any_word(words))
    return absent
