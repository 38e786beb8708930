"""Two people, a reverse proxy and a path prefix; and a notebook whose user is not recognised."""

import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import anchorscope
from anchorscope.web import server
from anchorscope.web.peers import Peer
from anchorscope.web.tokens import tokens_for
from scripts.driving import serving

PREFIX = "/team/scope"
WRITE = "fetch('../api/datasets/pets/reload', {method: 'POST'}).then((reply) => reply.status)"


class Proxy(BaseHTTPRequestHandler):
    """Strips the prefix and replaces the Host header, as nginx's `proxy_pass http://…/` does."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        if not self.path.startswith(f"{PREFIX}/"):
            self.send_error(404)
            return
        headers = {name: value for name, value in self.headers.items() if name != "Host"}
        with closing(HTTPConnection(self.server.upstream)) as upstream:
            upstream.request(self.command, self.path.removeprefix(PREFIX), headers=headers)
            reply = upstream.getresponse()
            body = reply.read()
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() not in ("content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = forward  # noqa: N815


class ProxyServer(ThreadingHTTPServer):
    request_queue_size = 64  # a browser's connections overflow the default, and wait a second


@pytest.fixture
def public(coco):
    with ProxyServer(("127.0.0.1", 0), Proxy) as proxy:
        url = f"http://127.0.0.1:{proxy.server_port}{PREFIX}/"
        with serving([coco.open()], public_url=url) as upstream:
            proxy.upstream = urlsplit(upstream).netloc
            threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
            yield url
            proxy.shutdown()


def test_a_colleague_reads_and_the_owner_writes_through_a_proxy(public, coco, visit):
    tokens, view = tokens_for([coco.open()]), f"{public}d/pets?category=dog&item=2"
    tab = visit(view)
    expect(tab.page.get_by_role("heading")).to_have_text("A token is needed")
    tab.allow_refusal()

    tab.page.get_by_label("Token").fill(tokens.read)
    tab.button("Open").click()
    expect(tab.page.locator(".position")).to_have_text("2 of 2")
    assert tab.errors == []
    assert "token" not in tab.view
    assert tab.page.evaluate("document.cookie") == ""
    assert tab.page.evaluate(WRITE) == 403
    tab.allow_refusal()

    for token in (tokens.write, tokens.read):
        tab.page.evaluate("(link) => fetch(link)", f"{public}?token={token}")
    assert tab.page.evaluate(WRITE) == 200


def test_a_notebooks_frame_takes_the_token_where_the_system_cannot_tell(coco, visit, monkeypatch):
    class Notebook(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(explorer._repr_html_().encode())

    monkeypatch.setattr(server, "peer_of", lambda _: Peer("127.0.0.1"))
    with (
        anchorscope.launch(coco.open().where("category=dog"), port=0) as explorer,
        ThreadingHTTPServer(("127.0.0.1", 0), Notebook) as notebook,
    ):
        threading.Thread(target=notebook.serve_forever, args=[0.01], daemon=True).start()
        tab = visit(f"http://localhost:{notebook.server_port}/")
        notebook.shutdown()
        frame = tab.page.frame_locator("iframe")
        expect(frame.get_by_role("main")).to_contain_text("explorer.token")
        tab.allow_refusal()
        frame.get_by_label("Token").fill(f"{explorer.url}&token={explorer.token}")
        frame.get_by_role("button", name="Open").click()
        expect(frame.locator(".grid canvas").first).to_be_visible()
        assert tab.page.frames[1].url == explorer.url
        assert tab.page.frames[1].evaluate(WRITE) == 200
        tab.page.close()
