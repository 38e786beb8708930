"""Scroll the whole grid, on a dataset and on a wall of 60,000 images.

It flies at one screen a frame. At up to 100 stops it waits until all is drawn, and glides on for
a screen at a reader's pace. The memory is that of all the browser's processes, with shared pages
counted once.

    python -m benchmarks.scrolling DATASET
"""

import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil

from scripts.driving import SETTLED

from .bare_browser import bare_page
from .serving import launched
from .targets import at_most

MOST_STOPS = 100
LEVEL_WITHIN = 1.15
_WATCH = """window.longTasks = [];
new PerformanceObserver((list) => longTasks.push(...list.getEntries().map((task) => task.duration)))
  .observe({ type: "longtask" })"""
_LENGTH = """async () => {
  while (!document.querySelector(".grid canvas")) await new Promise(requestAnimationFrame);
  const grid = document.querySelector(".grid");
  return grid.scrollHeight / grid.clientHeight;
}"""
_FLY = """async (share) => {
  const grid = document.querySelector(".grid");
  const goal = Math.floor(share * (grid.scrollHeight - grid.clientHeight));
  while (grid.scrollTop < goal - 1) {
    grid.scrollTop = Math.min(grid.scrollTop + grid.clientHeight, goal);
    await new Promise(requestAnimationFrame);
  }
}"""
_GLIDE = """async () => {
  const grid = document.querySelector(".grid");
  for (let frame = 0; frame < 30; frame++) {
    grid.scrollTop += grid.clientHeight / 30;
    await new Promise(requestAnimationFrame);
  }
}"""


def write_wall(folder: Path) -> None:
    """Noise in MNIST's layout, which is more to send and to decode than digits are."""
    dice = np.random.default_rng(0)
    pixels, labels = dice.integers(0, 256, (60_000, 28, 28)), dice.integers(0, 10, 60_000)
    folder.mkdir()
    for name, values in (("images-idx3", pixels), ("labels-idx1", labels)):
        header = struct.pack(f">{values.ndim + 1}I", 0x800 + values.ndim, *values.shape)
        (folder / f"train-{name}-ubyte").write_bytes(header + values.astype(np.uint8).tobytes())


def _browser_mebibytes() -> float:
    own = [each for each in psutil.Process().children(recursive=True) if "chrom" in each.name()]
    return float(sum(each.memory_full_info().pss for each in own) / 2**20)


def _scroll(dataset: Path, home: str) -> bool:
    elements, memory = [], []
    with (
        launched(dataset, ANCHORSCOPE_HOME=home) as server,
        bare_page(f"{server.url}d/{dataset.name}") as page,
    ):
        length = page.evaluate(f"({_LENGTH})()")
        page.evaluate(f"({SETTLED})()")
        page.evaluate(_WATCH)
        stops = min(MOST_STOPS, int(length) - 1)
        for stop in range(1, stops + 1):
            for step in (_FLY, SETTLED, _GLIDE, SETTLED):
                page.evaluate(f"({step})({stop / stops})")
            elements.append(page.evaluate("document.querySelectorAll('*').length"))
            memory.append(_browser_mebibytes())
        long_tasks = page.evaluate("longTasks")

    second, last = slice(stops // 4, stops // 2), slice(-stops // 4, None)
    print(f"{dataset.name}: {length:,.0f} screens; long tasks, in ms: {long_tasks[:20]}")
    print(
        f"  MiB at each tenth: {[round(each) for each in memory[stops // 10 - 1 :: stops // 10]]}"
    )
    held = [at_most("  long tasks", len(long_tasks), 0)]
    for name, values in (("elements", elements), ("MiB", memory)):
        early, late = max(values[second]), max(values[last])
        what = f"  {name}, at most {late:,.0f} in the last quarter, over the second's"
        held.append(at_most(what, late / early, LEVEL_WITHIN))
    return all(held)


def main(dataset: Path) -> bool:
    with tempfile.TemporaryDirectory() as home:
        write_wall(wall := Path(home, "wall"))
        return all([_scroll(dataset, home), _scroll(wall, home)])


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1])))
