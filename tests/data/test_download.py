import http.server
import io
import random
import threading
import zipfile

import pytest

from mscap_tf.data import limits
from mscap_tf.data.public.store import Archive, Store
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
        asked = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.starts.append(asked)
        if server.body is None:
            self.send_error(404)
            return
        start = asked if server.ranges else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(server.body) - start))
        self.end_headers()
        self.wfile.write(server.body[start:][: server.cut_after])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.body, running.starts = zipped({"data/file.bin": CONTENT}), []
        running.ranges, running.cut_after = True, None
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def require(server, root):
    archive = Archive(f"http://127.0.0.1:{server.server_port}/set.zip", "set")
    return Store(root, download=True).require(archive, "data/file.bin")


def test_a_missing_set_is_downloaded_once(server, tmp_path):
    assert require(server, tmp_path).read_bytes() == CONTENT
    require(server, tmp_path)
    assert server.starts == [0]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_download_goes_on_from_where_it_stopped(server, tmp_path, ranges):
    server.cut_after = 50_000
    with pytest.raises(InputError, match="cut short"):
        require(server, tmp_path)
    server.cut_after, server.ranges = None, ranges
    assert require(server, tmp_path).read_bytes() == CONTENT
    assert server.starts == [0, 50_000, 100_000, 150_000]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (None, "download failed"),
        (b"<html>Sign in</html>", "is not a zip file"),
        (zipped({"data/file.bin": b"", "../../escaped": b""}), "would write outside its folder"),
        (zipped({"data/file.bin": bytes(2_000_000)}), "unpacks to over the limit"),
    ],
    ids=["missing", "not a zip", "escaping", "too large"],
)
def test_a_bad_download_leaves_nothing_and_says_what_to_put_where(
    server, tmp_path, monkeypatch, body, message
):
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", 1_000_000)
    server.body = body
    with pytest.raises(
        InputError, match=rf"{message}.*Unpack http\S+set.zip into {tmp_path}/root/set"
    ):
        require(server, tmp_path / "root")
    assert {path.name for path in tmp_path.rglob("*")} <= {"root", "set", ".lock"}
