import os
import pickle
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mscap_tf.data.public_sets import read_flickrstyle, read_pickled_names
from mscap_tf.data.style_text import read_style_text
from mscap_tf.data.text_files import read_text
from mscap_tf.data.tokenizer import tokenize
from mscap_tf.errors import InputError
from mscap_tf.papers.vocabulary import UNKNOWN, Vocabulary, pieces

SENTENCES = [
    "The rain came down on the city like it had a grudge against every last one of us.",
    "Mr. J. Doe owed me 3.5 grand and an explanation!",
    '"Stop!" she said, but the night had other plans for the both of us.',
    "Was it the dog?",
    "It was always the dog, waiting in the alley behind the caf\u00e9 \U0001f436.",
]


def style_text(tmp_path, text):
    (tmp_path / "style.txt").write_text(text, encoding="utf-8")
    return read_style_text(tmp_path / "style.txt")


@pytest.mark.parametrize("width", [30, 45, 72, 80, 10_000])
def test_paragraphs_give_their_sentences(tmp_path, width):
    paragraph = textwrap.fill(" ".join(SENTENCES), width)
    assert style_text(tmp_path, f"{paragraph}\n\n{paragraph}\n") == 2 * SENTENCES


@pytest.mark.parametrize("mark", ["", "- ", "12. "])
def test_a_sentence_a_line_is_kept_with_or_without_full_stops(tmp_path, mark):
    for lines in (
        SENTENCES,
        ["a sad dog sits", "a sad cat sits", "a sad cow sits"],
        ["a dog", *SENTENCES],
        ["A line that lost its stop", "A line that has its stop."],
    ):
        assert style_text(tmp_path, "\r\n".join(mark + line for line in lines)) == lines


def test_a_style_text_with_no_words_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"style\.txt: has no sentences"):
        style_text(tmp_path, "\n***\n")


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Ma\u0142gorzata", "cp1250"),
        ("Ren\u00e9e", "cp1252"),
        ("Ren\u00e9e", "mac_roman"),
        ("\u0418\u0432\u0430\u043d", "koi8_r"),
        ("\u82b1\u5b50", "shift_jis"),
        ("\u82b1\u5b50", "iso2022_jp"),
        ("\u5c0f\u660e", "gbk"),
    ],
)
def test_a_code_page_is_never_guessed(tmp_path, name, encoding):
    (path := tmp_path / "a.txt").write_bytes(f"by\r\n{name}".encode(encoding))
    with pytest.raises(InputError, match=r"a\.txt: line 2: .*--encoding="):
        read_text(path, "")
    assert read_text(path, encoding) == f"by\n{name}"


@pytest.mark.parametrize("flag", ["", "cp1252"])
@pytest.mark.parametrize("form", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_unicode_is_read_whatever_the_other_files_encoding(tmp_path, form, flag):
    (tmp_path / "a.txt").write_text("Ma\u0142gorzata", form)
    assert read_text(tmp_path / "a.txt", flag) == "Ma\u0142gorzata"


@pytest.mark.parametrize("encoding", ["ansii", "base64", 1252])
def test_an_unknown_encoding_is_refused(tmp_path, encoding):
    (tmp_path / "a.txt").write_text("text")
    with pytest.raises(InputError, match="use one of Python's names"):
        read_text(tmp_path / "a.txt", encoding)


def test_flickrstyles_one_gbk_comma_is_a_comma(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"caf\xc3\xa9 love\xa3\xacand joy\r\n")
    (tmp_path / "train.p").write_bytes(pickle.dumps(["a.jpg"]))
    [sentence] = read_flickrstyle(tmp_path / "a.txt", tmp_path / "train.p", "romantic")
    assert tokenize([sentence.text]) == [["caf\u00e9", "love", ",", "and", "joy"]]


@pytest.mark.parametrize(
    ("text", "tokens", "written"),
    [
        ("The dog's wet.", "the dog 's wet", "The dog's wet."),
        ("the  dog \u2019s wet , I think .", "the dog 's wet , i think", "The dog's wet, I think."),
        (
            "Isn't a T-shirt 3.5 dollars?",
            "is n't a t-shirt 3.5 dollars ?",
            "Isn't a t-shirt 3.5 dollars?",
        ),
        (
            "\u201cCafe\u0301\u201d (\ufb01ne)\U0001f44d\U0001f3fd",
            "caf\u00e9 fine \U0001f44d\U0001f3fd",
            "Caf\u00e9 fine \U0001f44d\U0001f3fd.",
        ),
        (" . ", "", ""),
    ],
)
def test_text_becomes_tokens_and_is_written_back_as_people_write(text, tokens, written):
    assert tokenize([text]) == [tokens.split()]
    assert "".join(pieces(tokens.split())) == written


@given(st.lists(st.text(), max_size=5))
def test_any_text_gives_one_row_of_tokens_without_spaces(texts):
    rows = tokenize(texts)
    assert len(rows) == len(texts)
    assert all(token and " " not in token for row in rows for token in row)


@given(
    st.lists(
        st.sampled_from(["a", "dog", "dog's", "isn't", "t-shirt", "red,", "3.5", "I"]), min_size=1
    )
)
def test_writing_tokens_out_and_reading_them_again_changes_nothing(words):
    [tokens] = tokenize([" ".join(words)])
    assert tokenize(["".join(pieces(tokens))]) == [tokens]


def test_vocabulary_rules():
    factual, styled = [["a", "dog"], ["a", "cat"]], [["a", "lovely", "dog"]]
    vocabulary = Vocabulary.build(factual, styled, min_count=2)
    assert vocabulary.words == ("a", "dog")
    assert vocabulary.encode(["dog", "<end>"]) == [5, UNKNOWN]
    assert Vocabulary.build(factual, styled, 3, keep_styled_words=True).words == (
        "a",
        "dog",
        "lovely",
    )


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickled_list_of_names_is_read(tmp_path, protocol):
    names = ["a.jpg", "b.jpg", "a.jpg"]
    (tmp_path / "train.p").write_bytes(pickle.dumps(names, protocol))
    assert read_pickled_names(tmp_path / "train.p") == names


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "train.p").write_bytes(pickle.dumps([MakesAFolder()]))
    with pytest.raises(InputError, match="holds more than a list of names"):
        read_pickled_names(tmp_path / "train.p")
    assert not (tmp_path / "ran").exists()
