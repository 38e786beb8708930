"""A server under default settings, on a machine with other users."""

import os
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx2
import pytest
from fastapi.testclient import TestClient

import anchorscope
from anchorscope.storage.cache import temporary_folder
from anchorscope.web import access, server
from anchorscope.web.application import create_app
from anchorscope.web.server import serving_in_background
from tests.web.relay import ANN, BOB, relayed

FLAGS = "api/datasets/pets/flags?item=1"
ELSEWHERE = ("192.0.2.7", 50000)


@pytest.fixture
def app(coco, own_home):
    return create_app([coco.open()])


@pytest.fixture
def client_of():
    """A client of an application's real socket, as this user or as another."""
    urls = {}

    def client_of(app, uid=None):
        if app not in urls:
            urls[app] = keep(serving_in_background(app, 0))
        url = urls[app] if uid is None else keep(relayed(urls[app], uid))
        host = {"host": urlsplit(urls[app]).netloc}
        return keep(httpx2.Client(base_url=url, headers=host, trust_env=False))

    with ExitStack() as running:
        keep = running.enter_context
        yield client_of


def test_another_user_can_neither_read_nor_delete_without_the_token(app, client_of):
    owner, other = client_of(app), client_of(app, ANN)
    assert owner.post(FLAGS, json={"label": "blurred"}).status_code == 200
    for address in ("", "d/pets", "api/datasets", "api/datasets/pets/image?item=1", FLAGS):
        refused = other.get(address, headers={"x-forwarded-for": "testclient"})
        assert [each.status_code for each in (refused, other.get(address))] == [401, 401]
        assert "private to the user who started it" in refused.text
    assert other.delete("api/datasets/pets/flags?label=blurred").status_code == 401
    assert [flag["label"] for flag in owner.get(FLAGS).json()] == ["blurred"]
    assert other.get(f"{FLAGS}&token={app.state.write_token}").json() == owner.get(FLAGS).json()


def test_the_owners_tunnel_gets_in_and_root_does_not(app, client_of, monkeypatch):
    tunnel, root = client_of(app, ANN), client_of(app)
    monkeypatch.setattr(os, "geteuid", lambda: ANN)
    assert tunnel.get("api/datasets", headers={"host": "localhost:9000"}).json() == ["pets"]
    assert root.get("api/datasets").status_code == 401


def test_launch_is_private_and_leaves_no_token_in_a_notebook(coco):
    with anchorscope.launch(coco.root, port=0) as explorer:
        assert "token" not in f"{explorer.url} {explorer!r} {explorer._repr_html_()}"
        with relayed(explorer.url, ANN) as url, httpx2.Client(trust_env=False) as other:
            assert other.get(url).status_code == 401
            assert other.get(f"{url}?token={explorer.token}", follow_redirects=True).is_success


def test_a_connection_is_looked_up_once(app, client_of, monkeypatch):
    looked_up, peer_of = [], server.peer_of
    monkeypatch.setattr(server, "peer_of", lambda each: looked_up.append(each) or peer_of(each))
    owner = client_of(app)
    assert [owner.get("api/datasets").status_code for _ in range(3)] == [200] * 3
    assert len(looked_up) == 1


@pytest.mark.parametrize(
    "header",
    ["Forwarded", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP", "Via", "CF-Connecting-IP"],
)
def test_whoever_is_behind_the_owners_proxy_needs_the_token(app, header):
    client = TestClient(app, "http://localhost", headers={header: "127.0.0.1"})
    assert client.get("api/datasets").status_code == 401
    assert client.get(f"api/datasets?token={app.state.write_token}").json() == ["pets"]


def test_nginx_is_told_from_the_owner_though_it_adds_no_header(app, client_of):
    with socket.create_connection(("127.0.0.1", client_of(app).base_url.port)) as nginx:
        nginx.sendall(b"GET /api/datasets HTTP/1.0\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")
        assert nginx.recv(12) == b"HTTP/1.1 401"


@pytest.mark.parametrize("address", [("127.0.0.1", 50000), ("::1", 50000), None])
def test_a_connection_that_nobody_looked_up_is_a_strangers(app, address):
    assert TestClient(app, "http://localhost", client=address).get(FLAGS).status_code == 401


def test_the_owner_is_given_no_cookie_for_another_port_to_collect(app, client_of):
    owner = client_of(app)
    for token in (app.state.tickets.issue(), app.state.write_token, "stale"):
        response = owner.get(f"d/pets?item=1&token={token}")
        assert response.headers["location"] == "/d/pets?item=1"
        assert "set-cookie" not in response.headers


def test_a_cookie_is_of_no_use_to_another_user(app, client_of):
    ann, bob = client_of(app, ANN), client_of(app, BOB)
    cookie = ann.get(f"?token={app.state.write_token}").headers["set-cookie"].partition(";")[0]
    ann.cookies.clear()
    statuses = [each.get(FLAGS, headers={"cookie": cookie}).status_code for each in (ann, bob)]
    assert statuses == [200, 401]
    assert bob.get(f"{FLAGS}&token={cookie.partition('=')[2]}").status_code == 401


def test_a_cookie_is_of_no_use_from_another_machine_and_lasts_over_a_restart(coco):
    def client(address):
        return TestClient(create_app([coco.open()], "0.0.0.0"), "http://gpu-box", client=address)

    laptop, later, thief = map(client, [ELSEWHERE, ELSEWHERE, ("192.0.2.8", 50000)])
    laptop.get(f"?token={laptop.app.state.share_token}")
    later.cookies = thief.cookies = laptop.cookies
    assert later.get(FLAGS).status_code == 200
    for claim in ({}, {"x-forwarded-for": ELSEWHERE[0]}, {"x-forwarded-proto": "https"}):
        assert thief.get(FLAGS, headers=claim).status_code == 401


def test_the_link_in_the_browsers_command_line_is_of_no_use_to_another_user(coco, client_of):
    app = create_app([coco.open()], host="0.0.0.0")  # the socket is on loopback all the same
    link = f"?token={app.state.tickets.issue()}"
    owner = client_of(app)
    assert client_of(app, ANN).get(link).status_code == 401
    assert owner.get(link, headers={"via": "1.1 proxy"}).status_code == 401
    assert owner.get(link).status_code == 303
    assert owner.post("api/datasets/pets/reload").status_code == 200


def test_a_ticket_that_no_browser_used_expires(coco, monkeypatch):
    client = TestClient(create_app([coco.open()], host="0.0.0.0"))
    monkeypatch.setattr(access, "monotonic", lambda: 0)
    ticket = client.app.state.tickets.issue()
    monkeypatch.setattr(access, "monotonic", lambda: 121)
    assert client.get(f"?token={ticket}").status_code == 401


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
@pytest.mark.parametrize("is_old", [False, True], ids=["new", "left open by 0.1.0"])
def test_nothing_that_is_kept_can_be_reached_by_other_users(coco, own_home, is_old):
    folders = [own_home / "cache", own_home / "data"]
    for folder in folders if is_old else []:
        folder.mkdir(parents=True)
        folder.chmod(0o755)
    client = TestClient(create_app([coco.open()]), "http://localhost")
    client.post(FLAGS, json={"label": "blurred"}).raise_for_status()
    assert sorted(own_home.iterdir()) == folders
    assert [each.stat().st_mode & 0o777 for each in (*folders, temporary_folder())] == [0o700] * 3
