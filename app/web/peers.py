"""Which user of this machine is at the other end of a TCP connection."""

import os
import socket
import struct
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from ipaddress import ip_address
from pathlib import Path

Address = tuple[str, int]

# From sock_diag(7): a netlink header with `inet_diag_req_v2`, and one with `inet_diag_msg`.
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_REQUEST = struct.Struct("=IHH8x BB2x4x 4s16s16s4x8s")
_REPLY = struct.Struct("=4xH10x xB2x 48x 12x II")  # type; state; uid, inode
_ANY_COOKIE = b"\xff" * 8
_CONNECTED = (1, 4, 5)  # ESTABLISHED; and FIN_WAIT1 and 2, for a client that has finished sending

_client_pids: set[int] = set()  # processes that have connected before, and so are searched first


@dataclass(frozen=True)
class Peer:
    """The other end of a connection."""

    address: str = ""
    user: int | str | None = None  # a uid or a name; None if it is remote or cannot be told
    is_owner: bool = False  # whether that is the user who runs this process


def peer_of(connection: socket.socket) -> Peer:
    """Identify the client of an accepted connection. Whatever is in doubt is a stranger."""
    try:
        server, client = _plain(connection.getsockname()), _plain(connection.getpeername())
        if client[0] != server[0] and not ip_address(client[0]).is_loopback:
            return Peer(client[0])
        peer = (_from_kernel if _has_sock_diag() else _from_processes)(client, server)
        # This fails after a reset, when somebody else may have taken the client's port.
        connection.getpeername()
    except OSError:
        return Peer()
    return peer


def _plain(address: Address) -> Address:
    """Drop an IPv6 address's scope, and turn `::ffff:127.0.0.1` into `127.0.0.1`."""
    host = ip_address(address[0].partition("%")[0])
    return str(getattr(host, "ipv4_mapped", None) or host), address[1]


def _from_kernel(client: Address, server: Address) -> Peer:
    state, uid, inode = _sock_diag(client, server) or (0, 0, 0)
    # A closed socket has no inode, and may pass for root's. For one that is gone, the kernel
    # answers with any listener on its port.
    if state not in _CONNECTED or not inode or uid == _unmapped_uid():
        return Peer(client[0])
    return Peer(client[0], uid, uid == os.geteuid())


def _sock_diag(local: Address, remote: Address) -> tuple[int, int, int] | None:
    """Return the state, uid and inode of one socket.

    Linux finds it in a hash table, whereas reading /proc/net/tcp walks every socket there is.
    """
    if sys.platform != "linux":
        return None
    request = _REQUEST.pack(
        _REQUEST.size,
        _SOCK_DIAG_BY_FAMILY,
        _NLM_F_REQUEST,
        socket.AF_INET6 if ":" in local[0] else socket.AF_INET,
        socket.IPPROTO_TCP,
        struct.pack("!HH", local[1], remote[1]),
        ip_address(local[0]).packed,
        ip_address(remote[0]).packed,
        _ANY_COOKIE,
    )
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.connect((0, 0))  # so that no process can answer in its place
        kernel.send(request)
        reply = kernel.recv(8192, socket.MSG_DONTWAIT)  # it is written before `send` returns
    kind, state, uid, inode = _REPLY.unpack_from(reply.ljust(_REPLY.size))
    return (state, uid, inode) if kind == _SOCK_DIAG_BY_FAMILY else None


@cache
def _has_sock_diag() -> bool:
    """Other systems lack it, and so do some sandboxes."""
    with suppress(OSError), socket.create_server(("127.0.0.1", 0)) as probe:
        return _sock_diag(probe.getsockname(), ("127.0.0.1", 0)) is not None
    return False


@cache
def _unmapped_uid() -> int:
    """Return the uid that, in a container, stands for every user outside it."""
    with suppress(OSError):
        return int(Path("/proc/sys/kernel/overflowuid").read_text())
    return 65534


def _from_processes(client: Address, server: Address) -> Peer:
    """Look among this user's processes, since macOS shows the sockets of all only to root."""
    import psutil

    with suppress(psutil.Error):
        user = psutil.Process().username()
        likely_first = sorted(psutil.process_iter(), key=lambda each: each.pid not in _client_pids)
        for process in likely_first:
            with suppress(psutil.Error):
                if process.username() == user and any(
                    each.raddr and (_plain(each.laddr), _plain(each.raddr)) == (client, server)
                    for each in process.net_connections("tcp")
                ):
                    _client_pids.add(process.pid)
                    return Peer(client[0], user, is_owner=True)
    return Peer(client[0])
