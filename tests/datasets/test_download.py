"""Downloads, from a server on this machine."""

import hashlib
import http.server
import io
import socket
import threading
import zipfile

import numpy as np
import pytest

from cyclekeras.datasets import download as named
from cyclekeras.datasets import splits as array_sets
from cyclekeras.datasets.download import download
from cyclekeras.errors import InputError

CONTENT = bytes(range(256)) * 1000
DIGEST = hashlib.sha256(CONTENT).hexdigest()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests += 1
        server.agents.append(self.headers["User-Agent"])
        if self.path == "/moved":
            self.send_response(302)
            self.send_header("Location", "/file")
            self.end_headers()
            return
        self.send_response(server.status)
        self.send_header("Content-Length", str(server.promised or len(server.content)))
        self.end_headers()
        self.wfile.write(server.content)
        server.before_closing()

    def log_message(self, *_):
        pass


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("CYCLEKERAS_DATA", raising=False)
    return tmp_path / "datasets" / "set"


@pytest.fixture
def server(cache):
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/file"
        server.status, server.content, server.promised, server.requests = 200, CONTENT, None, 0
        server.before_closing, server.agents = lambda: None, []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_file_is_fetched_once_and_again_if_its_copy_is_damaged(server, cache):
    for _ in range(2):
        assert download("set", "a.bin", server.url, DIGEST).read_bytes() == CONTENT
    assert server.requests == 1
    (cache / "a.bin").write_bytes(CONTENT[:100])
    assert download("set", "a.bin", server.url, DIGEST).read_bytes() == CONTENT
    assert [path.name for path in cache.iterdir()] == ["a.bin"]


def test_a_download_names_this_library_also_after_a_redirect(server):
    moved = server.url.replace("/file", "/moved")
    assert download("set", "a.bin", moved, DIGEST).read_bytes() == CONTENT
    assert server.agents == ["cyclekeras"] * 2


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"content": b"<html>Please log in</html>"}, "checksum"),
        ({"content": CONTENT[:70_000], "promised": len(CONTENT)}, "cut short"),
        ({"status": 404}, "404"),
    ],
)
def test_a_bad_download_leaves_nothing(server, cache, fault, cause):
    vars(server).update(fault)
    with pytest.raises(InputError, match=cause):
        download("set", "a.bin", server.url, DIGEST)
    assert not list(cache.iterdir())


def test_a_stalled_download_ends_and_never_has_the_files_name(server, cache, monkeypatch):
    monkeypatch.setattr(named, "TIMEOUT_SECONDS", 0.2)
    given_up, seen = threading.Event(), []

    def stall():
        while not given_up.wait(0.01):
            seen.append((cache / "a.bin").exists())

    server.promised, server.before_closing = 2 * len(CONTENT), stall
    try:
        with pytest.raises(InputError, match="timed out"):
            download("set", "a.bin", server.url, DIGEST)
    finally:
        given_up.set()
    assert not any(seen)
    assert not list(cache.iterdir())


def test_an_archive_without_a_digest_is_checked_by_its_own_sums(server):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.xml", "<benchmark/>")
    whole = buffer.getvalue()
    for server.content in whole[:-30], whole.replace(b"bench", b"bunch"):
        with pytest.raises(InputError, match="checksum"):
            download("set", "a.zip", server.url)
    server.content = whole
    assert download("set", "a.zip", server.url).read_bytes() == whole


def test_the_image_sets_insist_on_their_published_digests(server, monkeypatch):
    np.savez(buffer := io.BytesIO(), x_train=np.zeros((30, 2, 2)), y_train=np.zeros(30))
    server.content = buffer.getvalue()
    monkeypatch.setattr(array_sets, "_MNIST_URL", server.url)
    monkeypatch.setattr(array_sets, "_SVHN_URL", server.url)
    for name in "mnist", "svhn":
        with pytest.raises(InputError, match="checksum"):
            array_sets.load_split(name)


def test_without_a_network_the_message_says_which_file_to_put_where(cache, tmp_path, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/a.bin"
        with pytest.raises(InputError, match=rf"{url}.*\$CYCLEKERAS_DATA/set/a\.bin"):
            download("set", "a.bin", url, DIGEST)
        monkeypatch.setenv("CYCLEKERAS_DATA", str(tmp_path))
        own = tmp_path / "set" / "a.bin"
        with pytest.raises(InputError) as caught:
            download("set", "a.bin", url, DIGEST)
        assert f"Put that file at {own}." in str(caught.value)
        own.parent.mkdir()
        own.write_bytes(b"a subset")
        assert download("set", "a.bin", url, DIGEST) == own
