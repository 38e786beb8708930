"""A stand-in for another user of this machine, or for an SSH tunnel."""

import os
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

ANN, BOB = 54321, 54322

_PROGRAM = """
import asyncio, encodings.idna, os, sys

async def copy(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
    writer.close()

async def relay(reader, writer):
    upstream = await asyncio.open_connection("127.0.0.1", int(sys.argv[1]))
    await asyncio.gather(copy(reader, upstream[1]), copy(upstream[0], writer))

async def main():
    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    os.setuid(int(sys.argv[2]))
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()

asyncio.run(main())
"""


@contextmanager
def relayed(url, uid):
    """Yield an address whose bytes a process of that user passes on to the test's own server."""
    if sys.platform != "linux" or os.geteuid() not in (0, uid):
        pytest.skip("only root on Linux can start a process as another user")
    port = urlsplit(url).port
    command = [sys.executable, "-I", "-c", _PROGRAM, str(port), str(uid)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield url.replace(f":{port}", f":{int(process.stdout.readline())}", 1)
        finally:
            process.terminate()
