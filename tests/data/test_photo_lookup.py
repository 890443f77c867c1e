"""Which file a row of a caption file or a context table is about."""

from unittest import mock

import pytest

from mscap_tf.data import corpus as own
from mscap_tf.data.contexts import read_contexts


def touch(folder, names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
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
    with mock.patch.object(own, "_fold", wraps=own._fold) as fold:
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
