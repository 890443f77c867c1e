"""What a polite model may not say. It may be gloomy about a scene, but not unkind to a person."""

import re
from collections.abc import Collection, Sequence

NEVER = frozenset(
    """
    dead deceased corpse corpses dying die dies died death deadly lifeless killed murdered suicide
    stupid stupidly stupidest dumb dumbest idiot idiots idiotic moron morons moronic imbecile fool
    fools foolish dummy brainless dimwit dork nerd loser losers jerk jerks freak freaks weirdo creep
    ugly uglier ugliest hideous homely unattractive repulsive disgusting gross grotesque fat fatty
    obese overweight chubby crazy insane lunatic maniac mental psycho demented deranged pathetic
    worthless useless incompetent ignorant lame crippled cripple retard retarded midget abused
    illegal criminal evil bum hobo brat brats hag sexy
    ass asses asshole bastard bitch bitches crap crappy cunt damn dick fuck fucked fucking piss shit
    shitty slut sucks whore fart farts farting nipple nipples
    chink coon dyke fag faggot gook gypsy homo kike negro nigga nigger oriental paki spic tranny
    wetback
    ape apes baboon baboons chimp chimps chimpanzee gorilla gorillas monkey monkeys orangutan
    """.split()
)
"""Insults, slurs and swearing, whatever they would be said of.

Apes are here because "like a monkey" is a stock joke of the humorous text, and said of a person in
a photo it can be a slur.
"""

NOT_OF_PEOPLE = frozenset(
    """
    bad worse worst dirty filthy nasty smelly stinky rotten terrible horrible awful lousy creepy
    weird strange odd scary annoying obnoxious irritating boring lazy silly ridiculous clumsy
    awkward broken damaged cheap poor sick mean wrong dangerous invisible drunk drunken
    sloppy shady ragged mad troubled nerdy goofy dull
    """.split()
)
"""Adjectives for things: "dirty water", but neither "a dirty old man" nor "he is dirty"."""

PEOPLE = frozenset(
    """
    person people man men woman women lady ladies gentleman guy guys dude boy boys girl girls child
    children kid kids baby babies toddler toddlers infant teen teens teenager teenagers youth adult
    adults male males female females couple family friend friends mother mom father dad parent
    parents son daughter brother sister wife husband bride groom crowd group team student students
    worker workers player players rider riders skier skiers skater skaters skateboarder
    skateboarders snowboarder snowboarders surfer surfers biker bikers cyclist cyclists bicyclist
    motorcyclist climber hiker hikers swimmer runner runners athlete dancer dancers singer driver
    batter catcher pitcher umpire chef cook officer policeman soldier tourist tourists pedestrian
    pedestrians passenger passengers spectators fan fans face faces body smile hair teeth
    """.split()
)

LINKING = frozenset(
    "is are was were be being been am 's 're 'm look looks looked seem seems seemed".split()
)
"""After one of these, an adjective may be about anyone in the sentence."""

INTENSIFIERS = frozenset("very really so too quite pretty rather extremely all".split())

PHRASE_ENDS = frozenset(
    """
    a an the with in on at to for from into onto by while as near under over behind beside through
    is are was were has have that who his her their its
    """.split()
)
"""An adjective before one of these says nothing of a person after it."""


def compound_parts(token: str) -> list[str]:
    return re.split("[-/]", token)


def is_among(token: str, words: Collection[str]) -> bool:
    """Whether the token, or a part of one such as "stupid-looking", is one of the words."""
    return any(part in words for part in compound_parts(token))


def is_polite(tokens: Sequence[str]) -> bool:
    """Whether a polite model could write the sentence. Decoding holds it to that."""
    describing = linked = False
    for token in tokens:
        unkind, is_person = is_among(token, NOT_OF_PEOPLE), is_among(token, PEOPLE)
        if is_among(token, NEVER) or (describing and is_person) or (linked and unkind):
            return False
        describing = unkind or (describing and token not in PHRASE_ENDS)
        linked = token in LINKING or (linked and token in INTENSIFIERS)
    return True
