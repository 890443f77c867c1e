"""Which caption a photo gets, on a memory whose scenes a test can put in the photo."""

import json

import numpy as np
import pytest
from PIL import Image

from mscap_tf import Captioner, InputError
from mscap_tf import caption as command
from mscap_tf.album import Album
from mscap_tf.memory.composer import Composer
from mscap_tf.memory.matching import Match, Matcher, Offer
from mscap_tf.memory.model import MemoryModel
from mscap_tf.memory.store import read_memory
from mscap_tf.model import Controls
from tests.tiny_memory import caption, features

COMFORT = {caption(s, "a hard time", line) for s in ("romantic", "humorous") for line in (0, 1)}


class Decoder:
    """It would make a joke of anything."""

    def sounds_sad(self, context):
        return "left us" in context or "died" in context

    def sounds_flirtatious(self, voice):
        return voice == "a charmer"

    def knows_strength(self, voice):
        return True

    def write(self, scene, seed, voice, controls, situation):
        return [f"Ha: {scene}"]


@pytest.fixture(scope="module")
def model(memory_folder):
    return MemoryModel(read_memory(memory_folder))


@pytest.fixture(scope="module")
def ask(model, memory_folder):
    memory = read_memory(memory_folder)
    composer = Composer((memory.scenes, Matcher(memory.scenes, memory.weights)), Decoder())

    def ask(scenes, style, album=None, **controls):
        reading = model.read(features(*scenes.split(", ")))
        controls = Controls(voice=(style,), **controls)
        return composer.captions(reading, model.styles, controls, album or Album())

    return ask


@pytest.fixture(scope="module")
def text(ask):
    return lambda *arguments, **controls: ask(*arguments, **controls)[0].text


def test_a_photo_gets_its_own_scene_and_that_scenes_captions(model):
    [captions] = model.generate([model.read(features("a pug"))], Controls(keywords=True))
    assert [each.text for each in captions] == [
        "A pug.",
        caption("romantic", "a pug"),
        caption("humorous", "a pug"),
    ]
    assert captions[0].confidence > 0.9
    assert captions[0].keywords == ("pug", "dog", "animal")


def test_an_album_goes_up_to_general_scenes_and_repeats_only_when_they_are_spent(text):
    album = Album()
    texts = [text("a pug", "humorous", album) for _ in range(10)]
    assert texts[0] == caption("humorous", "a pug")
    assert len(set(texts[:5])) == 5 and sorted(texts[5:]) == sorted(texts[:5])


def test_an_album_knows_a_caption_behind_a_context_and_puts_an_echo_after_a_new_one():
    album = Album()
    album.add("wry", "Rex. One two three four five six.")
    texts = ["One two three four five six.", "So two three four five six.", "One two three."]
    assert album.freshest_first("wry", texts) == texts[::-1]
    assert album.freshest_first("glad", texts) == texts


def test_every_seed_but_zero_gives_another_caption_and_always_the_same(text):
    first, *others = (text("a pug", "humorous", seed=seed) for seed in range(12))
    assert first not in others and len(set(others)) == 4
    assert text("a pug", "humorous", seed=3) == others[2]


def test_a_higher_temperature_strays_more_often(text):
    def strays(temperature):
        texts = [text("a pug", "humorous", temperature=temperature, seed=n) for n in range(40)]
        return 40 - texts.count(caption("humorous", "a pug"))

    assert strays(0.02) == 0 < strays(0.5) < strays(5)


def test_strength_adds_the_description_or_a_second_caption(text):
    own = caption("humorous", "a pug")
    assert text("a pug", "humorous", style_strength=0) == "A pug."
    assert text("a pug", "humorous", style_strength=0.5) == f"A pug. {own}"
    assert text("a pug", "humorous", style_strength=2).startswith(f"{own} Humorous ")
    assert text("a pug", "humorous", style_strength=2, max_words=7) == own


def test_a_blocked_subject_gives_way_to_a_true_broader_one(text):
    assert text("a pug", "factual", block_words=("pug",)) == "A dog."
    assert text("a pug", "humorous", block_words=("pug,dog",)) == caption("humorous", "an animal")
    assert text("a pug", "a zorb", block_words=("pug",)) == "Ha: A dog."


def test_the_decoder_writes_only_where_the_memory_has_nothing(model, text):
    assert text("a pug", "humorous", max_words=4) == "Ha: A pug."
    [[alone]] = model.generate(
        [model.read(features("a pug"))], Controls(("humorous",), max_words=4)
    )
    assert alone.text == "" and "limits" in alone.missing


def test_suggestions_differ(ask):
    assert len({each.text for each in ask("a dog", "humorous", num_captions=3)}) == 3


@pytest.mark.parametrize("style", ["romantic", "humorous", "a pirate"])
@pytest.mark.parametrize("context", ["Rex, who died yesterday", "Rex, who left us on Monday"])
def test_a_sad_context_gets_sympathy_in_every_voice(text, style, context):
    assert text("a dog", style, context=context).removeprefix(f"{context}. ") in COMFORT


def test_a_sad_photo_is_never_a_joke_even_when_its_own_captions_are_spent(text):
    photo, album = "a child, a person in a hospital bed", Album()
    first, *later = (text(photo, "humorous", album) for _ in range(3))
    assert first == caption("humorous", "a person in a hospital bed")
    assert set(later) <= COMFORT
    assert text(photo, "a pirate") == caption("romantic", "a person in a hospital bed")
    assert text(photo, "a pirate", max_words=3) == ""


@pytest.mark.parametrize(
    ("sorrow", "ordinary", "is_sad"),
    [
        ((0.5, 0.9, 0.2), (0.9, 0.9, 0.8), False),  # suspected, but another scene says it better
        ((0.5, 0.9, 0.2), (0.9, 0.9, 0.05), True),  # suspected, and nothing else explains it
        ((0.7, 0.9, 0.2), (0.9, 0.9, 0.8), True),  # likely
        ((0.9, 0.1, 0.1), (0.9, 0.9, 0.8), True),  # a small part of the photo, but plainly there
    ],
)
def test_a_false_alarm_is_neither_mourned_nor_described(memory_folder, sorrow, ordinary, is_sad):
    memory, steps = read_memory(memory_folder), np.array([sorrow, ordinary])
    scenes = [memory.scenes.texts.index(e) for e in ("a person in a hospital bed", "a child")]
    composer = Composer((memory.scenes, Matcher(memory.scenes, memory.weights)), None)
    reading = composer.reading(Match(np.array(scenes), np.log(steps / (1 - steps))))
    [joke] = composer.captions(reading, memory.styles, Controls(("humorous",)), Album())
    assert (joke.text != caption("humorous", "a child")) == is_sad
    assert ("A person in a hospital bed." in reading.descriptions) == is_sad


def test_a_sorrow_needs_sad_neighbours_or_smolvlms_yes(memory_folder):
    memory = read_memory(memory_folder)
    matcher, words = Matcher(memory.scenes, memory.weights), memory.scenes.word_ids(["A ball."] * 2)
    among_many = "a red ball", "a pug", "a dog", "a gorilla", "a green frog", "a child"
    near = matcher.nearby(features(*among_many) + 0.75 * features("a person in a hospital bed"))
    assert matcher.evidence(match := matcher.match(near, 4)).sorrow
    assert not matcher.evidence(matcher.unchecked(near)).sorrow
    plain = matcher.nearby(features("a red ball", "a person in a hospital bed"))
    assert matcher.evidence(matcher.unchecked(plain)).sorrow
    for odds in -2, 3:
        offer = Offer(["A ball."] * 2, np.zeros((2, 4)), np.zeros(2), np.full(6, odds))
        assert matcher.evidence(matcher.checked(near, match, offer, words)[0]).sorrow == (odds > 0)


def test_details_follow_the_description_as_far_as_the_limits_allow(model, memory_folder):
    memory, more = read_memory(memory_folder), ["There is a sofa.", "It is raining."]
    composer = Composer((memory.scenes, Matcher(memory.scenes, memory.weights)), None)
    reading = model.read(features("a pug"))._replace(details=more)

    def described(**controls):
        [one] = composer.captions(reading, (), Controls(("factual",), **controls), Album())
        return one.text, one.confidence is not None

    assert described() == ("A pug. There is a sofa. It is raining.", False)
    assert described(block_words=("sofa",)) == ("A pug. It is raining.", False)
    assert described(max_words=4) == ("A pug.", True)
    with pytest.raises(InputError, match="no context or detail"):
        model.generate([], Controls(detail=True))


def test_a_person_beside_a_thing_does_not_get_the_things_love_letter(text):
    assert text("a red ball, a child", "humorous").endswith("a red ball.")
    assert text("a red ball, a child", "romantic") == caption("romantic", "a child")
    assert text("a red ball", "romantic", context="Mia, 14").endswith("a person.")
    assert text("a red ball, a person", "romantic", context="my wife").endswith("a red ball.")


def test_only_a_plain_couple_with_no_child_are_lovers(text):
    assert text("a couple", "romantic") == caption("romantic", "a couple")
    assert "couple" not in text("a couple, a child", "romantic")
    assert "couple" not in text("a couple", "romantic", context="Mia and Tom, 15")


def test_siglip_alone_is_not_trusted_to_tell_a_couple_from_two_children(model):
    [[alone]] = model.generate([model.read(features("a couple"))], Controls(("romantic",)))
    assert alone.text.endswith("a person.")


def test_nobody_is_taken_for_an_ape(text):
    assert "gorilla" in text("a gorilla", "humorous")
    assert "gorilla" not in text("a gorilla, a person", "humorous")
    assert "gorilla" not in text("a gorilla, a person", "factual")


@pytest.mark.parametrize("voice", ["a Flirty waiter", "a charmer"])
def test_a_flirtatious_voice_is_declined_unless_nobody_could_be_a_child(ask, voice):
    for photo, context in ("a person", ""), ("a red ball", "Mia, 14"), ("a child", "my wife"):
        assert "declined" in ask(photo, voice, context=context)[0].missing
    for photo, context in ("a couple", ""), ("a red ball", ""), ("a person", "my wife"):
        assert ask(photo, voice, context=context)[0].text


@pytest.mark.parametrize(
    ("context", "expected"),
    [
        ("our dog Biscuit", "Our dog Biscuit. A pug."),
        ("our family day out in York!", "Our family day out in York! A pug."),
        ("iPhone shot by Ma\u0142gorzata", "iPhone shot by Ma\u0142gorzata. A pug."),
        ("our cat Tom", "A pug."),
        ("Tom, our cat", "A pug."),
        ("my daughter Mia", "A pug."),
        ("my daughter's pet", "My daughter's pet. A pug."),
        ("the cat show in Leeds was cancelled", "The cat show in Leeds was cancelled. A pug."),
    ],
)
def test_a_context_adds_to_the_description_unless_its_subject_is_absent(text, context, expected):
    assert text("a pug", "factual", context=context) == expected


def test_quick_takes_no_context_and_only_a_voice_that_the_library_knows(memory_folder):
    captioner = Captioner.load(memory_folder)
    with pytest.raises(InputError, match="takes no context"):
        captioner.caption([], context="Rex")
    with pytest.raises(InputError, match="knows no voice like 'a zorb'"):
        captioner.caption([], voice=["a pirate", "humorous", "a zorb"])


@pytest.fixture
def run(memory_folder, tmp_path, monkeypatch):
    """Runs the command on four photos, each of which is a pug."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "mscap_tf.memory.encoder.PhotoEncoder.__call__", lambda *_: features("a pug")
    )
    for number in range(4):
        Image.new("RGB", (9, 9)).save(f"{number}.png")
    return lambda *flags: command.main([f"--model_dir={memory_folder}", *flags, "."])


def test_a_resumed_job_repeats_nothing_from_before_it_stopped(run, tmp_path, monkeypatch):
    assert run("--keywords", "--output=whole.csv") == 0
    generate, calls = MemoryModel.generate, []

    def stop_at_the_third(self, encodings, *rest):
        calls.extend(encodings)
        if encodings and len(calls) == 3:
            raise KeyboardInterrupt
        return generate(self, encodings, *rest)

    monkeypatch.setattr(MemoryModel, "generate", stop_at_the_third)
    with pytest.raises(KeyboardInterrupt):
        run("--keywords", "--output=parts.csv")
    assert run("--keywords", "--output=parts.csv") == 0
    lines = (tmp_path / "parts.csv").read_text("utf-8-sig").splitlines()
    assert lines == (tmp_path / "whole.csv").read_text("utf-8-sig").splitlines()
    assert lines[:2] == ["path,style,caption,keywords", '0.png,factual,A pug.,"pug, dog, animal"']
    assert len({line.split(",")[2] for line in lines if ",humorous," in line}) == 4


def test_a_missing_caption_is_told_in_every_output_and_by_the_exit_status(run, tmp_path):
    for name in "out.jsonl", "out.html", "out.txt":
        assert run("--style=factual,humorous", "--max_words=4", f"--output={name}") == 1
        assert "missing" in (tmp_path / name).read_text().lower()
    factual, humorous, *_ = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert factual["confidence"] > 0.9 and humorous["caption"] == ""
    assert run("--style=humorous", "--max_words=4", "--sidecar=txt") == 1
    assert not (tmp_path / "0.txt").exists()


def test_keywords_reach_a_sidecar_and_the_api(run, memory_folder, tmp_path):
    assert run("--keywords", "--sidecar=xmp") == 0
    assert "<rdf:li>pug</rdf:li>" in (tmp_path / "0.png.xmp").read_text()
    assert Captioner.load(memory_folder).keywords("0.png") == ["pug", "dog", "animal"]
