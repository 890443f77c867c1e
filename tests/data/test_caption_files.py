import csv
import io
import json
import tempfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mscap_tf.data import text_files
from mscap_tf.data.caption_files import read_entries
from mscap_tf.data.records import Entry
from mscap_tf.errors import InputError

ROWS = [("a.jpg", "A dog, wet; runs."), ("b 1.JPG", 'The caf\u00e9\u2019s "best" cake')]
CLEAN = [Entry(*row) for row in ROWS]


def read(content, name="captions.csv", encoding=""):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_entries(path, encoding)


def table(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


captions = st.text("ab \u00e9\u2019,;|\t\"'\n=#", min_size=1).map(lambda text: f"x{text}y")
names = st.from_regex(r"[a-z][a-z0-9 _()]{0,8}\.(jpg|PNG|mp4)", fullmatch=True)


@given(
    rows=st.lists(st.tuples(names, captions), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    header=st.sampled_from([("image", "caption"), ("File Name", "DESCRIPTION"), None]),
    order=st.sampled_from([1, -1]),
    title=st.sampled_from([[], [["Holiday photos"], []]]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_table_reads_the_same_however_it_was_saved(
    rows, delimiter, ending, encoding, header, order, title, quoting
):
    lines = [row[::order] for row in ([header] if header else []) + rows]
    text = table(
        [*title, *lines, ["", ""]], delimiter=delimiter, quoting=quoting, lineterminator="\n"
    )
    expected = [Entry(name, " ".join(caption.split())) for name, caption in rows]
    content = text.replace("\n", ending).encode(encoding)
    assert read(content, encoding="cp1252" if encoding == "cp1252" else "") == expected


@pytest.mark.parametrize(
    "content",
    [
        "".join(f"{name}#0\t{text}\n" for name, text in ROWS),
        "image,caption\n" + "".join(f"{name},{text}\n" for name, text in ROWS),
        "image_name| comment_number| comment\n" + "".join(f"{n}| 0| {t}\n" for n, t in ROWS),
        "sep=;\n"
        + table([("id", "file", "caption"), *((i, *r) for i, r in enumerate(ROWS))], delimiter=";"),
        table([("image", "caption"), ROWS[0], ("image", "caption"), ROWS[1]]),
        "".join(json.dumps({"file_name": name, "text": text}) + "\n" for name, text in ROWS),
        json.dumps([{"id": name, "caption": [text]} for name, text in ROWS]),
        json.dumps({"data": [{"Image": name, "Caption": text} for name, text in ROWS]}),
        json.dumps(dict(ROWS)),
        json.dumps({"images": [{"filename": n, "sentences": [{"raw": t}]} for n, t in ROWS]}),
        json.dumps(
            {
                "images": [{"id": 9 - i, "file_name": row[0]} for i, row in enumerate(ROWS)],
                "annotations": [{"image_id": 9 - i, "caption": r[1]} for i, r in enumerate(ROWS)],
            }
        ),
    ],
)
def test_every_layout_gives_the_same_entries(content):
    assert read(content) == CLEAN


def records(*keys, **more):
    return [dict(zip(keys, row, strict=True)) | more for row in ROWS]


def json_lines(documents):
    return "".join(json.dumps(each) + "\n" for each in documents)


NAMES, TEXTS = zip(*ROWS, strict=True)
NAN = float("nan")
OTHER_LAYOUTS = {
    "unknown photo column": table(
        [("original", "caption", "keywords"), *((*r, "a, b c") for r in ROWS)]
    ),
    "unknown caption column": table([("file", "blurb", "tags"), *((*r, "a b") for r in ROWS)]),
    "no known column": table([("Bild", "Beschriftung"), *ROWS]),
    "id and file": table([("id", "source", "caption"), *((n, *r) for n, r in enumerate(ROWS))]),
    "numbered photos": table(
        [("photo", "jpeg", "text"), *((n / 1, *r) for n, r in enumerate(ROWS))]
    ),
    "thumbnails": table([("thumbnail", "full", "caption"), *(("t.jpg", *r) for r in ROWS)]),
    "NaN cell": table([("image", "caption1", "caption2"), *((*r, NAN) for r in ROWS)]),
    "NaN value": json_lines(records("image", "caption1", caption2=NAN, style=NAN)),
    "rejected row": table(
        [("image", "caption", "is_rejected"), *((*r, False) for r in ROWS), ("a.jpg", "asdf", True)]
    ),
    "VizWiz": json.dumps(
        {
            "images": [{"id": n, "file_name": name} for n, name in enumerate(NAMES)],
            "annotations": [
                {"image_id": n, "caption": text, "is_rejected": False, "is_precanned": False} | junk
                for n, text in enumerate(TEXTS)
                for junk in ({}, {"is_rejected": True}, {"is_precanned": True})
            ],
        }
    ),
    "ControlNet": json_lines(records("target", "prompt", source="edges/0.png")),
    "kohya": json.dumps({name: {"caption": text, "tags": "a, b"} for name, text in ROWS}),
    "LLaVA": json.dumps(
        [
            {"id": 7, "image": n, "conversations": [{"value": "<image>"}, {"value": t}]}
            for n, t in ROWS
        ]
    ),
    "TextCaps": json.dumps({"data": records("image_path", "caption_str", image_id="f00d")}),
    "Localized Narratives": json_lines(records("image_id", "caption", traces=[[{"x": 0.5}]])),
    "Hugging Face": json_lines({"image": {"path": n, "bytes": None}, "text": t} for n, t in ROWS),
    "pandas columns": json.dumps(
        {"image": dict(enumerate(NAMES)), "caption": dict(enumerate(TEXTS))}
    ),
    "pandas split": json.dumps({"columns": ["image", "caption"], "index": [0, 1], "data": ROWS}),
    "SBU": json.dumps({"image_urls": NAMES, "captions": TEXTS}),
}


@pytest.mark.parametrize("layout", OTHER_LAYOUTS)
def test_other_tools_and_sets_give_the_same_entries(layout):
    assert read(OTHER_LAYOUTS[layout]) == CLEAN


def test_an_unknown_column_name_keeps_the_rest_of_the_header():
    content = 'original,caption,style,split,keywords\na.jpg,A dog,poem,val,"stock photo, pet"\n'
    assert read(content) == [Entry("a.jpg", "A dog", "poem", "val")]


def test_an_address_names_the_photo_though_the_rows_have_ids():
    content = "id,url,caption\n1,https://example.com/a%20b.jpg?w=9,A dog\n"
    assert read(content) == [Entry("https://example.com/a b.jpg", "A dog")]


@pytest.mark.parametrize(
    "content",
    [
        table([("image", "caption"), ("a.jpg", list(TEXTS))]),
        table([("image", "caption"), ("a.jpg", json.dumps([*TEXTS, None]))]),
        table([("image", "caption"), ("a.jpg", "[{!r}\n {!r}]".format(*TEXTS))]),
        '{{"image": "a.jpg", "caption": {}, "caption": {}}}'.format(*map(json.dumps, TEXTS)),
        '{{"a.jpg": {}, "a.jpg": {}}}'.format(*map(json.dumps, TEXTS)),
    ],
    ids=["pandas", "JSON", "NumPy", "repeated key", "repeated photo"],
)
def test_a_list_in_a_cell_or_a_repeated_key_gives_every_caption(content):
    assert read(content) == [Entry("a.jpg", text) for text in TEXTS]


def test_a_caption_in_brackets_is_no_list():
    assert read("image,caption\na.jpg,[a dog]\n") == [Entry("a.jpg", "[a dog]")]


def test_a_voice_in_words_reads_back_as_a_style():
    rows = "path,style,caption\na.jpg,a tired guide,Moving on.\n"
    assert read(rows) == [Entry("a.jpg", "Moving on.", "a-tired-guide")]


def test_sets_that_have_their_own_styles_and_splits():
    mood = {"personality": "Appreciative (Grateful)", "comment": "So kind", "image_hash": "f00d"}
    assert read(json.dumps([mood])) == [Entry("f00d", "So kind", "appreciative")]
    msr_vtt = {
        "videos": [{"video_id": "video0", "split": "validate"}],
        "sentences": [{"video_id": "video0", "caption": "A car", "sen_id": 4}],
    }
    assert read(json.dumps(msr_vtt)) == [Entry("video0", "A car", split="val")]
    by_split = {"test": [{"image": "a.jpg", "caption": "A car"}]}
    assert read(json.dumps(by_split)) == [Entry("a.jpg", "A car", split="test")]


def test_a_styles_accent_may_be_a_separate_character():
    assert read("image,caption,style\na.jpg,A dog,rose\u0301\n")[0].style == "ros\u00e9"


def test_a_workbook_gives_its_table(tmp_path):
    book = openpyxl.Workbook()
    for row in [["My photos"], [], [None, "Caption", "Photo"], *([None, *r[::-1]] for r in ROWS)]:
        book.active.append(row)
    book.save(tmp_path / "captions.xlsx")
    assert read_entries(tmp_path / "captions.xlsx") == CLEAN


def test_styles_splits_windows_paths_and_several_caption_columns():
    content = "path,split,style,caption 1,caption 2\nC:\\pics\\a.jpg,Validation,Poem,one,two\n"
    assert read(content) == [Entry("C:/pics/a.jpg", text, "poem", "val") for text in ("one", "two")]


def test_msvd_csv_names_clips_and_keeps_english():
    header = "VideoID,Start,End,WorkerID,Source,AnnotationTime,Language,Description\n"
    rows = "mv8,33,46,58,clean,55,English,A bird bathes.\nmv8,33,46,7,clean,9,Czech,Pt\u00e1k.\n"
    assert read(header + rows) == [Entry("mv8_33_46", "A bird bathes.")]


def test_stray_quotation_marks_in_a_tsv_never_join_rows():
    content = 'a.jpg\t"Stop, it says\nb.jpg\tA sign\nc.jpg\tA nail of 3"\n'
    assert [entry.photo for entry in read(content)] == ["a.jpg", "b.jpg", "c.jpg"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no captions"),
        ("weight,height\n1,2\n", "has no captions"),
        ('image,caption\na.jpg,"A dog\nb.jpg,A cat\n', "line 2: has a quotation mark that is not"),
        ("image,x,y\na.jpg,A dog,A pet\n", "'x' or 'y' could be the captions"),
        ("left,right,caption\na.jpg,b.jpg,A dog\n", "'left' or 'right' could be the photos"),
        (b"PAR1\x15\x04", "is a Parquet file"),
        ("image,caption\n,A dog\n", "line 2: names no photo"),
        ("caption,image\nA dog, wet,a.jpg\n", "line 2: has 3 cells, not 2"),
        ("image,caption\na.jpg,A dog\nthat runs\n", "line 3: is not a photo and a caption"),
        ("image,caption,style\na.jpg,A dog,<b>\n", "line 2: '<b>' cannot be a style's name"),
        ('{"image": "a.jpg", "caption": "x"}\n{"image": \n', "line 3: is not valid JSON"),
        ('{"image": "a.jpg", "caption": "x"}\n{"image": "b.jpg"}\n', "line 2: needs a photo and"),
        ('{"images": [], "annotations": [{"image_id": 3}]}', "record 1: has the image_id 3"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", "has binary data"),
        (b"PK\x03\x04broken", "is not an .xlsx"),
        ("[" * 1000, "nested deeper than the limit"),
        pytest.param(
            "a.jpg," + "x" * text_files.MAX_LINE_CHARACTERS, "line 1: is longer than", id="long"
        ),
    ],
)
def test_a_bad_file_is_refused_by_name_and_cause(content, message):
    with pytest.raises(InputError, match=rf"captions\.csv: .*{message}"):
        read(content)


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(text_files.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        read_entries(tmp_path / "huge.csv")


def test_the_public_samples(real_data):
    formats = real_data / "formats"
    kaggle = read_entries(formats / "kaggle_captions.txt")
    assert kaggle[1] == Entry("1000268201_693b08cb0e.jpg", "A girl going into a wooden building .")
    assert {e.style for e in read_entries(formats / "senticap_dataset.csv")} == {
        "positive",
        "negative",
    }
    first = read_entries(formats / "dataset_coco.sample.json")[0]
    assert (first.photo, first.split) == ("val2014/COCO_val2014_000000391895.jpg", "test")
    assert read_entries(formats / "captions_val2014_fakecap_results.json")[0].photo == "404464"
    assert len({e.photo for e in read_entries(real_data / "msvd/testing_public_label.json")}) == 50
