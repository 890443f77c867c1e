"""The report, in headless Chromium."""

from mscap_tf.data.config import DataConfig
from mscap_tf.data.corpus import load_corpus
from mscap_tf.data.records import Sentence
from mscap_tf.evaluation.report import write_report
from mscap_tf.evaluation.scoring import score_captions

MARKUP = '</dd><script>document.title = "ran"</script><b>A dog</b>'


def test_the_report_puts_the_worst_photo_first(page, tmp_path):
    corpus = load_corpus(DataConfig())
    split = corpus.held_out["test"]
    captions = list({c.photo_id: c for c in split.captions if c.style == "factual"}.values())
    captions[7] = Sentence(MARKUP, "factual", captions[7].photo_id)
    write_report(
        tmp_path / "r.html", score_captions(captions, corpus, "test", True), captions, split
    )
    page.goto((tmp_path / "r.html").as_uri())
    assert page.title() != "ran"
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.locator("img").first.scroll_into_view_if_needed()
    page.wait_for_function("document.images[0].naturalWidth > 0")
    assert page.locator(".card").count() == 60
    assert page.locator("dd").first.inner_text() == MARKUP
