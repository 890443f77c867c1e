"""How flags may be spelt, and what `--threads` limits."""

import pytest

from mscap_tf.caption import CaptionConfig
from mscap_tf.cli.flags import CommandLine
from mscap_tf.errors import InputError
from mscap_tf.support import backend


def parse(*arguments):
    return CommandLine("", CaptionConfig).parse(arguments)


@pytest.mark.parametrize("text", ["", "none", "-5 degrees", "a=b, c", '{"a": 1}', '["a"]', "1"])
def test_text_stays_text(text):
    config, paths = parse("--context", text, f"--voice={text}", "--", text, "--help")
    assert (config.controls.context, paths) == (text, [text, "--help"])
    assert config.controls.voice == ((text,) if text else ())


def test_a_switch_takes_no_path_and_the_last_flag_wins(tmp_path):
    (tmp_path / "a.flags").write_text("# Ours\n--sidecar=xmp\n--lightroom\n--seed=1\n")
    flagfile = f"--flagfile={tmp_path}/a.flags"
    config, paths = parse("a.jpg", flagfile, "b.jpg", "--seed", "2")
    assert (config.lightroom, config.controls.seed, paths) == (True, 2, ["a.jpg", "b.jpg"])
    for off in ("--nolightroom", "--lightroom=false"):
        assert not parse(flagfile, off)[0].lightroom


def test_a_list_is_split_at_commas_and_grows():
    assert parse("--style=a, b", "--style", "c")[0].controls.style == ("a", "b", "c")


@pytest.mark.parametrize("flag", ["--seed", "--beam_size", "--threads"])
def test_a_count_is_never_rounded(flag):
    with pytest.raises(InputError, match=rf"{flag}.*1\.5"):
        parse(f"{flag}=1.5")


def test_by_default_there_is_a_thread_for_each_core_that_joblib_allows(monkeypatch):
    monkeypatch.setattr(backend, "_threads", None)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib takes it as it takes a quota.
    assert backend.thread_count() == 1
