import csv
import io
import json
import tempfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mscap_tf.data import limits
from mscap_tf.data.formats.entry import Entry
from mscap_tf.data.formats.registry import read_entries
from mscap_tf.errors import InputError

ROWS = [("a.jpg", "A dog, wet; runs."), ("b 1.JPG", 'The caf\u00e9\u2019s "best" cake')]
CLEAN = [Entry(*row) for row in ROWS]


def read(content, name="captions.csv"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_entries(path)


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
    assert read(text.replace("\n", ending).encode(encoding)) == expected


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
            "a.jpg," + "x" * limits.MAX_LINE_CHARACTERS, "line 1: is longer than", id="long"
        ),
    ],
)
def test_a_bad_file_is_refused_by_name_and_cause(content, message):
    with pytest.raises(InputError, match=rf"captions\.csv: .*{message}"):
        read(content)


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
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
