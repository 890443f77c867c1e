import html
import io
import json
import textwrap
import zipfile

import openpyxl
import pytest

from mscap_tf.data.style_text import read_style_text
from mscap_tf.errors import InputError

LINES = [
    "The rain came down on the city, and it had a grudge against every last one of us.",
    "She left the caf\u00e9 at nine with a suitcase & a one-way ticket in her glove.",
    "Nobody in this town tells the truth before noon, and few do it afterwards.",
    "I kept the long-forgotten letter in a drawer that never did shut properly.",
]


@pytest.fixture
def read(tmp_path):
    def read(content, name="voice.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_style_text(tmp_path / name)

    return read


def each(template, escape=str):
    return "\n".join(template.format(n=n, text=escape(text)) for n, text in enumerate(LINES))


def zipped(member, text):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(member, text)
    return content.getvalue()


def word_document():
    heading = '<w:p><w:pPr><w:pStyle w:val="Heading1"/></w:pPr><w:r><w:t>Noir</w:t></w:r></w:p>'
    body = each("<w:p><w:r><w:t>{text}</w:t></w:r><w:del><w:t>x</w:t></w:del></w:p>", html.escape)
    names = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    document = f"<w:document {names}><w:body>{heading}{body}</w:body></w:document>"
    return zipped("word/document.xml", document)


def workbook():
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [("id", "post"), *enumerate(LINES)]:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


FORMATS = {
    "rtf": "{\\rtf1\\ansi{\\fonttbl{\\f0 Arial;}}\n"
    + each("\\f0\\fs24 {text}\\par").replace("\u00e9", "\\'e9")
    + "}",
    "html": "<!DOCTYPE html><title>Noir</title><script>let a = 1</script><![x]><h1>Noir</h1>"
    + each("<p><b>{text}</b></p>", html.escape),
    "srt": each("{n}\n00:0{n}:00,000 --> 00:0{n}:04,000\n<i>{text}</i>\n").replace(", ", ",\n"),
    "vtt": "WEBVTT\n\n" + each("0{n}:00.000 --> 0{n}:04.000 align:start\n{text}\n"),
    "csv": "id,text,rating\n" + each('{n},"{text}",good'),
    "unquoted csv": "id,text,rating\n" + each("{n},{text},good"),
    "headless tsv": each("{n}\t{text}"),
    "jsonl": each('{{"id": {n}, "user": "Sam Spade", "text": {text}}}', json.dumps),
    "json": json.dumps(LINES),
    "docx": word_document(),
    "xlsx": workbook(),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_only_the_writing_is_learned_whatever_the_file_is_called(read, kind):
    assert read(FORMATS[kind]) == LINES


def test_a_workbooks_cover_sheet_is_left_out_with_a_warning(read, caplog):
    book, content = openpyxl.load_workbook(io.BytesIO(workbook())), io.BytesIO()
    book.create_sheet("About", 0).append(["Exported from our blog"])
    book.save(content)
    assert read(content.getvalue()) == LINES
    assert "sheet About is left out" in caplog.text


def test_markdown_is_known_by_its_name(read):
    assert read("# Noir\n\n" + each("- **{text}**"), "voice.md") == LINES


def test_a_column_with_no_spaces_is_told_from_the_ids(read):
    lines = ["\u96e8\u304c\u964d\u308b", "\u591c\u304c\u660e\u3051\u308b"]
    assert read(json.dumps([{"id": "a", "bun": line} for line in lines])) == lines


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"%PDF-1.7\n", "is a PDF"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "is an old Word or Excel file"),
        (zipped("content.xml", "<a/>"), "is an OpenDocument file"),
        (zipped("word/document.xml", "<a>"), "is a damaged Word document"),
        ("\\documentclass{book}", "is LaTeX"),
        ("id,likes\n1,20\n2,30\n", "has no sentences"),
    ],
    ids=["pdf", "doc", "odt", "docx", "tex", "numbers"],
)
def test_what_is_not_read_is_named(read, content, message):
    with pytest.raises(InputError, match=rf"voice\.txt: {message}"):
        read(content)


@pytest.mark.parametrize("gap", ["\n", "\n\n"], ids=["single", "double"])
@pytest.mark.parametrize("widths", [(70, 70), (78, 55), (40, 100, 62)])
def test_prose_at_mixed_widths_or_double_spaced_gives_whole_sentences(read, widths, gap):
    text = "\n\n".join(textwrap.fill(" ".join(LINES), width) for width in widths)
    assert read(text.replace("\n", gap)) == LINES * len(widths)


def test_a_word_that_is_wrapped_at_its_hyphen_stays_one(read):
    text = "She left the house with a one-\nway ticket and a suitcase full\nof rain.\n"
    assert read(text) == ["She left the house with a one-way ticket and a suitcase full of rain."]


@pytest.mark.parametrize("gap", ["\n", "\n\n"], ids=["single", "double"])
def test_posts_with_no_stops_stay_apart(read, gap):
    posts = [
        "Fresh buns and a pot of coffee, all of this rainy morning #bakery",
        "come on in \U0001f950",
        "we close at five.",
    ] * 3
    assert read(gap.join(posts)) == posts
