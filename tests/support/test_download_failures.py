"""Both kinds of download, from a local server that fails in each way."""

import http.server
import socket
import threading
import time

import pooch
import pytest
from huggingface_hub import constants

from mscap_tf.data.download import download_and_unpack
from mscap_tf.errors import InputError
from mscap_tf.support import hub

CONTENT = b"weights" * 100


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.send_header("ETag", "1")
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(time, "sleep", lambda seconds: None)  # between the hub client's retries
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.status, running.body, running.requests = 200, CONTENT, 0
        running.address = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def from_hub(server, tmp_path, monkeypatch):
    def download(address, offline=False):
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "folder"),
            "HF_HUB_OFFLINE": offline,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        return hub.download("some/model", "a" * 40, ["weights.bin"], "name that folder")

    return download


@pytest.fixture(params=["model", "data set"])
def failure(request, from_hub, tmp_path):
    """Returns the message of a download from an address."""

    def message(address):
        with pytest.raises(InputError) as raised:
            if request.param == "model":
                from_hub(address)
            else:
                download_and_unpack(f"{address}/set.zip", tmp_path / "folder")
        assert "Error" not in str(raised.value)
        return str(raised.value)

    return message


def test_a_model_is_downloaded_once(server, from_hub):
    assert (from_hub(server.address) / "weights.bin").read_bytes() == CONTENT
    requests = server.requests
    assert (from_hub(server.address) / "weights.bin").is_file()
    assert server.requests == requests


@pytest.mark.parametrize(
    ("status", "cause"),
    [
        (401, "wants a login"),
        (403, "refused access"),
        (404, "has no such file"),
        (429, "try again later"),
        (503, "HTTP 503, the server reported an error"),
    ],
)
def test_the_servers_answer_is_explained(server, failure, status, cause):
    server.status = status
    assert cause in failure(server.address)


def test_a_connection_that_breaks_off(server, failure):
    server.body = b""
    assert "connection" in failure(server.address)


def test_a_closed_port(failure):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        port = unanswered.getsockname()[1]
        assert "the connection was refused" in failure(f"http://127.0.0.1:{port}")


def test_a_server_that_never_answers(failure, monkeypatch):
    monkeypatch.setattr(pooch.downloaders, "DEFAULT_TIMEOUT", 0.02)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.02)
    monkeypatch.setattr("huggingface_hub.file_download._ETAG_RETRY_TIMEOUT", 0.02)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "took too long" in failure(f"http://127.0.0.1:{silent.getsockname()[1]}")


def test_a_server_without_tls(server, failure):
    assert "no secure connection" in failure(server.address.replace("http", "https"))


def test_no_network(server, failure, monkeypatch):
    def look_up(*arguments, **options):
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    assert "is this computer online?" in failure(server.address)


def test_a_folder_that_cannot_be_written_is_named(server, failure, tmp_path):
    (tmp_path / "folder").touch()
    assert f"({tmp_path / 'folder'}" in failure(server.address)


def test_offline_mode_is_named_and_the_way_round_follows(server, from_hub):
    with pytest.raises(InputError, match=r"HF_HUB_OFFLINE.*weights.bin in a folder, and name that"):
        from_hub(server.address, offline=True)
    assert server.requests == 0
