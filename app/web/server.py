"""Run the application on a socket."""

import asyncio
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.auto import AutoHTTPProtocol

from ..errors import AnchorscopeError
from .peers import peer_of

DEFAULT_PORT = 8642


def listen(host: str, port: int | None) -> socket.socket:
    """Bind the given port. With none given, take the default, or any free one if that is busy."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in (DEFAULT_PORT, 0) if port is None else (port,):
        try:
            listener = socket.create_server((host, candidate), family=family)
        except OSError as error:
            failure = error
        else:
            # Connections inherit this. Without it, small replies wait 40 ms for an acknowledgement.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    cause = (failure.strerror or str(failure)).partition(" (while")[0]
    raise AnchorscopeError(
        f"Cannot listen on {host}, port {port or DEFAULT_PORT}: "
        f"{cause}. Give another --host or --port."
    ) from failure


def url_of(listener: socket.socket, for_others: bool = False) -> str:
    """Return a listener's URL.

    One that listens on every address is at loopback for this machine, and at the machine's name for
    others.
    """
    host, port = listener.getsockname()[:2]
    if loopback := {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host):
        host = socket.gethostname() if for_others else loopback
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


class _Protocol(AutoHTTPProtocol):  # type: ignore[misc, valid-type]
    """Finds out once who opened a connection. Its requests have that as `request.state.peer`."""

    app_state: dict[str, Any]

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.app_state = self.app_state | {"peer": peer_of(transport.get_extra_info("socket"))}
        super().connection_made(transport)


class Server(uvicorn.Server):
    """A quiet uvicorn server that calls `on_ready` once it accepts requests."""

    def __init__(self, app: ASGIApp, on_ready: Callable[[], object] = lambda: None) -> None:
        config = uvicorn.Config(
            app,
            http=_Protocol,
            ws="none",
            lifespan="off",
            proxy_headers=False,  # any user of this machine can send them
            log_config=None,  # it would close the handlers of a program that calls `launch`
            log_level="warning",
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)
        self._on_ready = on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Close every connection too. uvicorn leaves some to the end of the process."""
        for server in self.servers:
            server.close()
        await asyncio.sleep(0)  # so that uvicorn learns of a connection that was just accepted
        await super().shutdown(sockets)
        for connection in list(self.server_state.connections):  # such as a paused download
            connection.transport.abort()


def wait_for(event: threading.Event) -> None:
    while not event.wait(1):  # on Windows, Ctrl+C cannot end an endless wait
        pass


@contextmanager
def serving(app: ASGIApp, listener: socket.socket) -> Iterator[Callable[[], None]]:
    """Serve from a thread with its own event loop. Yield a function that waits for its end."""
    settled, ended = threading.Event(), threading.Event()
    server = Server(app, settled.set)

    def run() -> None:
        try:
            with asyncio.Runner() as runner:  # notebooks may have patched `asyncio.run`
                runner.run(server.serve([listener]))
        finally:
            settled.set()
            ended.set()

    with listener:
        threading.Thread(target=run, name="anchorscope server", daemon=True).start()
        try:
            settled.wait()
            if not server.started:
                raise AnchorscopeError("The server did not start. Its log says why.")
            yield partial(wait_for, ended)
        finally:
            server.should_exit = True
            wait_for(ended)


@contextmanager
def serving_in_background(app: ASGIApp, port: int | None) -> Iterator[str]:
    """Serve on loopback, and yield the URL."""
    with serving(app, listener := listen("127.0.0.1", port)):
        yield url_of(listener)
