"""A server that stops leaves no connection open, since its program may go on running."""

import socket
import threading
import time
from contextlib import suppress

from starlette.responses import Response

from anchorscope.web.server import listen, serving

REQUEST = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"


def read_to_the_end(connection):
    """Return the number of bytes. If the other side is still open, this times out."""
    count = 0
    with suppress(ConnectionResetError):
        while piece := connection.recv(1 << 20):
            count += len(piece)
    return count


def test_a_connection_that_arrives_as_the_server_stops_is_closed(caplog):
    is_held, has_arrived = threading.Event(), threading.Event()

    async def holds_the_event_loop(scope, receive, send):
        is_held.set()
        has_arrived.wait(30)
        time.sleep(0.3)  # until the server is told to stop, and is due to notice
        await Response()(scope, receive, send)

    address = (listener := listen("127.0.0.1", 0)).getsockname()
    with socket.create_connection(address, 5) as first, socket.socket() as late:
        late.settimeout(5)
        with serving(holds_the_event_loop, listener):
            first.sendall(REQUEST)
            assert is_held.wait(30)
            late.connect(address)
            has_arrived.set()
        assert read_to_the_end(first) > 0
        assert read_to_the_end(late) == 0
    assert caplog.messages == []


def test_a_paused_download_is_closed_when_the_server_stops():
    size, listener = 50_000_000, listen("127.0.0.1", 0)
    with socket.create_connection(listener.getsockname(), 5) as paused:
        with serving(Response(bytes(size)), listener):
            paused.sendall(REQUEST)
            assert paused.recv(12) == b"HTTP/1.1 200"
        assert read_to_the_end(paused) < size
