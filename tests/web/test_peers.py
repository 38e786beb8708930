"""Who is at the other end of a connection."""

import os
import socket
import struct
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest

from anchorscope.web import peers
from anchorscope.web.peers import Peer, peer_of
from tests.web.relay import ANN, relayed

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it asks Linux's kernel")


@pytest.fixture(params=["kernel", "psutil"])
def either_way(request, monkeypatch):
    if request.param == "psutil":
        monkeypatch.setattr(peers, "_has_sock_diag", lambda: False)
    elif not peers._has_sock_diag():
        pytest.skip("this system has no sock_diag")


@pytest.fixture
def connect():
    """Return the client's and the server's end of a new connection."""

    def connect(listening="127.0.0.1", dialled="127.0.0.1"):
        family = socket.AF_INET6 if ":" in listening else socket.AF_INET
        try:
            listener = keep(socket.socket(family))
            listener.bind((listening, 0))
            listener.listen()
            client = keep(socket.create_connection((dialled, listener.getsockname()[1])))
        except OSError:
            pytest.skip("this system has no IPv6, or does not map IPv4 into it")
        return client, keep(listener.accept()[0])

    with ExitStack() as sockets:
        keep = sockets.enter_context
        yield connect


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    ("listening", "dialled", "address"),
    [
        ("127.0.0.1", "127.0.0.1", "127.0.0.1"),
        ("::1", "::1", "::1"),
        ("127.0.0.1", "::ffff:127.0.0.1", "127.0.0.1"),
        ("::ffff:127.0.0.1", "127.0.0.1", "127.0.0.1"),
    ],
)
def test_the_owner_is_known_until_the_client_closes(connect, listening, dialled, address):
    client, accepted = connect(listening, dialled)
    peer = peer_of(accepted)
    assert (peer.address, peer.is_owner) == (address, True)
    client.close()
    assert peer_of(accepted) == Peer(address)


@pytest.mark.usefixtures("either_way")
def test_another_user_is_not_the_owner():
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        relayed(f"//127.0.0.1:{listener.getsockname()[1]}", ANN) as url,
        socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))),
        listener.accept()[0] as accepted,
    ):
        assert peer_of(accepted) == Peer("127.0.0.1", ANN if peers._has_sock_diag() else None)


@on_linux
def test_a_client_that_has_finished_sending_is_still_known(connect):
    client, accepted = connect()
    client.shutdown(socket.SHUT_WR)
    assert peer_of(accepted) == Peer("127.0.0.1", os.geteuid(), is_owner=True)


@on_linux
def test_a_port_that_the_owner_takes_over_meanwhile_lends_nothing(connect, monkeypatch):
    client, accepted = connect()
    ask = peers._from_kernel

    def late(*addresses):
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        client.close()
        with socket.create_server(addresses[0]):  # the kernel now answers with this one
            assert not ask(*addresses).is_owner
        with socket.create_connection(addresses[1], source_address=addresses[0]):
            successor = ask(*addresses)
        assert successor.is_owner
        return successor

    monkeypatch.setattr(peers, "_from_kernel", late)
    assert peer_of(accepted) == Peer()


@on_linux
@pytest.mark.parametrize(
    ("owner", "uid", "expected"),
    [
        (1000, 1000, True),
        (1000, 1001, False),
        (1000, 0, False),  # root runs proxies and tunnels for everybody
        (0, 0, True),
        (0, 1000, False),
        (65534, 65534, False),  # in a container, that is every user outside it
    ],
)
def test_only_the_same_uid_is_the_owner(connect, monkeypatch, owner, uid, expected):
    monkeypatch.setattr(peers, "_has_sock_diag", lambda: True)
    monkeypatch.setattr(peers, "_sock_diag", lambda *_: (1, uid, 77))
    monkeypatch.setattr(os, "geteuid", lambda: owner)
    assert peer_of(connect()[1]).is_owner == expected


def test_sockets_that_the_system_will_not_show_are_a_strangers(connect, monkeypatch):
    def refuse(*_):
        raise psutil.AccessDenied

    monkeypatch.setattr(peers, "_has_sock_diag", lambda: False)
    monkeypatch.setattr(psutil.Process, "net_connections", refuse)
    assert peer_of(connect()[1]) == Peer("127.0.0.1")


def test_another_machine_is_not_looked_up(monkeypatch):
    monkeypatch.setattr(peers, "_has_sock_diag", pytest.fail)
    connection = SimpleNamespace(
        getsockname=lambda: ("fe80::1%eth0", 8642, 0, 2),
        getpeername=lambda: ("fe80::2%eth0", 50000, 0, 2),
    )
    assert peer_of(connection) == Peer("fe80::2")
