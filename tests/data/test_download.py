import http.server
import io
import random
import threading
import zipfile

import pytest

from mscap_tf.data.download import Archive, Store
from mscap_tf.errors import InputError

CONTENT = random.Random(0).randbytes(300_000)


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests += 1
        if server.body is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(server.body)))
        self.end_headers()
        self.wfile.write(server.body[: server.cut_after])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.body, running.requests = zipped({"data/file.bin": CONTENT}), 0
        running.cut_after = None
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def require(server, root):
    archive = Archive(f"http://127.0.0.1:{server.server_port}/set.zip", "set")
    return Store(root, download=True).require(archive, "data/file.bin")


def test_a_missing_set_is_downloaded_once(server, tmp_path):
    assert require(server, tmp_path).read_bytes() == CONTENT
    require(server, tmp_path)
    assert server.requests == 1


def test_a_cut_download_is_not_taken_for_the_set(server, tmp_path):
    server.cut_after = 50_000
    with pytest.raises(InputError, match="download failed"):
        require(server, tmp_path)
    server.cut_after = None
    assert require(server, tmp_path).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (None, "download failed"),
        (b"<html>Sign in</html>", "is not a zip file"),
        (zipped({"../../escaped": b""}), "is missing"),
    ],
    ids=["missing", "not a zip", "escaping"],
)
def test_a_bad_download_leaves_nothing_and_says_what_to_put_where(server, tmp_path, body, message):
    server.body = body
    with pytest.raises(
        InputError, match=rf"{message}.*Unpack http\S+set.zip into {tmp_path}/root/set"
    ):
        require(server, tmp_path / "root")
    assert {path.name for path in tmp_path.rglob("*")} <= {"root", "set", ".lock"}
