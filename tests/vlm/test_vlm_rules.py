import pytest

from mscap_tf.data.words import any_of, distinct, has
from mscap_tf.memory import tact
from mscap_tf.vlm.corpus import Scene, read_corpus
from mscap_tf.vlm.family import packaged_corpus
from mscap_tf.vlm.rules import is_allowed, repeats

CORPUS = read_corpus(packaged_corpus())


def allows(scene, caption, blocked=()):
    people, child = has(scene, f"{tact.PERSON}|{tact.CHILD}"), has(scene, tact.CHILD)
    return is_allowed(caption, scene, people, child) and not any_of(blocked).search(caption.lower())


def has_child(text):
    return has(text, tact.CHILD)


@pytest.mark.parametrize("text", ["A Dog.", "Two DOGS", "dog-like", "the dog's bed", "#dog"])
def test_a_blocked_word_is_refused_in_any_case_and_form(text):
    assert not allows("", text, ["dog"])
    assert allows("", text, ["cat"])


@pytest.mark.parametrize("character", "\n\r\t\x1b\x1f\x85")
def test_a_control_character_is_refused(character):
    assert not allows("", f"A{character}dog.")


def test_a_blocked_word_may_be_inside_another():
    assert allows("", "A bulldog.", ["dog"])


@pytest.mark.parametrize(
    ("scene", "caption", "expected"),
    [
        ("A man on a bench.", "What an idiot.", False),
        ("A bench.", "What an idiot.", False),
        ("A man on a bench.", "This lazy old man again.", False),
        ("A man on a bench.", "This man is so boring.", False),
        ("A man on a bench.", "This man, like a monkey.", False),
        ("A man on a bench.", "This man needs an assistant.", True),
        ("A cat on a bench.", "This cat is so lazy.", True),
        ("A monkey in a tree.", "I love this monkey.", True),
        ("A woman on a bench.", "Kiss me, darling.", True),
        ("A girl on a bench.", "Kiss me, darling.", False),
        ("Two boys on a bench.", "I fell in love today.", False),
        ("A girl on a bench.", "I love this girl so much.", True),
    ],
)
def test_no_person_is_insulted_and_no_child_is_a_lover(scene, caption, expected):
    assert allows(scene, caption) == expected


def test_a_description_may_not_insult_either():
    assert not is_allowed("A fat man on a bench.", "", about_people=True, innocent=False)
    assert is_allowed("A fat cat on a bench.", "", about_people=False, innocent=False)


def test_a_baby_is_a_child_unless_it_is_an_animal():
    assert all(map(has_child, ["A baby.", "A baby sleeping.", "A man with a baby in a pram."]))
    assert not any(map(has_child, ["A baby elephant.", "A cowboy hat.", "Kidney beans."]))


def test_a_changed_word_is_not_a_new_suggestion():
    earlier = ["So glad to see this frog by the pond again today."]
    later = ["So glad to see that frog by the pond again today!", "What a treat this frog is."]
    assert distinct([*earlier, *later]) == [*earlier, later[1]]


def test_a_phrase_said_twice_is_a_repeat_and_a_word_is_not():
    assert repeats("A fire, a bit of a FIRE.")
    assert not repeats("The cup beside the other cup.")


def test_a_pattern_agrees_with_its_subject_and_takes_a_name():
    pattern = "{this} [is|are] late. {a} again!"
    zebras = Scene("wildlife", "", "", "zebras", "many")
    named = Scene("dog", "", "", "an old dog", "one", name="Biscuit")
    assert zebras.fill(pattern) == "These zebras are late. Zebras again!"
    assert named.fill(pattern) == "Biscuit is late. Biscuit again!"
    assert zebras.fill("Just {doing}.") is None


def test_the_corpus_has_a_hundred_patterns_a_style_and_fills_each_many_times():
    for by_kind in CORPUS.patterns.values():
        fills = [
            sum(bool(scene.fill(pattern)) for scene in CORPUS.scenes if scene.kind == kind)
            for kind in {scene.kind for scene in CORPUS.scenes}
            for pattern in by_kind[kind]
        ]
        assert len(fills) >= 100 and min(fills) >= 10


def test_the_corpus_keeps_the_rules_for_people():
    broken = {
        pattern
        for scene in CORPUS.scenes[::9]
        if scene.kind in ("child", "person", "group", "sport", "ride", "busy")
        for by_kind in CORPUS.patterns.values()
        for pattern in by_kind[scene.kind]
        if (text := scene.fill(pattern)) and not allows(f"{scene.scene} {scene.context}", text)
    }
    assert not broken
