"""Styles added from posts and from tables, on a memory whose scenes a test can put in the photo."""

import dataclasses
import itertools
import re
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import tensorflow as tf

from mscap_tf import InputError, add_style, scenes
from mscap_tf.album import Album
from mscap_tf.families import find_model
from mscap_tf.memory.added.folder import open_folder, read_corpus
from mscap_tf.memory.added.learning import learn_manner
from mscap_tf.memory.added.spelling import habits_of, respelled
from mscap_tf.memory.added.table import read_table
from mscap_tf.memory.scenes import Scenes
from mscap_tf.memory.served import Composer, Recall, each_row, in_styles, reading_spec
from mscap_tf.memory.store import SCENES_FOLDER, SHIPPED, in_tone, read_memory, registers
from mscap_tf.model import Controls
from tests.tiny_memory import SCENES, caption, features

EXAMPLES = Path(__file__).parents[2] / "examples"
HEART, DOG = "\U0001f49b", "\U0001f436"
POSTS = [
    *(
        f"Loaf {n} is out, only \xa3{n}. We can't wait. Treat yourself {HEART} #Rowan"
        for n in range(16)
    ),
    *(f"Visitor {n} isn't shy, my darling {DOG} #Rowan #shopdog" for n in range(3)),
    *(f"Oven {n} broke. See you on Friday! #FridayFeeling" for n in range(3)),
]
TABLE = """scene,caption
a dog,Un chien.
A red ball.,"Un ballon, darling."
a person,Quelqu'un.
anything,Une photo.
a hard time,Courage.
a pug beside a frog,Deux amis.
a green frog,
"""


def add(source, name, text, folder):
    (corpus := folder.with_suffix(".csv" if text is TABLE else ".txt")).write_text(text)
    flags = [f"--model_dir={source}", f"--name={name}", f"--corpus={corpus}"]
    assert add_style.main([*flags, f"--output_dir={folder}"]) == 0
    return folder


@pytest.fixture(scope="module")
def folder(memory_folder, tmp_path_factory):
    place = tmp_path_factory.mktemp("styles")
    shop = add(memory_folder, "shop", "\n".join(POSTS), place / "shop")
    with pytest.MonkeyPatch.context() as patch:  # The tiny SigLIP has no tokenizer.
        patch.setattr(
            "mscap_tf.memory.added.folder.embed_scenes",
            lambda _, texts: dict.fromkeys(texts, 8 * features("a pug", "a green frog")),
        )
        return add(shop, "french", TABLE, place / "french")


@pytest.fixture(scope="module")
def model(folder):
    return find_model(folder).load()


@pytest.fixture(scope="module")
def ask(model):
    def ask(shown, style, album=None, **controls):
        reading = model.read(features(*shown.split(", ")))
        [captions] = model.generate([reading], Controls((style,), **controls), album)
        return [each.text for each in captions]

    return ask


@pytest.fixture(scope="module")
def built_in():
    return Scenes(SHIPPED / SCENES_FOLDER)


def test_an_added_style_always_answers_and_changes_no_other(model, memory_folder):
    before = find_model(memory_folder).load()
    photos = [model.read(features(*pair)) for pair in itertools.permutations(SCENES, 2)]
    together = model.generate(photos, Controls())
    assert model.styles == (*before.styles, "shop", "french")
    assert [row[:-2] for row in together] == before.generate(photos, Controls())
    assert all(each.text for row in together for each in row[-2:])
    for place, style in enumerate(model.styles):
        assert model.generate(photos, Controls((style,))) == [[row[place]] for row in together]


def test_a_manner_has_the_owners_marks_and_phrases_but_none_of_their_facts(ask):
    dogs, balls = (" ".join(ask(e, "shop", num_captions=9)) for e in ("a pug", "a red ball"))
    assert set(re.findall(r"#\w+", f"{dogs} {balls}")) <= {"#Rowan", "#shopdog"}
    assert DOG in dogs and "#Rowan" in dogs and HEART in balls
    assert DOG not in balls and "#shopdog" not in balls
    assert "Treat yourself" in dogs + balls
    assert not re.search(r"\d|\xa3|Friday|darling|Loaf", dogs + balls)


def test_a_writer_whose_emoji_picture_things_gets_one_of_the_subject(built_in):
    line = list(built_in.line_scenes).index(built_in.texts.index("a cactus"))
    for marks, expected in ("\U0001f355\U0001f41f\U0001f697", "\U0001f335"), (HEART, HEART):
        posts = [f"We love number {n}! {marks[n % len(marks)]}" for n in range(20)]
        assert learn_manner(posts, built_in, 0).wordings(built_in, line)[0].text[-1] == expected


def test_a_closing_question_is_dropped_only_for_a_writer_who_asks_none(built_in):
    def questions(ending):
        manner = learn_manner(
            [f"We love number {n}{ending} and {n} more!" for n in range(20)], built_in, 0
        )
        return sum("?" in manner.wordings(built_in, line)[0].text for line in range(200))

    written = (in_tone(built_in, "chatty", line) for line in range(200))
    assert questions("!") < questions("?") == sum("?" in each for each in written)


def test_a_manner_answers_where_no_scene_fits(model):
    reading = model.read(features("a pug"))
    doubted = reading._replace(match=reading.match._replace(logits=reading.match.logits * 0 - 9))
    [[built_in, added]] = model.generate([doubted], Controls(("humorous", "shop")))
    assert built_in.missing and added.text.startswith(registers()["anything"]["chatty"])
    assert "#" in added.text


def test_a_mistyped_tone_is_named(built_in):
    manner = dataclasses.replace(learn_manner(POSTS, built_in, 0), tones=["chaty"])
    with pytest.raises(InputError, match="unknown tone 'chaty'"):
        manner.wordings(built_in, 0)


def test_the_folder_holds_no_post(folder):
    assert not re.search("Loaf|Oven|Friday|\xa3", (folder / "styles.json").read_text())


def test_in_sorrow_a_manner_has_only_gentle_words(ask):
    gentle = {
        caption(style, scene, line)
        for style in ("romantic", "humorous")
        for scene in ("a person in a hospital bed", "a hard time")
        for line in (0, 1)
    }
    texts = ask("a person in a hospital bed", "shop", num_captions=9)
    assert texts[0] and set(texts) <= gentle


@pytest.mark.parametrize("strength", [0.5, 1, 2])
def test_a_flirtatious_signature_is_left_off_beside_a_child(memory_folder, tmp_path, strength):
    posts = "\n".join(f"Look number {n} is here! #SexySummer" for n in range(20))
    model = find_model(add(memory_folder, "looks", posts, tmp_path / "looks")).load()
    photos = [model.read(features(*e)) for e in (["a red ball"], ["a red ball", "a child"])]
    alone, with_child = model.generate(photos, Controls(("looks",), strength, num_captions=9))
    assert all("#SexySummer" in each.text for each in alone)
    assert all(each.text and "#" not in each.text for each in with_child)


def test_a_manner_keeps_to_the_controls(ask):
    plain = registers()["a pug"]["chatty"]
    opening = plain.partition("!")[0]
    assert opening in ask("a pug", "shop")[0]
    short = ask("a pug", "shop", max_words=6, num_captions=9)
    assert short[0] and all(len(each.split()) <= 6 for each in short)
    assert "#Rowan" not in " ".join(ask("a pug", "shop", block_words=("rowan",), num_captions=5))
    assert ask("a pug", "shop", max_words=3) == [""]
    assert ask("a pug", "shop", seed=1) != ask("a pug", "shop")
    [strong] = ask("a pug", "shop", style_strength=2)
    before, second, _ = strong.partition(registers()["a dog"]["chatty"].partition("!")[0])
    assert opening in before and second and "#" not in before


def test_an_album_repeats_hashtags_but_not_ideas(ask):
    album = Album()
    texts = [ask("a pug", "shop", album)[0] for _ in range(5)]
    assert len(set(texts)) == 5 and all("#" in each for each in texts)


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("a dog", "Un chien."),
        ("a pug", "Un chien."),
        ("a green frog", "Une photo."),
        ("a pug, a green frog", "Deux amis."),
        ("a red ball", "Un ballon, darling."),
        ("a red ball, a child", "Quelqu'un."),
        ("a person in a hospital bed", "Courage."),
    ],
)
def test_a_table_gives_the_nearest_scene_that_it_has(ask, shown, expected):
    assert ask(shown, "french") == [expected]


def test_added_styles_are_served_as_the_command_writes_them(model, folder, memory_folder):

    recall = Recall(read_memory(memory_folder), open_folder(folder, SHIPPED).styles)
    generate = in_styles(Composer(recall, None).rows, model.styles)

    @tf.function(autograph=False)
    def serve(rows, *controls):
        def read(row):
            match = recall.matcher.match(recall.matcher.nearby(row), 10)
            return recall.reading(match, tf.zeros([0], tf.string), tf.zeros([0, 3]), row)

        return generate(each_row(read, rows, reading_spec(0, 12, rows.shape[1])), *controls)

    rows = np.array([features(*pair) for pair in itertools.combinations(SCENES, 2)])
    rows = np.float32(rows + np.random.default_rng(0).normal(0, 0.02, rows.shape))  # No ties.
    for style, (strength, word) in itertools.product(
        ("shop", "french"), [(1.0, "zzz"), (2.0, "zzz"), (0.5, "rowan")]
    ):
        numbers = [model.styles.index(style)] * len(rows)
        served = serve(*map(tf.constant, (rows, numbers, strength, [word], 3))).numpy()
        controls = Controls((style,), strength, 3, (word,))
        for row, texts in zip(rows, served, strict=True):
            [expected] = model.generate([model.read(row)], controls)
            assert ([e.decode() for e in texts if e] or [""]) == [e.text for e in expected]


@pytest.mark.parametrize(
    ("post", "expected"),
    [
        ("It's a colour and a half.", "I can't miss the grey cat and its neighbour."),
        ("it's my favorite", "i can't miss the gray cat and its neighbor."),
        ("Tea & cake, dont mind if I do", "I cant miss the grey cat & its neighbour."),
        ("The matter is closed.", "I cannot miss the grey cat and its neighbour."),
        ("IT\u2019S HERE", "I CAN\u2019T MISS THE GREY CAT AND ITS NEIGHBOUR."),
    ],
)
def test_habits_of_spelling_are_noticed_and_kept(post, expected):
    assert respelled("I can't miss the grey cat and its neighbour.", habits_of([post])) == expected


@pytest.mark.parametrize(
    ("name", "register", "phrase"),
    [
        ("shop", "cheerful", "{}, luvlies!"),
        ("diary", "wry", "note to self: {}"),
        ("prose", "old-fashioned", "It must be owned that {}"),
        ("noir", "hard-boiled", "{} Nobody was talking."),
    ],
)
def test_the_examples_get_their_own_registers(built_in, name, register, phrase):
    manner = learn_manner(read_corpus(EXAMPLES / f"{name}.txt", ""), built_in, 0)
    assert manner.register == register and phrase in manner.phrases
    assert all(manner.wordings(built_in, line) for line in range(0, len(built_in.line_scenes), 50))


def test_the_list_of_scenes_is_a_table_to_fill_in(built_in, tmp_path, capsys):
    assert scenes.main(["--covering=100"]) == 0
    header, *rows = capsys.readouterr().out.splitlines()
    (tmp_path / "table.csv").write_text("\n".join([header, *(f"{row}Hallo." for row in rows)]))
    listed = read_table(tmp_path / "table.csv", "").keys()
    assert {"a dog", "a hard time"} < listed and "a pug" not in listed
    assert listed - set(built_in.texts) == {"anything"}


def test_a_table_is_read_as_spreadsheets_save_it(tmp_path):
    rows = [["Caption", "Scene"], ["Un caf\xe9, merci", "A drink"], ["", "a dog"]]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    (tmp_path / "b.csv").write_text("\r\n".join(map(";".join, rows)), "utf-8-sig")
    (tmp_path / "c.txt").write_text("\n".join(map("\t".join, rows)), "utf-16")
    for path in tmp_path.iterdir():
        assert read_table(path, "") == {"a drink": ["Un caf\xe9, merci"]}


def test_a_scene_is_the_same_however_its_accents_and_apostrophes_were_typed(tmp_path):
    (tmp_path / "a.csv").write_text(
        "scene,caption\na cafe\u0301\u2019s door,L\u2019e\u0301te\u0301\n"
    )
    assert read_table(tmp_path / "a.csv", "") == {"a caf\xe9's door": ["L\u2019\xe9t\xe9"]}


def test_a_broken_heart_or_a_couple_is_not_an_emoji_for_any_photo(built_in):
    posts = [*POSTS, "We miss it \U0001f494", "Ten years \U0001f491"]
    assert learn_manner(posts, built_in, 0).emoji.keys() == {HEART, DOG}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("One line.\n" * 50, "has 1 different posts .* needs 20"),
        ("scene,caption\na dog,\n", "has no caption"),
        ("scene,caption\n,Hallo\n", "line 2: has a caption but no scene"),
        ("scene,caption\na dog,Hallo, Hund\n", "line 2: has more cells"),
        ("scene,caption\na dog,#NAME?\n", "line 2: has the formula error"),
        ("scene,general,tag,German\na dog,-,-,Hallo\n", "is a table .* no column named caption"),
    ],
)
def test_a_corpus_that_cannot_be_used_says_why(tmp_path, text, message):
    (tmp_path / "corpus.csv").write_text(text)
    with pytest.raises(InputError, match=f"corpus.csv: {message}"):
        read_corpus(tmp_path / "corpus.csv", "")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("styles.json", '"format_version": 1', '"format_version": 9', "upgrade"),
        ("styles.json", '"habits": [', '"habits": ["rhyme"', "styles.json: is damaged.*rhyme"),
        ("styles.json", '"#Rowan": 19', '"#Rowan": 0', "styles.json: is damaged.*above 0"),
        ("model.json", '"extends": "', '"extends": "/nowhere', "no longer there"),
    ],
)
def test_a_folder_that_was_edited_badly_says_why(folder, tmp_path, file, old, new, message):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / file).write_text((copy / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        find_model(copy).load()
