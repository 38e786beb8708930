"""A web server that sends neither an ETag nor a time, and one whose query chooses the dataset."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import anchorscope
from anchorscope.storage.remote import fetching
from anchorscope.storage.remote.stores import Stamp
from anchorscope.storage.urls import Url
from anchorscope.web.tokens import tokens_for


class Untagged(SimpleHTTPRequestHandler):
    def send_header(self, name, value):
        if name != "Last-Modified":
            super().send_header(name, value)


@pytest.fixture
def site(coco, own_home):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Untagged, directory=coco.root)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_edit_that_keeps_the_size_is_read(coco, site):
    url = f"{site}/{coco.file.relative_to(coco.root).as_posix()}"
    assert "dog" in anchorscope.open(url).categories["name"].to_pylist()
    coco.file.write_text(coco.file.read_text().replace('"dog"', '"fox"'))
    assert "fox" in anchorscope.open(url).categories["name"].to_pylist()


def test_an_image_is_kept_only_while_the_program_runs(coco, site, monkeypatch):
    image = fetching.RemoteFile(Url.parse(f"{site}/a.jpg"), Stamp(3, ""))
    (coco.root / "a.jpg").write_bytes(b"old")
    assert image.open().read() == b"old"
    (coco.root / "a.jpg").write_bytes(b"new")
    monkeypatch.setattr(fetching, "_THIS_PROCESS", "the next")
    assert image.open().read() == b"new"


def test_another_query_is_another_dataset_with_its_own_tokens(coco, site):
    url = f"{site}/{coco.file.relative_to(coco.root).as_posix()}?project="
    first, second, again = (tokens_for([anchorscope.open(url + key)]) for key in "121")
    assert first == again != second
