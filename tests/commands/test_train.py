import dataclasses
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mscap_tf import Captioner
from mscap_tf.cli.flags import CommandLine, peek_flag
from mscap_tf.errors import InputError
from mscap_tf.families import family_of_method
from mscap_tf.papers.config import TrainConfig
from mscap_tf.papers.model import load_model
from mscap_tf.training.run_folder import exclusive_use
from tests.clips import write_clip

EXPERIMENTS = sorted((Path(__file__).parents[2] / "experiments").glob("*.flags"))
SMALL = (
    "--word_size=8 --units=16 --factors=8 --min_word_count=1 --validations=1 --batch_size=8".split()
)
COLOURS = {"red": (220, 0, 0), "green": (0, 220, 0), "blue": (0, 0, 220)}


@pytest.fixture
def own_data(tmp_path):
    """Flags for a features file, a table with paired poems, and no photos."""
    names = [f"{n}.jpg" for n in range(12)]
    np.savez(tmp_path / "f.npz", ids=names, features=np.eye(12, dtype=np.float32))
    rows = [f"{name},{text}" for name in names for text in ("A dog runs,", "O dog of mine,poem")]
    (tmp_path / "c.csv").write_text("\n".join(["image,caption,style", *rows]))
    paths = {"captions": "c.csv", "features": "f.npz", "model_dir": "model"}
    return [*SMALL, "--epochs=2", *(f"--{flag}={tmp_path / name}" for flag, name in paths.items())]


@pytest.mark.parametrize("flagfile", EXPERIMENTS, ids=lambda path: path.stem)
def test_every_experiment_says_what_it_is_and_is_found_by_name(flagfile, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert flagfile.read_text().startswith("# ")
    flags = [f"--flagfile={flagfile.stem}"]
    config = family_of_method(peek_flag(flags, "method", "mscap")).TrainConfig
    assert CommandLine("", config).parse_flags(flags) != CommandLine("", config).parse_flags([])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--epoch=3"], "Did you mean: epochs"),
        (["train", "--epochs=many"], "--epochs=many"),
        (["train", "--dropout=nan"], "dropout is nan"),
        (["train", "--flagfile=mscpa.flags"], "no such flagfile"),
        (["train", "--encoder=resnet5"], "unknown encoder 'resnet5'"),
        (
            ["train", "--dataset=flickr8k", "--data_dir=nowhere"],
            "nowhere: there is no such data folder",
        ),
        (["train", "--data_dir=data"], "the demo reads none"),
        (["train", "--captions=nowhere.csv"], "nowhere.csv: cannot be read"),
        (["train", "--style_text=poems.txt"], "write NAME=FILE"),
        (["train", "--styles=romantik"], "unknown style 'romantik'"),
        (["caption", "--model_dir=nowhere", __file__], "nowhere: is not a model"),
        (["evaluate"], "give either --model_dir or --captions"),
        (["caption", "--format=xml"], "choose from text, json, jsonl, csv, html"),
        (["train", "--method=gan"], "method is 'gan': choose from mscap"),
        (["trian"], "unknown command"),
    ],
)
def test_a_wrong_flag_fails_with_one_line_before_tensorflow_loads(arguments, message, tmp_path):
    program = "import sys, runpy; sys.modules['tensorflow'] = None; "
    program += "runpy.run_module('mscap_tf', run_name='__main__')"
    run = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True, cwd=tmp_path
    )
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert message in run.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("method", ["stylenet", "nic_ft", "finetuned", "multitask"])
def test_each_method_trains_on_own_data_and_is_evaluated_on_it(command, own_data, tmp_path, method):
    assert command("train", *own_data, f"--method={method}").status == 0
    assert command("evaluate", own_data[-1], "--split=val", "--quick").status == 0
    rows = (tmp_path / "model/eval/val/captions.jsonl").read_text().splitlines()
    assert [json.loads(row)["style"] for row in rows] == ["factual", "poem"]


def test_a_dry_run_only_prints_the_summary(command, own_data, tmp_path):
    result = command("train", *own_data, "--dry_run")
    assert result.out.startswith("Found 11 of 11 training and 1 of 1 validation photos.")
    assert not (tmp_path / "model").exists()


def test_a_folder_takes_one_run_with_one_set_of_flags_and_data(command, own_data, tmp_path):
    def train(*more):
        return command("train", *own_data, "--method=nic", *more)

    assert train().status == 0
    weights = (tmp_path / "model/weights.npz").read_bytes()
    assert "Resuming from step 3" in train("--checkpoint_seconds=5").err
    assert "holds a different run: units was 16, not 17" in train("--units=17").err
    with exclusive_use(tmp_path / "model"):
        assert "another run is using this folder" in train().err
    with (tmp_path / "c.csv").open("a") as file:
        file.write("".join(f"\n{n}.jpg,A dog," for n in range(12)))
    np.savez(tmp_path / "f.npz", ids=[f"{n}.jpg" for n in range(12)], features=2 * np.eye(12))
    assert "its training sentences differ; its photo features differ" in train().err
    shutil.rmtree(tmp_path / "model/checkpoints")
    assert "already holds a model" in train().err
    assert (tmp_path / "model/weights.npz").read_bytes() == weights


def flag_values(*flags):
    groups = dataclasses.asdict(CommandLine("", TrainConfig).parse_flags(flags)).values()
    return {name: value for group in groups for name, value in group.items()}


def test_the_defaults_are_the_values_of_the_runs_that_work():
    default, paper = flag_values(), flag_values("--flagfile=paper")
    mscap, stylenet = flag_values("--flagfile=mscap"), flag_values("--flagfile=stylenet")
    departures = {name for name in default if default[name] != paper[name]}
    assert {"polite", "gate_rate_share", "photo_scale", "learn_style_words"} < departures
    untried = {name for name in departures if default[name] not in (mscap[name], stylenet[name])}
    assert untried == {"text_learning_rate"}
    assert (
        default["text_learning_rate"] == flag_values("--flagfile=finetuned")["text_learning_rate"]
    )


def test_a_model_learns_no_insult_unless_it_is_told_to(command, own_data, tmp_path):
    with (tmp_path / "c.csv").open("a") as file:
        file.write("".join(f"\n{n}.jpg,A stupid dog," for n in range(12)))
    for name, flags in {"default": [], "told": ["--nopolite"]}.items():
        folder = f"--model_dir={tmp_path / name}"
        assert command("train", *own_data, "--method=nic", folder, *flags).status == 0
        assert ("stupid" in load_model(tmp_path / name).manifest.words) == (name == "told")


def test_a_run_resumes_with_the_values_that_it_began_with(command, own_data):
    flags = [*own_data, "--method=nic"]
    assert command("train", *flags, "--nopolite", "--dropout=0.25").status == 0
    resumed = command("train", *flags)
    assert "began with: --dropout=0.25 --nopolite\n" in resumed.err
    assert resumed.status == 0 and "Resuming from step 3" in resumed.err
    refused = command("train", *flags, "--polite")
    assert refused.status == 2 and "polite was False, not True" in refused.err


@pytest.mark.parametrize(
    ("flag", "warning"),
    [
        ("--seed=0", "verse: 75% of its words are unknown"),
        ("--seed=0", "lower --min_word_count from 2, or add --keep_styled_words"),
        ("--keep_styled_words", ""),
        ("--min_word_count=1", ""),
    ],
)
def test_a_style_of_unknown_words_names_the_flags_that_mend_it(
    command, own_data, tmp_path, flag, warning
):
    (tmp_path / "verse.txt").write_text("Hark yonder gallant dog\nBehold this noble dog\n")
    flags = [f"--style_text=verse={tmp_path}/verse.txt", "--min_word_count=2", flag, "--dry_run"]
    result = command("train", *own_data, *flags)
    assert result.status == 0 and warning in result.err
    assert result.err.count("are unknown") == bool(warning)


def test_nic_starts_out_expecting_each_word_as_often_as_captions_have_it(
    command, own_data, tmp_path
):
    assert command("train", *own_data, "--method=nic", "--learning_rate=0").status == 0
    model = load_model(tmp_path / "model")
    chances = dict(
        zip(model.manifest.words, np.exp(model.network.head.bias.numpy())[4:], strict=True)
    )
    assert chances["runs"] == pytest.approx(1 / 4, rel=0.1)  # "A dog runs", and the end
    assert chances["mine"] < 0.02


def test_the_photo_scale_is_the_spread_of_the_features_that_mscap_reads(
    command, own_data, tmp_path
):
    def scale(name, *flags):
        untrained = ["--joint_steps=0", "--learning_rate=0", f"--model_dir={tmp_path / name}"]
        assert command("train", *own_data, *untrained, *flags).status == 0
        return load_model(tmp_path / name).network.photo.scale.numpy()

    quarter = scale("quarter", "--photo_scale=0.25")
    assert quarter == pytest.approx(4 * scale("whole", "--photo_scale=1"))
    assert scale("onward", f"--init_from={tmp_path}/quarter", "--epochs=0") == quarter


def test_a_run_starts_from_another_models_weights_and_words(command, own_data, tmp_path):
    assert command("train", *own_data, "--method=nic").status == 0
    with (tmp_path / "c.csv").open("a") as file:
        file.write("".join(f"\n{n}.jpg,Novel words,poem" for n in range(12)))
    onward = [*own_data, f"--init_from={tmp_path}/model", f"--model_dir={tmp_path}/tuned"]
    assert "its encoder is resnet50" in command("train", *onward, "--encoder=pixels").err
    shutil.rmtree(tmp_path / "tuned")
    assert command("train", *onward, "--method=nic_ft", "--epochs=0").status == 0
    before, after = (load_model(tmp_path / name) for name in ("model", "tuned"))
    assert after.manifest.words == before.manifest.words
    nic, (factual, poem) = before.network, after.network.members
    np.testing.assert_array_equal(factual.words, nic.words)
    assert np.any(poem.words.numpy() != nic.words.numpy())


def test_clips_with_msvd_captions_teach_a_model_what_they_show(command, tmp_path):
    rows = ["VideoID,Start,End,Language,Description"]
    for name, colour in COLOURS.items():
        for start in range(4):
            frames = [np.full((32, 32, 3), colour, np.uint8) + start + n for n in range(4)]
            write_clip(tmp_path / f"{name}_{start}_9.avi", frames)
            rows.append(f"{name},{start},9,English,The screen is {name}.")
    (tmp_path / "corpus.csv").write_text("\n".join(rows))
    flags = "--method=nic --encoder=pixels --epochs=150 --learning_rate=0.02 --dropout=0".split()
    result = command(
        "train", *SMALL, *flags, f"--captions={tmp_path}/corpus.csv", f"--model_dir={tmp_path}/m"
    )
    assert result.status == 0
    captions = Captioner.load(tmp_path / "m").caption(
        [tmp_path / f"{name}_0_9.avi" for name in COLOURS]
    )
    assert [str(caption) for [caption] in captions] == [
        f"The screen is {name}." for name in COLOURS
    ]


def test_help_shows_the_main_flags_and_helpfull_the_rest(command, capfd):
    shown = {}
    for flag in ("--help", "--helpfull"):
        with pytest.raises(SystemExit):
            command("train", flag)
        shown[flag] = set(re.findall(r"^  --(\w+)", capfd.readouterr().out, re.MULTILINE))
    assert shown["--help"] == TrainConfig.MAIN_FLAGS
    assert shown["--helpfull"] > {"gumbel_scale", *shown["--help"]}


def test_a_tiny_set_gets_a_warning_and_cannot_start_other_styles(command, own_data, tmp_path):
    flags = [*own_data, "--method=stylenet"]
    assert "too few to learn English from" in command("train", *flags).err
    onward = [f"--init_from={tmp_path}/model", f"--model_dir={tmp_path}/tuned"]
    result = command("train", *flags, *onward, "--styles=factual")
    assert result.status == 2
    assert "the styles factual, poem, and this run has factual." in result.err


def test_a_first_run_says_what_it_will_fetch_and_offline_what_to_do(command, tmp_path, monkeypatch):
    def offline(url, folder):
        raise InputError("its download failed")

    monkeypatch.setattr("mscap_tf.data.download.download_and_unpack", offline)
    result = command("train", "--flagfile=mscap", f"--data_dir={tmp_path}")
    notice, advice = result.err.splitlines()
    assert all(part in notice for part in ("1.1 GB", "research only", "two hours"))
    assert "--data_dir" in advice and "--flagfile=demo" in advice
    assert result.status == 2
