"""The gallery, the report and the rating page, in headless Chromium."""

import json

import numpy as np
import pytest
from PIL import Image

from mscap_tf.cli.formats import FORMATS
from mscap_tf.data.config import DataConfig
from mscap_tf.data.corpus import load_corpus
from mscap_tf.data.records import Sentence
from mscap_tf.errors import InputError
from mscap_tf.evaluation import ratings
from mscap_tf.evaluation.report import write_report
from mscap_tf.evaluation.scoring import score_captions
from tests.clips import write_clip

MARKUP = '</dd><script>document.title = "ran"</script><b>A dog</b>'


@pytest.fixture
def show(page):
    """Opens a file, and checks that it fits and that its pictures load."""

    def open_file(path):
        page.goto(path.as_uri())
        assert page.title() != "ran"
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        page.locator("img").first.scroll_into_view_if_needed()
        page.wait_for_function("document.images[0].naturalWidth > 0")
        return page

    return open_file


@pytest.fixture
def media(tmp_path):
    Image.new("RGB", (900, 600), "red").save(tmp_path / "a.jpg")
    write_clip(tmp_path / "b.avi", [np.zeros((32, 48, 3), np.uint8)] * 10)
    return {name: tmp_path / name for name in ("a.jpg", "b.avi")}


def test_the_gallery_shows_each_caption_as_text(show, media, tmp_path):
    results = [(str(path), [Sentence(MARKUP, "poem")]) for path in media.values()]
    (tmp_path / "gallery.html").write_text("".join(FORMATS["html"](results)))
    assert show(tmp_path / "gallery.html").locator("dd").all_inner_texts() == [MARKUP] * 2


def test_the_report_puts_the_worst_photo_first(show, tmp_path):
    corpus = load_corpus(DataConfig())
    split = corpus.held_out["test"]
    captions = list({c.photo_id: c for c in split.captions if c.style == "factual"}.values())
    captions[7] = Sentence(MARKUP, "factual", captions[7].photo_id)
    write_report(
        tmp_path / "r.html", score_captions(captions, corpus, "test", True), captions, split
    )
    page = show(tmp_path / "r.html")
    assert page.locator(".card").count() == 60
    assert page.locator("dd").first.inner_text() == MARKUP


def test_a_raters_blind_answers_come_back_to_the_right_systems(show, media, tmp_path):
    texts = {"alpha": MARKUP, "omega": "A plain dog"}
    systems = {
        name: [Sentence(text, "poem", photo) for photo in media] for name, text in texts.items()
    }
    ratings.write_study(tmp_path, systems, media, count=2, seed=0)
    page = show(tmp_path / "page.html")
    assert not any(word in page.locator("form").inner_text() for word in (*texts, *media))
    page.wait_for_function("document.querySelector('video').videoWidth == 48")
    for question in page.locator("fieldset").all():
        is_alpha = question.locator("legend").inner_text() == MARKUP
        for scale, score in zip(ratings.SCALES, (3, 2, 1) if is_alpha else (0, 1, 3), strict=True):
            question.locator(f"[name$={scale}][value='{score}']").check()
        if is_alpha:
            question.get_by_text("The most attractive").click()
    page.reload()
    assert page.locator("#count").inner_text() == "14 of 14 answered"
    with page.expect_download() as download:
        page.get_by_text("Save answers").click()
    download.value.save_as(tmp_path / "answers.json")
    assert ratings.tally(tmp_path, [tmp_path / "answers.json"]).rows[1:] == [
        ["alpha, poem", "3.00", "2.00", "1.00", "6", "100.0%"],
        ["omega, poem", "0.00", "1.00", "3.00", "6", "0.0%"],
    ]


def test_captions_are_shuffled_and_answers_to_another_study_are_refused(media, tmp_path):
    systems = {name: [Sentence(name, "poem", photo) for photo in media] for name in "abcdef"}
    ratings.write_study(tmp_path, systems, media, count=2, seed=0)
    items = json.loads((tmp_path / "key.json").read_text())["items"]
    assert len({"abcdef", *("".join(each["system"] for each in item) for item in items)}) == 3
    (tmp_path / "answers.json").write_text('{"study": "other", "answers": {}}')
    with pytest.raises(InputError, match="answers another study"):
        ratings.tally(tmp_path, [tmp_path / "answers.json"])
