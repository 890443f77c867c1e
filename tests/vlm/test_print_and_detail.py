"""What the command and the export make of the decoder's answers, which are given here."""

import math

import numpy as np
import pytest
import tensorflow as tf

from mscap_tf import Captioner
from mscap_tf.families import find_model
from mscap_tf.memory.composer import Reading
from mscap_tf.memory.encoder import square_picture
from mscap_tf.memory.served import resized
from mscap_tf.model import Controls
from mscap_tf.vlm import describer, model, writer
from mscap_tf.vlm.adapter import read_adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.detail import chosen
from mscap_tf.vlm.prompts import SAD, Prompts
from mscap_tf.vlm.runtime import open_runtime
from mscap_tf.vlm.search import Sentence
from mscap_tf.vlm.served.search import Sentences
from mscap_tf.vlm.served.writer import Writer
from tests.tiny_memory import features, write_memory


@pytest.fixture(scope="module")
def readers(added):
    adapter = read_adapter(added)
    backbone = Backbone(adapter.base)
    runtime = open_runtime(backbone, adapter, "keras")
    return backbone, describer.Describer(backbone, adapter, runtime), Writer(backbone, adapter)


@pytest.mark.parametrize(
    ("answer", "least_chance", "words"),
    [
        (" Back in ten minutes.", 0.9, "Back in ten minutes"),
        (' "CLOSED".', 0.9, "CLOSED"),
        (" Open 9.30 to 5!", 0.9, "Open 9.30 to 5!"),
        (" Back in ten minutes.", 0.3, ""),
        (" There is no text.", 0.9, ""),
        (' The word "sale" is written.', 0.9, ""),
        (" 1000.", 0.9, ""),
        (" Shit happens.", 0.9, ""),
    ],
)
def test_only_sure_and_polite_words_are_quoted(readers, monkeypatch, answer, least_chance, words):
    backbone, command, export = readers
    tokens = [*backbone.encode(answer), Prompts(backbone).end]
    scores = [math.log(least_chance), *[0.0] * (len(tokens) - 2), math.log(0.1)]
    read = Sentence(tokens, scores, scores)
    monkeypatch.setattr(describer, "write_rows", lambda *_: [read])
    monkeypatch.setattr(
        export._rows, "write", lambda *_: Sentences(*(tf.constant([e]) for e in read))
    )
    photo = np.zeros((2, backbone.sizes.width), np.float32)
    assert command.main_words(command.look(photo)) == words
    assert export.main_words(photo).numpy().decode() == words


@pytest.mark.parametrize(
    ("sentence", "is_kept"),
    [
        (" A black man on a bench.", False),
        (" Two Asian women.", False),
        (' A sign that says "sale".', False),
        (" A man in a black hat.", True),
        (" A white passenger plane.", True),
    ],
)
def test_a_description_guesses_at_no_race_and_no_print(readers, monkeypatch, sentence, is_kept):
    backbone, command, _ = readers
    tokens = [*backbone.encode(sentence), Prompts(backbone).end]
    written = Sentence(tokens, [0.0] * len(tokens), [-9.0] * len(tokens))
    monkeypatch.setattr(describer, "write_rows", lambda _, drafts, *ends: [written] * len(drafts))
    photo = command.look(np.zeros((2, backbone.sizes.width), np.float32))
    assert command.offer(photo, ()).texts[0] == sentence.strip() * is_kept


def test_a_sad_context_is_told_alike_by_the_command_and_the_export(readers, added, monkeypatch):
    (backbone, _, export), adapter = readers, read_adapter(added)
    command = writer.Writer(backbone, adapter, open_runtime(backbone, adapter, "keras"))
    notes = "a red ball", "a frog who died", "my frog Otto", "RIP my diet", "a boy running"

    def verdicts(sorrow):
        for each in command, export:
            monkeypatch.setattr(each._prompts, "sorrow", sorrow)
        found = [bool(command.sounds_sad(each)) for each in notes]
        assert [bool(export.sounds_sad(tf.constant(each))) for each in notes] == found
        return found

    sizes, listed = backbone.sizes, [False, True, False, True, False]
    shape = sizes.layers, sizes.key_value_heads, sizes.head_width
    weights = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    assert verdicts(None) == verdicts((0 * weights, 0.1)) == listed
    totals = [np.sum(command._ask(SAD, each)[1] * 100 * weights) for each in notes]
    assert sum(verdicts((100 * weights, float(np.mean(sorted(totals)[1:3]))))) == 3


def test_words_join_the_description_only_where_it_has_print(with_memory, photos, monkeypatch):
    captioner = Captioner.load(with_memory, runtime="keras")

    def described(words, **controls):
        monkeypatch.setattr(describer.Describer, "main_words", lambda *_: words)
        return captioner.caption(photos["green"], "factual", **controls)[0].text

    plain = described("Wet paint")
    assert "paint" not in plain
    monkeypatch.setattr(model, "PRINT", "^a pug$")  # One scene is of print, and no description.
    for least_share, is_read in (0.9, False), (0.01, True):
        monkeypatch.setattr(model, "MIN_PRINT_SHARE", least_share)
        assert ("paint" in described("Wet paint")) == is_read
    monkeypatch.setattr(model, "MIN_PRINT_SHARE", 2)
    monkeypatch.setattr(model, "PRINT", ".")
    assert described("Wet paint") == f'{plain} The text reads "Wet paint".'
    assert described("Wet paint", block_words="paint") == plain
    assert described(plain.upper()) == plain
    assert (
        described("Rye", context="Anna, in Rye") == f'Anna, in Rye. {plain} The text reads "Rye".'
    )
    assert captioner.caption(photos["green"], "factual", detail=True)[0].text.startswith(plain)


def test_a_very_tall_picture_is_seen_from_its_top_and_a_portrait_whole():
    for height, mean in (500, 0), (400, 127.5):
        picture = np.full((height, 100, 3), 255, np.uint8)
        picture[:200] = 0
        assert square_picture([picture], 16).mean() == pytest.approx(mean, abs=1)
        assert resized(tf.constant(picture, tf.float32), 16).numpy().mean() == pytest.approx(
            mean, abs=1
        )


def test_details_are_sure_new_and_polite():
    odds = {
        "There is a dog.": 9,
        "There is a fat man.": 8,
        "There are trees in the": 7,
        "There is a fence.": 6,
        "In the background there are hills.": 5,
        "The background is a blue sky.": 4,
        "There is a ball.": 2,
    }
    assert chosen("A dog.", odds) == ["There is a fence.", "In the background there are hills."]
    assert chosen("A dog.", {"There is a ball.": 2}) == ["There is a ball."]
    assert chosen("A dog.", {"There is a ball.": 1}) == []


@pytest.mark.parametrize(("shown", "is_told"), [("a pug", True), ("a couple", False)])
def test_a_detail_is_no_slur_on_people_whom_the_description_does_not_name(
    with_memory, tmp_path, monkeypatch, shown, is_told
):
    def details(describer, photo, description, people):
        return chosen(description, {"There is a gorilla.": 9}, people)

    monkeypatch.setattr(model, "details", details)
    match = find_model(write_memory(tmp_path)).load().read(features(shown)).match
    reading = Reading({"A picnic.": 0.9}, match, 0, tokens=np.zeros(1))
    loaded = find_model(with_memory).load(runtime="keras")
    [[caption]] = loaded.generate([reading], Controls(("factual",), detail=True))
    assert caption.text == "A picnic." + " There is a gorilla." * is_told
