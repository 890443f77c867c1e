"""Ctrl-C and closed streams, in a real process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCRIPT = "import sys; from mscap_tf.__main__ import main; sys.exit(main())"  # as pip writes it
WITH_TOY = "from mscap_tf import families; families._BY_ARCHITECTURE['toy'] = 'tests.toy'; "
# Python runs this at start-up. It presses Ctrl-C as a module begins to load.
INTERRUPT_IMPORT = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def press(event, arguments):
    if event == "import" and arguments[0] == {module!r}:
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(press)
"""


def python(*arguments, redirect="", **streams):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path.cwd()), str(ROOT)])}
    command = ["sh", "-c", f'exec "$@" {redirect}', "sh", sys.executable, *arguments]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(command, env=environment, text=True, **streams)


def caption(*flags, **streams):
    return python("-c", WITH_TOY + SCRIPT, "caption", "--model_dir=toy", *flags, **streams)


@pytest.mark.parametrize("module", ["logging", "numpy"])
@pytest.mark.parametrize(
    "command",
    [("-c", SCRIPT, "caption"), ("-m", "mscap_tf", "evaluate"), ("-m", "mscap_tf.caption", "x")],
    ids=["script", "package", "module"],
)
def test_ctrl_c_during_start_up_is_quiet(toy, command, module):
    Path("sitecustomize.py").write_text(INTERRUPT_IMPORT.format(module=module))
    run = python(*command)
    assert (run.returncode, run.stdout, run.stderr) == (130, "", "")


def test_ctrl_c_in_a_job_lets_it_tidy_up(toy):
    press = (
        "import signal; from tests.toy import Toy; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        "Toy.before_batch = lambda _: signal.raise_signal(signal.SIGINT); "
    )
    flags = ("--model_dir=toy", "--output=out.txt", "photos/1.png")
    run = python("-c", press + WITH_TOY + SCRIPT, "caption", *flags)
    assert (run.returncode, run.stderr) == (130, "")
    assert [each.name for each in Path().glob(".out*")] == [".out.txt.progress"]


def test_importing_the_package_leaves_another_programs_ctrl_c_alone(toy):
    Path("app").mkdir()
    Path("app/__init__.py").write_text("import mscap_tf, sys; print('mscap_tf.cli' in sys.modules)")
    Path("app/mscap_tf_user.py").touch()
    assert python("-m", "app.mscap_tf_user").stdout == "False\n"


def test_a_job_needs_neither_standard_stream(toy):
    assert caption("photos", "--sidecar=txt", redirect="<&- >&- 2>&-").returncode == 0
    assert Path("photos/3.txt").read_text() == "Level 3.\n"


def test_captions_for_a_closed_standard_output_are_refused(toy):
    run = caption("photos", redirect=">&-")
    assert run.returncode == 2
    assert run.stderr == "error: standard output is closed: give --output or --sidecar\n"


def test_a_job_goes_on_when_the_reader_of_its_progress_has_left(toy):
    reader, writer = os.pipe()
    os.close(reader)
    run = caption("photos", "missing.png", "--style=factual", stderr=writer)
    os.close(writer)
    assert run.returncode == 1 and run.stdout.count("Level") == 3
