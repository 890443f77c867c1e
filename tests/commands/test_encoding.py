"""Every command that reads a user's text takes `--encoding`, and asks for it when it must."""

from pathlib import Path

import pytest

from mscap_tf import InputError
from mscap_tf.vlm import family

NAME = "Ma\u0142gorzata"


def test_a_context_table(caption):
    Path("facts.csv").write_text(f"photo,context\n1.png,{NAME}\n", "cp1250")
    result = caption("photos", "--context_file=facts.csv")
    assert (result.status, result.out) == (2, "")
    assert "facts.csv: line 2: is not UTF-8" in result.err and "--encoding=" in result.err
    assert NAME in caption("photos", "--context_file=facts.csv", "--encoding=cp1250").out


def test_add_style_passes_it_on(caption, command):
    Path("lines.txt").write_text(NAME, "cp1250")
    flags = "--model_dir=toy --name=new --corpus=lines.txt --output_dir=new --encoding=cp1250"
    assert NAME in command("add_style", *flags.split()).out


@pytest.mark.parametrize(("encoding", "message"), [("", "--encoding="), ("cp1250", "has 1 diff")])
def test_the_default_model_reads_a_style_in_it(tmp_path, encoding, message):
    (tmp_path / "lines.txt").write_text(NAME, "cp1250")
    with pytest.raises(InputError, match=message):
        family.add_style(tmp_path, "new", tmp_path / "lines.txt", 0, encoding)


@pytest.mark.parametrize(
    "flags",
    [
        "train --flagfile=demo --model_dir=run --dry_run --captions=c.csv --images=photos "
        "--style_text=new=lines.txt",
        "evaluate --quick --captions=c.csv --references=c.csv --photos=photos",
    ],
    ids=["train", "evaluate"],
)
def test_caption_files_and_style_texts(caption, command, flags):
    rows = "".join(f"{number}.png,A photo by {NAME}\n" for number in (1, 2, 3))
    Path("c.csv").write_text(rows, "cp1250")
    Path("lines.txt").write_text(f"A poem by {NAME}.", "cp1250")
    result = command(*flags.split())
    assert result.status == 2 and "--encoding=" in result.err
    assert command(*flags.split(), "--encoding=cp1250").status == 0
