"""Two people, a reverse proxy and a path prefix; and a notebook whose user is not recognised."""

import re
import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import anchorscope
from anchorscope.web import server
from anchorscope.web.application import create_app
from anchorscope.web.peers import Peer
from anchorscope.web.tokens import tokens_for
from scripts.driving import serving

FLAG_COLOUR = 255, 178, 36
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


@pytest.mark.usefixtures("own_home")
def test_a_reviewer_and_the_owner_talk_about_a_box_without_reloading(coco, visit, monkeypatch):
    monkeypatch.setenv("ANCHORSCOPE_AUTHOR", "the owner")
    data = coco.open()
    with server.serving_in_background(create_app([data], host="0.0.0.0"), 0) as url:  # on loopback
        owner = visit(f"{url}d/pets?item=2&token={tokens_for([data]).write}")
        owner.click("Share")
        links = {}
        for kind, token in (("edit", "write"), ("view", "read"), ("review", "review")):
            owner.page.get_by_label(f"Can {kind}").check()
            link = owner.page.get_by_role("textbox", name="Link")
            expect(link).to_have_value(re.compile(f"token={getattr(tokens_for([data]), token)}$"))
            links[kind] = link.input_value()
        owner.press("Escape", "Escape", "V")

        reviewer = visit(f"{links['review']}&trial=20,30,40,50&layers=none&zoom=1")
        reviewer.click("Flag")
        reviewer.page.get_by_label("Note").fill("No label here")
        reviewer.page.get_by_role("dialog").get_by_role("button", name="Flag", exact=True).click()
        reviewer.page.get_by_role("textbox", name="Your name").fill("a reviewer")
        reviewer.click("Continue")
        expect(reviewer.page.locator(".flag .author")).to_have_text("a reviewer")
        reviewer.allow_refusal()
        assert anchorscope.flags(data)["bbox"].to_pylist() == [[20, 30, 40, 50]]
        reviewer.go(f"{url}d/pets?item=2&layers=none")
        assert (reviewer.pixels(".stage") == FLAG_COLOUR).all(axis=2).sum() > 50

        latest = owner.page.get_by_role("region", name="Latest flags and replies")
        expect(latest).to_contain_text("No label here")
        latest.get_by_role("textbox").press_sequentially("I will d")
        reviewer.page.get_by_label("Reply to “wrong label”").fill("It is a cat")
        reviewer.press("Enter")
        expect(latest).to_contain_text("It is a cat")
        owner.page.keyboard.type("raw it\n")
        said = ["No label here", "It is a cat", "I will draw it"]
        expect(reviewer.page.locator(".flag p")).to_have_text(said)
        expect(reviewer.page.locator(".flag .author").last).to_have_text("the owner")
        expect(reviewer.button("Remove the flag wrong label")).to_have_count(0)
        reviewer.click("Delete the reply to “wrong label”")
        expect(latest.locator(".note p")).to_have_text([said[0], said[2]])
        for tab in (owner, reviewer):
            tab.page.close()


@pytest.mark.usefixtures("own_home")
def test_anothers_flag_comes_to_the_grid_and_leaves_its_cursor(coco, show):
    tab = show(data := coco.open(), "layers=none")
    tab.press("ArrowRight", "ArrowRight")
    canvas = tab.page.locator(".grid canvas").first.element_handle()
    assert not (tab.row() == FLAG_COLOUR).all(axis=2).any()
    anchorscope.add_flag(data, "missing", item_id=1, box=[10, 10, 50, 50])
    expect(tab.page.locator(".flag-facet")).to_contain_text("missing")
    assert (tab.settle().row() == FLAG_COLOUR).all(axis=2)[30:].any()  # below the folded corner
    assert canvas.evaluate("canvas => canvas.isConnected")
    tab.press("Enter")
    assert tab.view["item"] == "2"
