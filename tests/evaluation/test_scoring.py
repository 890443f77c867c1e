from dataclasses import replace

import pytest

from mscap_tf.data.config import DataConfig
from mscap_tf.data.corpus import load_corpus
from mscap_tf.data.records import Sentence
from mscap_tf.errors import InputError
from mscap_tf.evaluation.captions import FileSource
from mscap_tf.evaluation.report import format_table
from mscap_tf.evaluation.scoring import compare_style_accuracy, score_captions
from mscap_tf.evaluation.validation import ValidationScorer, selection_score


@pytest.fixture(scope="module")
def corpus():
    return load_corpus(DataConfig())


def references(corpus, split="test"):
    return list({(c.photo_id, c.style): c for c in corpus.held_out[split].captions}.values())


def plain(corpus, split="test"):
    factual = [caption for caption in references(corpus, split) if caption.style == "factual"]
    return [replace(caption, style=style) for caption in factual for style in corpus.styles]


def test_true_styled_captions_score_well_and_plain_ones_get_no_style(corpus):
    true, unstyled = (
        score_captions(c(corpus), corpus, "test", quick=True) for c in (references, plain)
    )
    for style in corpus.styles[1:]:
        row, plain_row = true["styles"][style], unstyled["styles"][style]
        assert row["bleu4"] == pytest.approx(100)
        assert row["cider_interval"][0] < row["cider"] < row["cider_interval"][1]
        assert row["content_shuffled"] < row["content"] / 2
        assert row["ppl"] < plain_row["ppl"]
        for column in ("cls2", "cls5"):
            assert min(row[column].values()) > 95 > 5 > max(plain_row[column].values())


def test_without_java_it_scores_what_it_can_and_says_what_is_missing(corpus, monkeypatch):
    monkeypatch.setenv("PATH", "")
    metrics = score_captions(references(corpus), corpus, "test")
    assert metrics["styles"]["romantic"]["meteor"] is None
    assert metrics["styles"]["romantic"]["cider"] > metrics["factual_as"]["romantic"]["cider"] > 0
    assert metrics["human"]["factual"]["bleu4"] < 90  # It is not scored against itself.
    table = format_table(metrics)
    assert "Java was not found: METEOR is missing" in table
    assert "0 to 1000" in table


def test_factual_captions_alone_are_also_scored_as_every_other_style(corpus, monkeypatch):
    monkeypatch.setenv("PATH", "")
    factual = [caption for caption in plain(corpus) if caption.style == "factual"]
    alone, relabelled = (score_captions(c, corpus, "test") for c in (factual, plain(corpus)))
    assert alone["factual_as"] == {
        style: relabelled["styles"][style] for style in corpus.styles[1:]
    }


def test_cider_over_one_photo_comes_with_a_warning(corpus, caplog):
    score_captions(references(corpus)[:1], corpus, "test", quick=True)
    assert "CIDEr over one photo is always 0" in caplog.text


def test_the_paired_bootstrap_tells_a_difference_from_none(corpus):
    better = compare_style_accuracy(references(corpus), plain(corpus), corpus)["judges"]
    same = compare_style_accuracy(plain(corpus), plain(corpus), corpus)["judges"]
    for judge in ("textcnn", "logistic"):
        assert better[judge]["interval"][0] > 90 and better[judge]["p"] < 0.001
        assert (same[judge]["difference"], same[judge]["p"]) == (0, 1)


def test_validation_prefers_true_styled_captions_to_plain_ones_and_to_a_catchphrase(corpus):
    scorer, styles = ValidationScorer(corpus), ["romantic"]
    stock = [replace(c, text=f"{c.text[:-1]} dreams of true love") for c in plain(corpus, "val")]
    true, *others = (
        selection_score(scorer.score(each), styles, wants_style=True)
        for each in (references(corpus, "val"), plain(corpus, "val"), stock)
    )
    assert true > 2 * max(others)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"style": "poem"}, "unknown style 'poem'"),
        ({"photo_id": "x"}, "not in the test split"),
        ({}, "has two"),
    ],
)
def test_captions_that_do_not_fit_are_refused(corpus, change, message):
    first = references(corpus)[0]
    with pytest.raises(InputError, match=message):
        score_captions([first, replace(first, **change)], corpus, "test")


def test_another_tools_file_may_name_photos_by_number_stem_or_path(tmp_path):
    path = tmp_path / "results.json"
    path.write_text('[{"image_id": 42, "caption": "x"}, {"image_id": "val/b", "caption": "y"}]')
    captions = FileSource(path, "positive").captions(["000000000042.jpg", "b.jpg"])
    assert captions == [
        Sentence("x", "positive", "000000000042.jpg"),
        Sentence("y", "positive", "b.jpg"),
    ]
