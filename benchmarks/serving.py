"""Anchorscope's server or hotcoco's, in a process of its own; and a move of one of our sliders."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

# What hotcoco's `COCO(file).browse()` runs. Its command, `coco explore`, is ten times slower to
# start, since it first turns the whole dataset into dictionaries in order to count it.
_HOTCOCO = """
import sys, hotcoco, hotcoco.server as server
app = server.create_app(hotcoco.COCO(sys.argv[1]), sys.argv[2])
server.run_server(app, int(sys.argv[3]), open_browser=False)
"""
_PATIENCE = 600  # seconds

# The seconds from a slider's event to the frame in which its page shows a chart again.
MOVE = """async (slider, [value, page, chart]) => {
  const figures = document.querySelector(`${page} .figures`);
  const redrawn = new Promise((done) => {
    new MutationObserver(done).observe(figures, { childList: true });
  });
  const start = performance.now();
  slider.value = value;
  slider.dispatchEvent(new Event("input"));
  await redrawn;
  if (!figures.querySelector(chart)) throw new Error(figures.textContent);
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  slider.dispatchEvent(new Event("change"));
  return (performance.now() - start) / 1000;
}"""


@dataclass(frozen=True)
class Served:
    url: str
    pid: int

    def get(self, path: str) -> bytes:
        with urlopen(self.url + path) as response:
            return bytes(response.read())

    @property
    def peak_mebibytes(self) -> float:
        """Resident, with the pages of mapped files. Linux only."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@contextmanager
def listening(path: str | Path, *options: str, **environment: str) -> Iterator[Served]:
    """The dataset may still be being opened."""
    command = ["-m", "anchorscope", str(path), *options, "--no-browser", "--port"]
    with _serving(command, environment) as served:
        yield served


@contextmanager
def launched(path: str | Path, *options: str, **environment: str) -> Iterator[Served]:
    with listening(path, *options, **environment) as served:
        served.get("healthz")
        yield served


@contextmanager
def hotcoco_launched(dataset: Path) -> Iterator[Served]:
    [images] = dataset.glob("*2017")
    with _serving(["-c", _HOTCOCO, str(annotations_of(dataset)), str(images)], {}) as served:
        yield served


def annotations_of(dataset: Path) -> Path:
    [annotations] = dataset.glob("annotations/instances_*.json")
    return annotations


def into_page_cache(file: Path) -> None:
    with file.open("rb") as stream:  # in pieces: a child starts with its parent's peak memory
        while stream.read(1 << 20):
            pass


@contextmanager
def _serving(arguments: list[str], environment: dict[str, str]) -> Iterator[Served]:
    """Yield once the port takes connections. Python keeps its bytecode, as it does for users."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    command, quiet = [sys.executable, *arguments, str(address[1])], subprocess.DEVNULL
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    deadline = time.monotonic() + _PATIENCE
    with subprocess.Popen(command, stdout=quiet, stderr=quiet, env=environment) as server:
        try:
            while server.poll() is None and time.monotonic() < deadline:
                with suppress(ConnectionError), socket.create_connection(address):
                    break
                time.sleep(0.01)
            else:
                raise RuntimeError(f"This did not start: {command}")
            yield Served("http://{}:{}/".format(*address), server.pid)
        finally:
            server.terminate()
