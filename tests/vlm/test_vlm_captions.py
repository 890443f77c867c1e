"""What a caller can ask of the default family, on a tiny model that knows its corpus by heart."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from mscap_tf import Caption, Captioner
from mscap_tf.memory.encoder import square_picture
from mscap_tf.memory.store import registers
from tests.tiny_memory import SCENES
from tests.tiny_vlm import COLOURS

HAPPY = {"So glad to see this frog again today.", "What a treat the frog is for us all!"}
WEARY = {"Not this frog yet again, I am tired.", "Oh no, here comes a frog once more."}


def texts(captions):
    return [each.text for each in captions]


def test_it_describes_each_photo_and_restyles_that(captioner, photos):
    for colour, description in COLOURS.items():
        assert texts(captioner.caption(photos[colour], "factual")) == [description]
    _, happy, weary = captioner.caption(photos["green"])
    assert (happy.style, weary.style) == ("happy", "weary")
    assert happy.text in HAPPY and weary.text in WEARY


def test_a_blank_picture_gets_no_scene(captioner):
    assert texts(captioner.caption(Image.new("RGB", (9, 9)), "factual")) == ["A plain black image."]


def test_strength_runs_from_factual_through_mild_to_strong(captioner, photos):
    none, mild, usual, strong = (
        captioner.caption(photos["green"], "happy", style_strength=each)[0]
        for each in (0, 0.5, 1, 2)
    )
    assert none == Caption("happy", "A green frog.")
    assert mild.text == "A green frog. Nice."
    assert usual.text in HAPPY
    assert strong.text in {f"{each} Very much so!" for each in HAPPY}


def test_suggestions_are_different_patterns(captioner, photos):
    assert set(texts(captioner.caption(photos["green"], "weary", num_captions=2))) == WEARY


@pytest.mark.parametrize("word", ["glad", "GLAD!", "today"])
def test_a_blocked_word_brings_the_other_pattern(captioner, photos, word):
    captions = captioner.caption(photos["green"], "happy", block_words=word)
    assert texts(captions) == ["What a treat the frog is for us all!"]


def test_a_seed_decides_what_is_sampled(captioner, photos):
    def drawn():
        photo = photos["green"]
        return [captioner.caption(photo, "happy", temperature=1, seed=n)[0].text for n in range(12)]

    first = drawn()
    assert set(first) == HAPPY
    assert drawn() == first


def test_an_album_takes_the_other_pattern_before_it_repeats_one(captioner, photos):
    rows = captioner.caption([photos["green"]] * 2, "happy")
    assert {each.text for [each] in rows} == HAPPY


def test_a_caption_that_cannot_be_written_is_missing_and_not_the_factual_one(captioner, photos):
    [caption] = captioner.caption(photos["green"], "happy", block_words="glad, treat, this, a, the")
    assert (caption.style, caption.text) == ("happy", "") and "limits" in caption.missing


def test_with_no_gentle_words_to_recall_a_sorrow_gets_only_its_description(captioner, photos):
    factual, *styled = captioner.caption(photos["green"], context="Otto, who died yesterday")
    assert factual.text == "Otto, who died yesterday. A green frog."
    assert [bool(each.missing) for each in styled] == [True, True]


def test_a_style_does_not_depend_on_the_others_asked_for(captioner, photos):
    together = captioner.caption(photos["red"], voice="a pirate", style=captioner.styles)
    assert [captioner.caption(photos["red"], voice=e.style)[0] for e in together] == together


def test_a_memory_supplies_the_built_in_styles_and_leaves_the_others(with_memory, photos):
    captioner = Captioner.load(with_memory, runtime="keras")
    for photo in photos.values():
        factual, happy, weary, shop, diary = captioner.caption(photo)
        assert 0 < factual.confidence < 1
        assert happy.text.startswith("Happy ") and weary.text.startswith("Weary ")
        assert shop.text.endswith("#wow \U0001f499")
        recalled = (registers().get(each, {}).get("wry", "?").lower()[:-1] for each in SCENES)
        assert diary.text.islower() and any(each in diary.text for each in recalled)


def test_a_voice_in_words_labels_its_caption(captioner, photos):
    assert captioner.caption(photos["red"], voice="a pirate") == [
        Caption("a pirate", "Arr, me hearties, come and look upon this ball!")
    ]


def test_a_context_names_the_subject_in_every_style(captioner, photos):
    captions = texts(captioner.caption(photos["green"], context="my frog Otto"))
    assert captions[0] == "My frog Otto. A green frog."
    assert all("Otto" in each for each in captions[1:])


def test_a_word_limit_gives_a_shorter_whole_caption(captioner, photos):
    captions = captioner.caption(photos["green"], max_words=5)
    assert texts(captions) == ["A green frog.", "Hello, this frog.", "Hello, this frog."]


def test_threads_change_no_caption_and_a_batch_no_description(captioner, photos):
    paths = list(photos.values()) * 3
    alone = [captioner.caption(each) for each in paths]
    assert captioner.caption(paths, "factual") == [row[:1] for row in alone]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(captioner.caption, paths)) == alone


def test_the_float_runtime_writes_the_same_descriptions(trained_vlm, photos):
    in_float = Captioner.load(trained_vlm, runtime="keras")
    captions = in_float.caption(list(photos.values()), "factual")
    assert [each.text for (each,) in captions] == list(COLOURS.values())


def test_once_converted_it_needs_no_tensorflow(captioner, trained_vlm, photos):
    expected = captioner.caption(photos["red"])
    program = (
        "import sys, mscap_tf; print(mscap_tf.Captioner.load(sys.argv[1]).caption(sys.argv[2]));"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", program, trained_vlm, photos["red"]]
    assert subprocess.check_output(command, text=True) == f"{expected}\n"


def test_a_clip_is_seen_in_a_typical_frame_not_in_a_fade():
    frames = [np.full((20, 30, 3), level, np.uint8) for level in (0, 118, 255, 120, 125)]
    assert (square_picture(frames, 32) == 120).all()
