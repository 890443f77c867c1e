"""The package's own tables, and reading any."""

import re
import shutil
from collections import Counter

import numpy as np
import pytest
import regex

from mscap_tf import Captioner, InputError
from mscap_tf.data.politeness import NEVER
from mscap_tf.data.words import words_of
from mscap_tf.memory.keywords import keywords
from mscap_tf.memory.scenes import COMFORT, GENTLE, NONE, PERSON, Scenes
from mscap_tf.memory.store import SHIPPED, read_memory, registers
from mscap_tf.vlm.rules import HARMLESS_ALONE, ROMANCE


@pytest.fixture(scope="module")
def scenes():
    return read_memory(SHIPPED).scenes  # It refuses a scene that has no embedding.


def test_there_are_thousands_of_short_plain_scenes(scenes):
    assert len(scenes.texts) >= 8000
    form = re.compile(r"[a-z0-9\xe0-\xff'-]+( [a-z0-9\xe0-\xff'-]+){0,7}")
    assert [each for each in scenes.texts if not form.fullmatch(each)] == []


def test_no_scene_is_another_but_for_its_articles(scenes):
    counts = Counter(re.sub(r"\b(an?|the) |[ -]", "", each) for each in scenes.texts)
    assert [each for each, count in counts.items() if count > 1] == []


def test_the_lines_of_a_scene_agree_on_its_general_scene_and_tag(scenes):
    lines = (each for path in scenes.folder.glob("*.tsv") for each in path.read_text().splitlines())
    heads = {tuple(each.split("\t")[:3]) for each in lines}
    assert [scene for scene, count in Counter(head[0] for head in heads).items() if count > 1] == []


def test_general_scenes_lead_to_a_top_and_nobody_is_under_a_thing(scenes):
    tops = scenes.general
    for _ in range(8):
        tops = scenes.general[tops]
    assert [scenes.texts[n] for n in np.flatnonzero(scenes.general[tops] != tops)] == []
    untagged = (scenes.tags == NONE) & (scenes.tags[scenes.general] == PERSON)
    assert [scenes.texts[n] for n in np.flatnonzero(untagged)] == []


def test_captions_are_whole_short_and_each_its_own(scenes):
    for captions in scenes.captions.values():
        assert [e for e in captions if not (2 <= len(e.split()) <= 18 and e[-1] in ".!?")] == []
        words = [tuple(words_of(each)) for each in captions]
        assert [each for each, count in Counter(words).items() if count > 1] == []
        openings = Counter(each[:4] for each in words if len(each) > 4)
        assert [each for each, count in openings.items() if count > 8] == []


def test_no_caption_of_a_person_is_a_lovers_or_swears(scenes):
    lovers = re.compile(rf"\b({'|'.join(ROMANCE - {'butterflies', 'honey', 'date'})})s?\b", re.I)
    of_people = scenes.tags[scenes.line_scenes] == PERSON
    assert [e for e in np.array(scenes.captions["romantic"])[of_people] if lovers.search(e)] == []
    everything = " ".join(each for own in scenes.captions.values() for each in own)
    assert set(words_of(everything)) & NEVER <= HARMLESS_ALONE


def test_every_ordinary_scene_has_its_own_kind_caption_in_each_register(scenes):
    ordinary = {
        t: tag
        for t, tag in zip(scenes.texts, scenes.tags, strict=True)
        if tag not in (GENTLE, COMFORT)
    }
    assert registers().keys() == {*ordinary, "anything"}
    assert all(regex.fullmatch(r"-|(?=[^ -~]|.\ufe0f)\X", e["emoji"]) for e in registers().values())
    for register in "chatty", "wry", "official", "lyrical":
        captions = {scene: row[register] for scene, row in registers().items()}
        assert [e for e in captions.values() if len(e.split()) > 30 or e[-1] not in ".!?"] == []
        assert [each for each, count in Counter(captions.values()).items() if count > 1] == []
        assert set(words_of(" ".join(captions.values()))) & NEVER <= HARMLESS_ALONE


def test_common_scenes_and_sympathy_have_several_captions(scenes):
    counts = np.bincount(scenes.line_scenes)
    assert min(counts[scenes.texts.index(each)] for each in ("a dog", "a cat", "a person")) >= 20
    assert (counts >= 4).sum() >= 200 and counts[scenes.tags == COMFORT].min() >= 10


def test_keywords_are_the_nouns_of_the_descriptions_that_are_sure(scenes):
    descriptions = {
        "A close-up of a woman eating a hot dog beside two small pugs.": 0.6,
        "A sleepy cat.": 0.5,
        "A geyser erupting.": 0.9,
        "An object.": 0.9,
    }
    assert keywords(descriptions, scenes) == ["person", "hot dog", "pugs", "geyser"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a pug\ta dog", "a pug\ta hound", "general scene 'a hound' has no line"),
        ("a pug\ta dog\t-", "a pug\ta dog", r"all.tsv: line 6: needs 5 cells"),
        ("a pug\t", "a beagle\t", "'a beagle' has no embedding"),
        ("scene\t", "subject\t", "all.tsv: its first line must be"),
        ("\tcomfort", "\t-", "needs a scene tagged comfort"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(memory_folder, tmp_path, old, new, message):
    table = shutil.copytree(memory_folder, tmp_path / "memory") / "scenes/all.tsv"
    table.write_text(table.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        Captioner.load(tmp_path / "memory")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_table_saved_by_a_spreadsheet_reads_the_same(memory_folder, tmp_path, encoding):
    text = (memory_folder / "scenes/all.tsv").read_text().replace("Romantic ", "Well, ")
    quoted = re.sub(r"Well,[^\t]*", r'"\g<0>"', text)
    (tmp_path / "all.tsv").write_text(
        quoted.replace("\n", " \t\n") + "\t\t\n", encoding, newline="\r\n"
    )
    assert Scenes(tmp_path).captions["romantic"] == re.findall(r"Well,[^\t]*", text)
