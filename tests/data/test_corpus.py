from collections import Counter

import pytest

from mscap_tf.data.config import DataConfig
from mscap_tf.data.corpus import load_corpus
from mscap_tf.data.tokenizer import tokenize
from mscap_tf.errors import InputError
from mscap_tf.papers.config import DecodingConfig, MethodConfig, TrainConfig
from mscap_tf.papers.training_text import TrainingSentences


def own(tmp_path, rows, files=(), **flags):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "c.csv").write_text("\n".join(["image,caption,split", *rows]), encoding="utf-8")
    return load_corpus(DataConfig(captions=str(tmp_path / "c.csv"), **flags))


def all_photos(corpus):
    return {
        k: v for split in (corpus.train, *corpus.held_out.values()) for k, v in split.photos.items()
    }


def sentences_of(corpus, min_word_count=1, **decoding):
    method = MethodConfig(min_word_count=min_word_count)
    return TrainingSentences(
        corpus, TrainConfig(method=method, decoding=DecodingConfig(**decoding))
    )


def test_own_photos_are_split_the_same_in_any_order_and_held_out_words_stay_unknown(tmp_path):
    rows = [f"{n}.jpg,a word{n}" for n in range(40)]
    corpus, reversed_corpus = own(tmp_path, rows), own(tmp_path, rows[::-1])
    assert [len(s.photos) for s in (corpus.train, *corpus.held_out.values())] == [32, 4, 4]
    for name, split in corpus.held_out.items():
        assert split.photos.keys() == reversed_corpus.held_out[name].photos.keys()
    words = sentences_of(corpus).vocabulary.words
    assert set(words) == {"a", *(f"word{photo[:-4]}" for photo in corpus.train.photos)}


def test_photos_are_found_by_another_machines_path_case_accent_or_stem(tmp_path):
    files = ["x/a.jpg", "y/a.jpg", "x/B.JPG", "cafe\u0301.png", "clip.avi"]
    names = ["D:\\old\\x\\a.jpg", "y/a.jpg", "b.jpg", "caf\u00e9.png", "clip", "gone.jpg"]
    found = all_photos(own(tmp_path, [f"{name},A dog" for name in names], files))
    assert set(found.values()) == {None, *(tmp_path / name for name in files)}
    assert found["B.JPG"] == tmp_path / "x/B.JPG"
    with pytest.raises(InputError, match=r"a\.jpg could be .*x/a\.jpg or .*y/a\.jpg"):
        own(tmp_path, ["a.jpg,A dog"])


def test_the_summary_counts_all_that_is_dropped_cut_or_unknown(tmp_path):
    (tmp_path / "poem.txt").write_text("a dog sighs\na dog\na stupid dog\n")
    rows = ["a.jpg,a dog a dog a dog,train", "a.jpg,,train", "b.jpg,a dog,train", "c.jpg,a dog,val"]
    corpus = own(tmp_path, rows, style_text=(f"poem={tmp_path / 'poem.txt'}",))
    summary = sentences_of(corpus, 2, max_length=4, polite=True).summary({"a.jpg", "c.jpg"})
    title, _, factual, poem = summary.splitlines()
    assert title == "Found 1 of 2 training and 1 of 1 validation photos. 2 words are known."
    assert factual.split() == ["factual", "3", "0", "1", "1", "1", "0.0%"]
    assert poem.split() == ["poem", "3", "1", "0", "0", "0", "20.0%"]


def test_an_unknown_style_is_refused_with_the_choices():
    with pytest.raises(
        InputError, match="unknown style 'romantik': this data has factual, romantic"
    ):
        load_corpus(DataConfig(styles=("romantik",)))


def test_a_missing_public_set_says_what_to_put_where(tmp_path):
    with pytest.raises(
        InputError, match=rf"Unpack https://\S+Flickr8k_text.zip into {tmp_path}/flickr8k"
    ):
        load_corpus(DataConfig("flickr8k", str(tmp_path), download=False))


def test_the_flickr8k_splits_are_the_published_lists_and_nothing_leaks(real_data):
    corpus = load_corpus(DataConfig("flickr8k", str(real_data), download=False))
    train, dev = (
        (real_data / f"flickr8k/Flickr_8k.{name}Images.txt").read_text().split()
        for name in ("train", "dev")
    )
    assert list(corpus.train.photos) == train[:5500]
    assert list(corpus.held_out["val"].photos) == train[5500:]
    assert list(corpus.held_out["test"].photos) == dev
    references = Counter(caption.style for caption in corpus.held_out["test"].captions)
    assert references == {"factual": 5000, "romantic": 1000, "humorous": 1000}

    learned = [*corpus.train.captions, *corpus.style_text]
    held_out = {photo for split in corpus.held_out.values() for photo in split.photos}
    assert not held_out & {caption.photo_id for caption in (*learned, *corpus.extra_factual)}
    vocabulary = sentences_of(corpus, polite=False).vocabulary
    assert set(vocabulary.words) == {w for row in tokenize([c.text for c in learned]) for w in row}


def test_the_coco_corpus_keeps_senticaps_test_photos_out_of_training(real_data):
    corpus = load_corpus(DataConfig("coco", str(real_data), download=False))
    test = corpus.held_out["senticap_test"]
    photos = Counter(style for style, _ in {(each.style, each.photo_id) for each in test.captions})
    assert (photos["positive"], photos["negative"]) == (673, 503)
    assert not test.photos.keys() & {
        c.photo_id for c in (*corpus.train.captions, *corpus.style_text)
    }
