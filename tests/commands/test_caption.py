import csv
import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from mscap_tf import Caption, InputError
from mscap_tf.cli.outputs import FORMATS, Journal, formatted
from mscap_tf.papers.model import LSTMModel
from tests.clips import write_clip


@pytest.fixture
def library(tmp_path, photos):
    (tmp_path / "library").mkdir()
    for photo in photos:
        shutil.copy(photo, tmp_path / "library")
    return tmp_path / "library"


def test_any_kind_of_source_gives_the_same_captions(captioner, photos, tmp_path, capfd):
    image = Image.open(photos[0])
    clip = write_clip(tmp_path / "still.mp4", [np.asarray(image)] * 3)
    expected = captioner.caption(photos[0])
    assert [each.style for each in expected] == list(captioner.styles)
    sources = [str(photos[0]), photos[0].read_bytes(), image, np.asarray(image)]
    assert captioner.caption(sources) == [expected] * 4
    assert photos[0].stem.split("_")[3] in str(captioner.caption(clip, "factual")[0])
    assert capfd.readouterr() == ("", "")


def test_a_batch_of_mixed_styles_equals_one_at_a_time_on_many_threads(captioner, photos):
    with ThreadPoolExecutor(8) as pool:
        jobs = [[pool.submit(captioner.caption, p, s) for s in captioner.styles] for p in photos]
    assert [[job.result()[0] for job in row] for row in jobs] == captioner.caption(photos)


def test_suggestions_differ_and_samples_follow_their_seed(captioner, photos):
    assert len(set(captioner.caption(photos[0], "romantic", num_captions=4))) == 4
    first, again, other = (captioner.caption(photos, temperature=1, seed=n) for n in (1, 1, 2))
    assert first == again != other
    assert captioner.caption(photos[2], temperature=1, seed=1) == first[2]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (b"", {}, "is empty"),
        (np.zeros((8, 8, 3)), {"block_words": "dog, " * 5001}, "more than the limit of 5,000"),
        (np.zeros((3, 8, 8)), {}, r"not numbers of shape \[height, width, 3\]"),
        (np.zeros((8, 8, 3)), {"style": "poem"}, "unknown style 'poem': this model has factual"),
        (
            np.zeros((8, 8, 3)),
            {"beam_size": 10**6},
            "beam_size is 1000000: it must be from 1 to 64",
        ),
    ],
)
def test_bad_arguments_raise_input_error(captioner, source, options, message):
    with pytest.raises(InputError, match=message):
        captioner.caption(source, **options)


def test_a_broken_file_is_named_and_the_rest_go_on(command, demo_model, library, captioner, photos):
    (library / "test_002_empty.jpg").touch()
    result = command(
        "caption", f"--model_dir={demo_model}", library, "--style=humorous", "--format=jsonl"
    )
    assert result.status == 1
    assert result.err == f"error: {library}/test_002_empty.jpg: is empty\n"
    assert list(map(json.loads, result.out.splitlines())) == [
        {"path": str(library / photo.name), "style": "humorous", "caption": caption.text}
        for photo, [caption] in zip(photos, captioner.caption(photos, "humorous"), strict=True)
    ]


@pytest.mark.parametrize("extension", ["csv", "html"])
def test_output_resumes_where_it_stopped_and_never_replaces_a_finished_file(
    command, demo_model, library, tmp_path, monkeypatch, extension
):
    def caption(name):
        return command(
            "caption",
            f"--model_dir={demo_model}",
            library,
            f"--output={tmp_path}/{name}.{extension}",
        )

    add, prepare, read = Journal.add, LSTMModel.prepare, []

    def add_until_the_fifth(journal, path, *more):
        if "test_004" in path:
            raise KeyboardInterrupt
        add(journal, path, *more)

    assert caption("whole").status == 0
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "add", add_until_the_fifth)
        assert caption("resumed").status == 130
    monkeypatch.setattr(LSTMModel, "prepare", lambda *given: read.append(given) or prepare(*given))
    assert caption("resumed").status == 0
    assert len(read) == 2
    assert (tmp_path / f"resumed.{extension}").read_bytes() == (
        tmp_path / f"whole.{extension}"
    ).read_bytes()
    assert "already exists" in caption("whole").err


def test_names_and_captions_stay_text_in_every_format():
    results = [("=1+1 <b>\x1b.jpg", [Caption("poem", '@SUM(1), "<script>"')])]
    written = {name: b"".join(formatted(results, name, {})).decode() for name in FORMATS}
    assert list(csv.reader(io.StringIO(written["csv"])))[1] == [
        "./=1+1 <b>\x1b.jpg",
        "poem",
        '\'@SUM(1), "<script>"',
    ]
    assert "<script>" not in written["html"] and "<b>" not in written["html"]
    assert "&lt;script&gt;" in written["html"]
    assert written["text"].startswith("=1+1 <b>\\x1b.jpg\n")
    assert json.loads(written["jsonl"])["path"] == results[0][0]
