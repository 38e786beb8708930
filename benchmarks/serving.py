"""The `anchorscope` command in a process of its own, and a move of one of its sliders."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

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


@contextmanager
def launched(path: str, *options: str, **environment: str) -> Iterator[str]:
    """Yield the server's URL once it has printed it."""
    command = [sys.executable, "-m", "anchorscope", path, *options, "--no-browser", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | environment
    ) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().decode().split()[3]
        finally:
            server.send_signal(signal.SIGINT)
