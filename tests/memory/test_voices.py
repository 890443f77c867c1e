"""Voices in words: the library's form, finding a voice, and the captions in it."""

import itertools
import random
import re

import pytest
import tensorflow as tf

from mscap_tf.album import Album
from mscap_tf.data.politeness import NEVER
from mscap_tf.data.words import words_of
from mscap_tf.memory import served_voices, voices
from mscap_tf.memory.composer import Composer
from mscap_tf.memory.matching import Matcher
from mscap_tf.memory.model import MemoryModel
from mscap_tf.memory.scenes import Scenes
from mscap_tf.memory.store import SCENES_FOLDER, SHIPPED, read_memory, registers, shipped_rows
from mscap_tf.model import Controls
from mscap_tf.serving.strings import word_counts
from mscap_tf.vlm.rules import HARMLESS_ALONE
from tests.memory.test_recall import Decoder
from tests.tiny_memory import caption, features

ROWS = {row["voice"]: row for row in shipped_rows("voices/voices.tsv")}
CAPTIONS = {}
for row in shipped_rows("voices/captions/*.tsv"):
    CAPTIONS.setdefault((row["voice"], row["kind"]), []).append(row["caption"])
REQUESTS = {
    "a pirate": ("pirate", "pirate"),
    "The PIRATES!": ("pirate", "pirate"),
    "a very weary museum guide": ("tired", "museum guide"),
    "like a buccaneer's parrot": ("pirate", "pirate"),
    "a football commentator": ("football commentator", "football commentator"),
    "a grumpy old man": ("grumpy", "grandpa"),
    "a medieval monk, complaining": ("whiny", "medieval monk"),
    "sleepy and a bit grumpy": ("sleepy", "grumpy"),
    "a Sunday driver": ("bus driver", "bus driver"),
    "a teacher who has lost the class": ("teacher", "teacher"),
    "a teacher who married a pirate": ("teacher", "teacher"),
    "someone who is tired": ("tired", "tired"),
    "my aunt who turns everything into a competition": ("competitive", "competitive"),
    "a grumpy uncle who takes everything literally": ("grumpy", "literalist"),
    "a stranger oversharing about her divorce": ("oversharer", "oversharer"),
    "a pirate who takes everything literally": ("pirate", "pirate"),
    "a pirate who worries": ("anxious", "pirate"),
    "a tired driving instructor": ("tired", "driving instructor"),
    "a wedding planner with no patience left": ("impatient", "wedding planner"),
    "a driving instructor on his last nerve": ("annoyed", "driving instructor"),
    "a viking raiding the fridge at night": ("hungry", "viking"),
    "a friend who won't stop talking about crypto": ("crypto bro", "crypto bro"),
    "a friend who won't stop talking": ("verbose", "verbose"),
    "sweet but not too cheesy": ("wholesome", "wholesome"),
    "the dog, not impressed": ("unimpressed", "dog"),
    "a friend who can't talk without apologising": ("apologetic", "apologetic"),
    "a man who gets words slightly wrong": ("phrase mangler", "phrase mangler"),
    "a black cloud": None,
    "my uncle who zorbs": ("uncle", "uncle"),
    "a zorb": None,
    "\u6d77\u8cca": None,
}


def shows(voice, text, kind=None):
    """Whether the text has one of the voice's captions, with anything in its slots."""
    frames = [each for key, own in CAPTIONS.items() if key[0] == voice for each in own]
    frames = CAPTIONS[voice, kind] if kind else frames + ROWS[voice]["short"].split("|")
    patterns = (".*".join(map(re.escape, re.split(r"\{\w+\}|\[.*?\]", each))) for each in frames)
    return any(re.search(each, text) for each in patterns)


@pytest.fixture(scope="module")
def built_in():
    return Scenes(SHIPPED / SCENES_FOLDER)


@pytest.fixture(scope="module")
def ask(memory_folder):
    memory = read_memory(memory_folder)
    composer = Composer((memory.scenes, Matcher(memory.scenes, memory.weights)), Decoder())
    read = MemoryModel(memory).read

    def ask(shown, voice, album=None, **controls):
        reading, controls = read(features(*shown.split(", "))), Controls(voice=(voice,), **controls)
        captions = composer.captions(reading, memory.styles, controls, album or Album())
        return [each.text or each.missing for each in captions]

    return ask


@pytest.fixture(scope="module")
def served(memory_folder):
    return served_voices.Library(read_memory(memory_folder).scenes)


def test_every_voice_has_the_form_that_the_readme_gives(built_in):
    tones = {"-", *built_in.captions, *registers()["a dog"]}
    kinds = {row["kind"] for row in shipped_rows("voices/kinds.tsv")} | {voices.OBJECT}
    kinds |= {voices.SHORT + each for each in kinds}
    assert len(ROWS) == len(voices.library().voices) > 600
    kinds |= {row["kind"] for row in shipped_rows("voices/narrow_kinds.tsv")} - {"-"}
    exact = {row["exact"] for row in shipped_rows("voices/narrow_kinds.tsv")} - {"-"}
    assert {kind for _, kind in CAPTIONS} == kinds | exact and not kinds & exact
    assert {key for key in CAPTIONS if key[1] not in exact} == set(itertools.product(ROWS, kinds))
    assert {row["scene"] for row in shipped_rows("voices/*kinds.tsv")} <= {*built_in.texts}
    for voice, row in ROWS.items():
        assert row["tone"] in tones and row["flirts"] in ("yes", "-"), voice
        assert row["everyday"] in ("yes", "-"), voice
        habits = map(voices.name_words, row["habits"].split(","))
        assert all(len(each) <= voices.MAX_NAME_WORDS for each in habits), voice
        names = [voices.name_words(each) for each in (voice, *row["also"].split(","))]
        assert all(0 < len(each) <= voices.MAX_NAME_WORDS for each in names), voice
        leads, short = row["leads"].split("|"), row["short"].split("|")
        is_mood = len(leads) >= 6 and all(
            re.fullmatch(r"[^{} ]+( [^{} ]+)?[.!?]", e) for e in leads
        )
        assert is_mood or leads == ["-"], voice
        assert all(re.fullmatch(r"[^{}]*\{thing\}[^{}]*[.!?]", each) for each in short), voice
        captions = (e for kind in kinds | exact for e in CAPTIONS.get((voice, kind), ()))
        whole = " ".join([*leads, *short, *captions])
        assert not (NEVER - HARMLESS_ALONE) & set(words_of(whole)), voice
        assert not re.search(r"[][{}]", re.sub(r"\{(thing|name)\}|\[[^]/]*/[^]/]*\]", "", whole))


@pytest.mark.parametrize(
    ("scene", "kind", "expected"),
    [
        ("a cat on a radiator", "cat", "A cat! The cat is here."),
        ("dumplings", "meal", "Dumplings! The dumplings are here."),
        ("a china tea set", None, "A tea set! The tea set is here."),
        ("rhubarb", "produce", "Rhubarb! The rhubarb is here."),
        ("a house of cards", None, "A house of cards! The house of cards is here."),
        ("strawberries and cream", None, "The strawberries and cream are here."),
        ("the eiffel tower", None, "The Eiffel Tower is here."),
        ("a surfer riding a wave", "athlete", "A surfer riding a wave!"),
        ("a baby looking at the camera", "child", "A baby looking at the camera!"),
    ],
)
def test_a_scenes_subject_fills_the_slots(built_in, scene, kind, expected):
    subject = voices.subject_of(built_in, built_in.texts.index(scene))
    frame = "{Thing}! The {name} [is/are] here."
    assert expected in voices.filled(frame, subject, re.sub, str.capitalize)
    assert subject.kind == (kind or subject.kind)


def test_a_served_graph_finds_the_same_voices_in_any_words(served):
    library, draw = voices.library(), random.Random(0)
    find = tf.function(served.find, [tf.TensorSpec([], tf.string)], autograph=False)
    pools = [*library.names], ["who", "with", "", "going", "my uncle"], [*library.habits]
    for _ in range(150):
        words = " ".join(draw.choice(each) for each in pools * 2 if draw.random() < 0.6)
        is_found, *numbers = find(words)
        assert library.find(words) == (
            tuple(library.voices[each] for each in numbers) if is_found else None
        ), words


def test_words_name_a_voice_or_a_mood_and_a_role_in_a_served_graph_too(served):
    library, names = voices.library(), list(ROWS)
    for words, expected in REQUESTS.items():
        found, (is_found, *numbers) = library.find(words), served.find(tf.constant(words))
        assert (found and tuple(names[library.voices.index(e)] for e in found)) == expected
        assert (tuple(names[each] for each in numbers) if is_found else None) == expected


@pytest.mark.parametrize("words", ["a pirate", "a tired museum guide"])
@pytest.mark.parametrize("limit", [99, 18, 8, 4])
@pytest.mark.parametrize("shown", [(), ("dumplings",), ("a pug", "a dog", "a child", "a pizza")])
def test_a_served_graph_has_the_same_captions(served, built_in, words, limit, shown):
    recalled = ["A pug is a joy."] * (limit == 18)
    subjects = [voices.subject_of(built_in, built_in.texts.index(each)) for each in shown]
    expected = voices.captions(
        voices.library().find(words),
        recalled,
        subjects,
        turn=limit,
        freshest_first=list,
        is_allowed=lambda text: len(text.split()) <= limit,
    )
    texts = served.captions(
        served.find(tf.constant(words)),
        tf.constant(recalled, tf.string),
        tf.constant(subjects, tf.string, [len(shown), len(voices.NO_SUBJECT)]),
        turn=tf.constant(limit, tf.int64),
        is_allowed=lambda texts: word_counts(texts) <= limit,
    )
    assert [each.decode() for each in texts.numpy()] == list(expected)


def test_a_voice_has_its_caption_for_the_kind_of_subject(ask):
    [one], [two] = ask("a pug", "a pirate"), ask("a pug", "a happy pirate")
    assert shows("pirate", one, "pug") and "pug" in one
    assert two.removesuffix(f" {one}") in ROWS["happy"]["leads"].split("|")
    assert shows("pirate", ask("a child", "a pirate")[0], "small child")
    assert ask("a pug", "a zorb") == ["Ha: A pug."]


def test_the_narrowest_kind_comes_first_and_people_have_kinds_of_their_own(built_in):
    surfer = voices.subject_of(built_in, built_in.texts.index("a surfer riding a wave"))
    pirate = voices.library().find("a pirate")
    texts = [*voices.captions(pirate, [], [surfer], turn=0, freshest_first=list, is_allowed=bool)]
    for text, kind in zip(texts[:3], ["surfing", "water sport", "athlete"], strict=True):
        assert shows("pirate", text, kind)
    of_people, of_things = set(), set()
    for number, tag in enumerate(built_in.tags):
        subject = voices.subject_of(built_in, number)
        kinds = subject.exact_kind, subject.narrow_kind
        (of_people if tag in ("person", "couple") else of_things).update(kinds)
    assert of_people & of_things <= {"-"}


def test_a_voice_with_a_tone_has_the_scenes_own_caption(ask):
    assert ask("a pug", "funny") == [caption("humorous", "a pug")]
    assert ask("a pug", "deadpan") == [registers()["a pug"]["wry"]]


def test_an_album_does_not_repeat_a_voices_caption(ask):
    album = Album()
    texts = [ask("a pug", "a pirate", album)[0] for _ in range(8)]
    narrower = len(CAPTIONS["pirate", "pug"] + CAPTIONS["pirate", "dog"])
    assert len(set(texts)) == 8 and shows("pirate", texts[narrower], "animal")


@pytest.mark.parametrize("limit", [6, 8, 10])
def test_a_word_limit_keeps_the_voice(ask, limit):
    [text] = ask("a pug", "a tired pirate", max_words=limit)
    assert len(text.split()) <= limit and shows("pirate", text)


def test_a_tight_limit_keeps_the_kind_of_subject(ask):
    for shown, kind in ("a pug", "short dog"), ("a child", "short child"):
        assert shows("pirate", ask(shown, "a pirate", max_words=8)[0], kind)


def test_a_voice_keeps_to_the_other_controls(ask):
    [usual] = ask("a pug", "a pirate")
    texts = ask("a pug", "a pirate", num_captions=3, block_words=("pug", "arr"))
    assert len(texts) == 3 and not re.search(r"pug|\barr\b", " ".join(texts), re.IGNORECASE)
    assert ask("a pug", "a pirate", seed=1) != [usual]
    assert ask("a pug", "a pirate", context="Rex") == [f"Rex. {usual}"]
    assert ask("a pug", "a pirate", style_strength=0.5) == [f"A pug. {usual}"]
    [strong] = ask("a pug", "a pirate", style_strength=2)
    assert strong.startswith(usual) and shows("pirate", strong.removeprefix(usual))


def test_quick_has_the_same_voices_and_tact(ask, memory_folder):
    model = MemoryModel(read_memory(memory_folder))
    for shown in "a pug", "a child", "a person in a hospital bed":
        voices = "a tired pirate", "prince charming"
        [captions] = model.generate([model.read(features(shown))], Controls(voice=voices))
        assert [e.text or e.missing for e in captions] == [ask(shown, each)[0] for each in voices]


@pytest.mark.parametrize("controls", [{}, {"style_strength": 2}, {"max_words": 8}])
def test_in_sorrow_a_voice_has_none_of_its_phrases(ask, controls):
    sad = ask("a person in a hospital bed", "a pirate", num_captions=9, **controls)
    sad += ask("a pug", "a pirate", context="Rex, who died", num_captions=9, **controls)
    assert all(re.search("hospital bed|hard time", each) for each in sad)
    assert not any(shows("pirate", each) for each in sad)


def test_no_voice_is_a_lover_beside_a_child(ask):
    assert "declined" in ask("a child", "prince charming")[0]
    assert shows("prince charming", ask("a red ball", "prince charming")[0])
    album = Album()
    texts = [ask("a red ball, a child", "a diva", album)[0] for _ in range(30)]
    assert "darling" in ROWS["diva"]["short"].lower() and "darling" not in " ".join(texts).lower()


def test_no_voice_treats_a_person_as_its_goods(ask):
    assert "a pug" in " ".join(ask("a pug", "an auctioneer", max_words=8, num_captions=9))
    assert "child" not in " ".join(ask("a child", "an auctioneer", max_words=8, num_captions=9))
    assert shows("auctioneer", ask("a child", "an auctioneer")[0], "small child")
