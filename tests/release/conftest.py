import json
import logging
import runpy
import shutil
import sys
import warnings
from pathlib import Path

import pytest

STORED = Path(__file__).with_name("stored")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test works in its own copy of what the release stored."""
    copy = shutil.copytree(STORED, tmp_path / "stored")
    monkeypatch.chdir(copy)
    return copy.resolve()


@pytest.fixture
def as_released():
    answers = json.loads((STORED / "answers.json").read_text())

    def check(name, value):
        assert value == answers[name]

    return check


@pytest.fixture
def python(capfd, monkeypatch):
    """Runs `python ARGUMENTS` in this process, so that TensorFlow is loaded only once."""
    logger = logging.getLogger("mscap_tf")
    level = logger.level
    for name in ("handlers", "propagate"):  # A command sets up logging for good.
        monkeypatch.setattr(logger, name, getattr(logger, name))

    def run(*arguments, status=0):
        is_module = arguments[0] == "-m"
        monkeypatch.setattr(sys, "argv", [str(each) for each in arguments[is_module:]])
        with pytest.raises(SystemExit) as stop:
            (runpy.run_module if is_module else runpy.run_path)(sys.argv[0], run_name="__main__")
        printed = capfd.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    # `runpy` warns of a module that another test has imported.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* found in sys.modules", RuntimeWarning)
        yield run
    logger.setLevel(level)
