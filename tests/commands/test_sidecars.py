"""`caption --sidecar`, on a toy model."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.toy import write_photo

AWKWARD = 'Tom & "Zoë" <b>\'s</b> ]]> &amp; \U0001f499'


@pytest.fixture
def exiftool():
    if not shutil.which("exiftool"):
        pytest.skip("needs exiftool")

    def run(*arguments):
        return subprocess.run(["exiftool", *arguments], capture_output=True, check=True).stdout

    return run


def contents():
    return {each.name: each.read_bytes() for each in Path("photos").iterdir()}


def test_txt_fills_only_what_is_missing_and_a_second_run_does_nothing(caption, toy):
    Path("photos/1.txt").write_text("Mine.")
    Path("photos/2.txt").write_text("\n")
    before = contents()
    result = caption("photos", "--sidecar=txt")
    assert result.status == 0 and "factual" in result.out and "romantic" not in result.out
    after = before | {"2.txt": b"Level 2.\n", "3.txt": b"Level 3.\n"}
    assert contents() == after
    assert caption("photos", "--sidecar=txt") == (
        0,
        "",
        "Skipping 3 of 3, which already have a caption.\n",
    )
    assert contents() == after and toy.calls == [[2], [3]]


def test_exiftool_reads_each_caption_and_all_that_was_there(caption, toy, exiftool):
    theirs = ["-Rating=4", "-Subject=dog", "-Subject=sea & sky", "-RegionName=Otto"]
    exiftool("-o", "photos/2.png.xmp", *theirs, "-XMP-dc:Description-de=Hund", "-Description=")
    exiftool("-o", "photos/3.png.xmp", *theirs, "-XMP-dc:Description=Mine.")
    Path("photos/3.png.xmp").chmod(0o640)
    sidecars, before = [f"photos/{n}.png.xmp" for n in (1, 2, 3)], contents()
    old = json.loads(exiftool("-j", "-XMP:all", *sidecars[1:]))
    assert caption("photos", "--sidecar=xmp", f"--context={AWKWARD}").status == 0

    new = json.loads(exiftool("-j", "-XMP:all", "-Warning", *sidecars))
    wanted = [f"Level {n}. {AWKWARD}" for n in (1, 2, 3)]
    assert [each["AltTextAccessibility"] for each in new] == wanted
    assert [new[0]["Description"], new[2]["Description"]] == [wanted[0], "Mine."]
    assert old[0]["Rating"] == 4 and old[0]["Subject"] == ["dog", "sea & sky"]
    assert [was | now for was, now in zip(new[1:], old, strict=True)] == new[1:]
    assert not any("Warning" in each for each in new)
    assert Path("photos/3.png.xmp").stat().st_mode & 0o777 == 0o640
    after = contents()
    assert after["1.png.xmp"].count(b'xml:lang="x-default"') == 2
    assert all(after[f"{n}.png"] == before[f"{n}.png"] for n in (1, 2, 3))
    assert caption("photos", "--sidecar=xmp").status == 0
    assert contents() == after and len(toy.calls) == 3


def test_lightrooms_name_and_attributes_behind_a_link(caption, exiftool):
    Path("kept.xmp").write_text(
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description rdf:about="" xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/" '
        'crs:WhiteBalance="Cloudy"/></rdf:RDF></x:xmpmeta>'
    )
    Path("photos/1.xmp").symlink_to("../kept.xmp")
    assert caption("photos/1.png", "--sidecar=xmp", "--lightroom", "--voice=a cat").status == 0
    assert exiftool("-s3", "-WhiteBalance", "-Description", "kept.xmp") == b"Cloudy\nLevel 1.\n"


@pytest.mark.parametrize("content", [b"<x:xmpmeta><rdf:RDF", b"<notes>Mine.</notes>", b"\xff\x00"])
def test_a_sidecar_that_cannot_be_read_is_left_and_the_rest_go_on(caption, content):
    Path("photos/1.png.xmp").write_bytes(content)
    result = caption("photos", "--sidecar=xmp")
    assert result.status == 1 and "photos/1.png.xmp: is damaged or is not XMP" in result.err
    assert contents()["1.png.xmp"] == content and b"Level 2." in contents()["2.png.xmp"]


@pytest.mark.parametrize("flags", [["--sidecar=txt"], ["--sidecar=xmp", "--lightroom"]])
def test_two_photos_never_share_a_sidecar_even_in_two_runs(caption, flags):
    write_photo(Path("photos/1.jpg"), 9)
    before = contents()
    result = caption("photos/1.png", *flags)
    assert result.status == 1 and "with 1.jpg" in result.err and contents() == before
    assert caption("photos", *flags).err.count("would share") == 2
    assert {Path(name).stem for name in contents().keys() - before.keys()} == {"2", "3"}


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [("a.txt", "txt", "its own sidecar"), ("a" * 251 + ".png", "xmp", "File name too long")],
    ids=["itself", "long"],
)
def test_a_photo_that_can_have_no_sidecar_is_named(caption, name, kind, message):
    write_photo(Path("photos", name), 9)
    result = caption("photos", f"--sidecar={kind}")
    assert result.status == 1 and message in result.err and len(contents()) == 7


@pytest.mark.parametrize(
    "flags", ["--style=factual,romantic", "--style=factual --voice=x", "--num_captions=2"]
)
def test_a_sidecar_holds_one_caption(caption, flags):
    assert "holds one caption" in caption("photos", "--sidecar=txt", *flags.split()).err
