"""Which file a row of a caption file or a context table is about."""

import os
from pathlib import Path
from unittest import mock

import pytest

from mscap_tf.data import corpus as own
from mscap_tf.data.contexts import read_contexts
from mscap_tf.errors import InputError


def touch(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def paired(folder, rows):
    """Returns each caption's photo."""
    (folder / "c.csv").write_text("\n".join(rows), "utf-8")
    corpus = own.own_corpus(folder / "c.csv", folder)
    return {
        caption.text: split.photos[caption.photo_id].relative_to(folder).as_posix()
        for split in (corpus.train, *corpus.held_out.values())
        for caption in split.captions
    }


@pytest.mark.parametrize("column", ["source,", "url,https://example.com/", "flickr_url,//a/"])
def test_a_rows_number_is_not_taken_for_its_photo(tmp_path, column):
    name, start = column.split(",")
    touch(tmp_path, ["1.jpg", "2.jpg"])
    rows = [f"id,{name},caption", f"1,{start}2.jpg,A dog", f"2,{start}1.jpg,A cat"]
    assert paired(tmp_path, rows) == {"A dog": "2.jpg", "A cat": "1.jpg"}


def test_photos_that_a_downloader_named_by_id_are_found_with_a_warning(tmp_path, caplog):
    touch(tmp_path, ["1.jpg", "2.jpg"])
    rows = ["id,url,caption", *(f"{n},https://example.com/x{n}.jpg,Dog {n}" for n in (1, 2))]
    assert paired(tmp_path, rows) == {"Dog 1": "1.jpg", "Dog 2": "2.jpg"}
    assert "matched by id" in caplog.text


def test_a_hard_space_in_a_name_still_finds_the_photo(tmp_path):
    touch(tmp_path, ["a b.jpg", "c.jpg"])
    rows = ["image,caption", "a\u00a0b.jpg,A dog", "c.jpg,A cat"]
    assert paired(tmp_path, rows) == {"A dog": "a b.jpg", "A cat": "c.jpg"}


def test_the_work_grows_with_the_rows_when_photos_share_a_name(tmp_path):
    names = [f"{n}/cover.jpg" for n in range(300)]
    touch(tmp_path, names)
    rows = ["image,caption", *(f"D:/old/{name},Cover {name[:-4]}" for name in names)]
    with mock.patch.object(own, "fold_name", wraps=own.fold_name) as fold:
        assert paired(tmp_path, rows) == {f"Cover {name[:-4]}": name for name in names}
    assert fold.call_count < len(names) ** 2 / 4


@pytest.mark.parametrize(
    "table",
    [
        "id,original,context,notes\n1.0,a b.jpg,Otto,print this one\n",
        "original,context,notes\na b.jpg,Otto,print this one\n",
        "id,url,context\n1,https://example.com/a%20b.jpg,Otto\n",
        "photo,context\na\u00a0b.jpg,Otto\n1.jpg,NaN\n",
    ],
)
def test_a_context_goes_to_the_photo_that_its_row_names(tmp_path, table):
    (tmp_path / "table.csv").write_text(table, "utf-8")
    contexts = read_contexts(tmp_path / "table.csv", ["x/a b.jpg", "x/1.jpg"], [])
    assert contexts == {"x/a b.jpg": "Otto"}


@pytest.fixture
def contexts(tmp_path, monkeypatch):
    """Reads a table for a run on the folder `album`, which has these photos."""
    monkeypatch.chdir(tmp_path)

    def read(table, *names):
        photos = [f"album/{name}" for name in names]
        touch(tmp_path, photos)
        Path("table").write_text(table, "utf-8")
        return read_contexts(Path("table"), photos, ["album"])

    return read


@pytest.mark.parametrize(
    "name",
    ["2019/x.jpg", "2019/x", "old/2024/x.jpg", "C:\\2019\\x.jpg", "/nas/2019/x.jpg", "x.png"],
)
def test_a_row_for_another_folder_matches_no_photo(contexts, caplog, name):
    assert contexts(f"photo,context\n{name},Joe\n", "2024/x.jpg") == {}
    assert "no photo of this run matches" in caplog.text


@pytest.mark.parametrize(
    "name", ["x.jpg", "x", "X.JPG", "2024/x", "./album/2024/x.jpg", "C:\\Old\\2024\\x.jpg"]
)
def test_a_row_may_leave_out_folders_or_the_extension(contexts, name):
    found = contexts(f"photo,context\n{name},Joe\n", "2024/x.jpg", "2024/y.jpg")
    assert found == {"album/2024/x.jpg": "Joe"}


def test_a_name_without_its_extension_must_fit_one_photo(contexts):
    with pytest.raises(InputError, match=r"x could be album/x\.jpg or album/x\.png"):
        contexts("photo,context\nx,Joe\n", "x.jpg", "x.png")


RECORD = '{"photo": "x.jpg", "caption": "An old caption", "context": "Joe"}'


@pytest.mark.parametrize(
    "table",
    [
        RECORD,
        f"[{RECORD}]",
        f'{{"photos": [{RECORD}]}}',
        f'{RECORD}\n{{"photo": "y.jpg", "caption": "No context"}}',
        '{"x.jpg": {"caption": "An old caption", "context": "Joe"}}',
        '{"photo": ["x.jpg", "y.jpg"], "caption": ["Old", "Old"], "context": ["Joe", null]}',
        '{"x": "Joe"}',
    ],
)
def test_a_json_records_caption_is_not_its_context(contexts, table):
    assert contexts(table, "x.jpg", "y.jpg") == {"album/x.jpg": "Joe"}


@pytest.mark.parametrize(
    "table",
    [
        "photo,contxt,notes\nx.jpg,Joe,he owes me money\n",
        "photo,comment\nx.jpg,he owes me money\n",
        "x.jpg,Joe,he owes me money\n",
        '[{"photo": "x.jpg", "contxt": "Joe", "comment": "he owes me money"}]',
        '[{"foto": "x.jpg", "contxt": "Joe"}]',
    ],
)
def test_no_other_column_stands_in_for_the_context(contexts, table):
    with pytest.raises(InputError, match="a header such as photo,context"):
        contexts(table, "x.jpg")


def test_the_work_grows_with_the_folders_given(tmp_path):
    names = [f"{n}/cover.jpg" for n in range(200)]
    touch(tmp_path, [f"all/{name}" for name in names])
    (tmp_path / "t.csv").write_text("".join(f"{name},Album {name[:-10]}\n" for name in names))
    photos = [tmp_path / "all" / name for name in names]
    with mock.patch.object(os.path, "realpath", wraps=os.path.realpath) as resolve:
        found = read_contexts(tmp_path / "t.csv", map(str, photos), [str(p.parent) for p in photos])
    assert found == {str(photo): f"Album {photo.parent.name}" for photo in photos}
    assert resolve.call_count < 10 * len(names)
