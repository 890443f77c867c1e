import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

from tests.offline import CHROMIUM_OFFLINE

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Each core has a worker, and a library's idle threads would spin on the other's.
for name in "TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS":
    os.environ.setdefault(name, "1")
SLOW = "test_distributed", "test_default_experiment", "test_loop", "test_objective"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
expect.set_options(timeout=30_000)  # for a busy machine


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MSCAP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets: `MSCAP_TEST_DATA`, or one beside the checkout."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("MSCAP_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("needs the public data sets: set MSCAP_TEST_DATA to their folder")
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=CHROMIUM_OFFLINE) as browser,
    ):
        yield browser


@pytest.fixture
def page(browser):
    """A tab of headless Chromium, as wide as a phone."""
    with browser.new_context(viewport={"width": 375, "height": 700}) as context:
        yield context.new_page()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a slow fixture go to one worker, so that it is made once."""
    for item in items:
        group = "demo" if "demo_model" in item.fixturenames else item.path.stem
        has_a_vlm = item.path.parent.name == "vlm" or item.path.stem == "test_stored_c42f1b5"
        group = "vlm" if has_a_vlm else group
        item.add_marker(pytest.mark.xdist_group(group))
    # Begun last, one of these would leave the other worker idle. The sort keeps the rest in order.
    items.sort(key=lambda item: item.path.stem not in SLOW and item.path.parent.name != "vlm")
