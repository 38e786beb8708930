"""The `anchorscope` command in a process of its own."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def launched(path: str, **environment: str) -> Iterator[str]:
    """Yield the server's URL once it has printed it."""
    command = [sys.executable, "-m", "anchorscope", path, "--no-browser", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | environment
    ) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().decode().split()[3]
        finally:
            server.send_signal(signal.SIGINT)
