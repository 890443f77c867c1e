import logging
from typing import NamedTuple

import pytest

from mscap_tf import Captioner, families
from mscap_tf import __main__ as mscap
from mscap_tf.cli import runner
from mscap_tf.data.config import DataConfig
from mscap_tf.data.corpus import load_corpus
from tests.toy import Toy, write_photo


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capfd):
    """Runs `mscap ARGUMENTS` in this process."""

    def run(*arguments):
        status = runner.run(mscap._dispatch, list(map(str, arguments)))
        return Result(status, *capfd.readouterr())

    yield run
    restore_logging()


def restore_logging():
    logger = logging.getLogger("mscap_tf")
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def demo_model(tmp_path_factory):
    """What `mscap train` makes when given no flags."""
    folder = tmp_path_factory.mktemp("demo") / "model"
    assert runner.run(mscap._dispatch, ["train", f"--model_dir={folder}"]) == 0
    restore_logging()
    return folder


@pytest.fixture(scope="session")
def photos():
    return list(load_corpus(DataConfig()).held_out["test"].photos.values())[:6]


@pytest.fixture(scope="session")
def captioner(demo_model):
    return Captioner.load(demo_model)


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """Works in a folder with the models `toy` and `words`, and `photos/1.png` to `3.png`."""
    monkeypatch.setitem(families._BY_ARCHITECTURE, "toy", "tests.toy")
    monkeypatch.setattr(Toy, "calls", [])
    monkeypatch.setattr(Toy, "before_batch", None)
    monkeypatch.chdir(tmp_path)
    for name in ("toy", "words"):
        (tmp_path / name).mkdir()
        Toy(word_level=name == "words").save(tmp_path / name)
    for level in (1, 2, 3):
        write_photo(tmp_path / f"photos/{level}.png", level)
    return Toy


@pytest.fixture
def caption(command, toy, tmp_path):
    """Runs `mscap caption` with the toy model."""
    return lambda *arguments: command("caption", f"--model_dir={tmp_path}/toy", *arguments)
