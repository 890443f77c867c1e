import pytest

from tests import tiny_memory


@pytest.fixture(scope="session")
def memory_folder(tmp_path_factory):
    return tiny_memory.write_memory(tmp_path_factory.mktemp("memory"))
