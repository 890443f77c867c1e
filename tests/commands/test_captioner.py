"""`Captioner`'s inputs, and where it saves, on a toy model."""

import io
from pathlib import Path

import numpy as np
import pytest

from mscap_tf import Caption, Captioner, InputError
from mscap_tf.model import Controls, SearchOverrides


@pytest.fixture
def loaded(toy):
    Path("lines.txt").write_text("Ahoy.")
    return Captioner.load("toy")


def level(number):
    return [Caption("factual", f"Level {number}.")]


def test_files_and_folders(loaded):
    def opened():
        for path in sorted(Path("photos").iterdir()):
            with path.open("rb") as file:
                yield file

    just_saved = io.BytesIO()
    just_saved.write(Path("photos/2.png").read_bytes())
    assert loaded.caption(just_saved, "factual") == level(2)
    for photos in ("photos", [Path("photos")], opened()):
        assert loaded.caption(photos, "factual") == [level(1), level(2), level(3)]


def test_a_bad_photo_does_not_lose_the_rest(loaded):
    Path("photos/2.png").write_bytes(b"")
    Path("empty").mkdir()
    with Path("lines.txt").open("rb") as binary, Path("lines.txt").open() as text:
        given = [binary, text, "empty", "x" * 300, 7, "photos"]
        photos, results = zip(*loaded.caption_each(given, "factual"), strict=True)
    assert photos == (*given[:-1], *sorted(Path("photos").iterdir()))
    assert [each for each in results if not isinstance(each, InputError)] == [level(1), level(3)]
    assert [str(each)[:22] for each in results[:3]] == [
        "lines.txt: is not a ph",
        "lines.txt: is open as ",
        "empty: has no photos o",
    ]
    with pytest.raises(InputError, match=r"2\.png: is empty"):
        loaded.caption("photos")


def test_each_result_comes_before_the_next_is_made(loaded, toy):
    assert next(loaded.caption_each("photos", "factual")) == (Path("photos/1.png"), level(1))
    assert toy.calls == [[1]]


def test_a_whole_number_may_be_a_float():
    controls = Controls(
        num_captions=2.0, seed=np.int64(1), search=SearchOverrides(4.0), max_words=np.float32(8)
    )
    numbers = [controls.num_captions, controls.seed, controls.search.beam_size, controls.max_words]
    assert list(map(repr, numbers)) == ["2", "1", "4", "8"]


@pytest.mark.parametrize(
    "options",
    [
        {"beam_size": 4.5},
        {"beam_size": "4"},
        {"num_captions": None},
        {"num_captions": 10**400},
        {"seed": float("nan")},
        {"max_words": float("inf")},
        {"temperature": "hot"},
        {"voice": [3]},
        {"context": 3},
        {"block_words": 3},
    ],
    ids=lambda options: next(iter(options)),
)
def test_an_argument_of_the_wrong_kind_is_named_at_once(loaded, options):
    with pytest.raises(InputError, match=f"^{next(iter(options))} is "):
        loaded.caption_each("photos", **options)


def test_a_name_too_long_is_an_input_error(loaded):
    with pytest.raises(InputError, match="too long"):
        Captioner.load("x" * 300)
    with pytest.raises(InputError, match="too long"):
        loaded.add_style("pirate", "lines.txt", "x" * 300)


@pytest.mark.parametrize("place", ["new/deep", "link", "dangling", "disk"])
def test_a_style_is_saved_to_any_new_or_empty_folder(loaded, place):
    Path("disk/lost+found").mkdir(parents=True)
    Path("link").symlink_to("disk")
    Path("dangling").symlink_to("not_yet")
    disk = Path("disk").stat().st_ino
    assert loaded.add_style("pirate", "lines.txt", place).styles == (*loaded.styles, "pirate")
    names = {each.name for each in Path(place).iterdir()}
    assert names - {"lost+found"} == {"model.json", "weights.npz"}
    assert Path("link").is_symlink() and Path("dangling").is_symlink()
    assert Path("disk").stat().st_ino == disk  # A mount point could not have been replaced.


@pytest.mark.parametrize("place", ["photos", "lines.txt", "lines.txt/new"])
def test_a_folder_that_cannot_take_a_style_is_refused_before_training(loaded, toy, place):
    toy.before_batch = lambda _: pytest.fail("It trained.")
    with pytest.raises(InputError, match=f"^{place}: (already exists|cannot be written)"):
        loaded.add_style("pirate", "lines.txt", place)


def test_a_style_survives_its_folder_being_taken_meanwhile(command, loaded, toy):
    toy.before_batch = lambda _: Path("words").rename("new")
    flags = ["--model_dir=toy", "--name=pirate", "--corpus=lines.txt", "--output_dir=new"]
    result = command("add_style", *flags)
    assert result.status == 2 and Captioner.load("new").styles == loaded.styles
    assert "pirate" in Captioner.load(result.err.partition("The result is in ")[2].strip()).styles


def test_a_model_that_cannot_be_exported_says_so_and_leaves_nothing(loaded):
    with pytest.raises(InputError, match="cannot be exported"):
        loaded.export("served")
    assert not Path("served").exists()
