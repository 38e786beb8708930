"""From launch to the first page, the first time and again, against hotcoco and pycocotools.

The first page is the HTML, and the lists from which the grid's first tiles are drawn. pycocotools
only has to import and run `COCO()`, once. Each side runs in a process of its own, turn about.

The first tiles are timed in launches of their own, with a Chromium that is running already: until
it has drawn a screen of images, against until hotcoco has loaded the file, which needs no browser.

    python -m benchmarks.first_open DATASET [ROUNDS]
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser

from scripts.driving import chromium

from .processes import measure
from .serving import Served, annotations_of, hotcoco_launched, into_page_cache, launched, listening
from .targets import at_least, at_most

_PYCOCOTOOLS = (
    "from pycocotools.coco import COCO; coco = COCO(sys.argv[1]); objects = len(coco.anns)"
)

# Whether images reach the bottom of the window, on either page, and have all been drawn.
_TILES_ARE_DRAWN = """async () => {
  const tiles = [...document.querySelectorAll("#previews img, .grid canvas")];
  const shown = tiles.filter((tile) => tile.getBoundingClientRect().top < innerHeight);
  const isFull = shown.at(-1)?.getBoundingClientRect().bottom > 0.95 * innerHeight;
  if (!isFull || !shown.every((tile) => tile.naturalWidth || +tile.dataset.painted)) return false;
  await Promise.all(shown.map((tile) => tile.decode?.()));
  await new Promise((next) => requestAnimationFrame(() => setTimeout(next)));
  return true;
}"""

Run = tuple[float, float]  # seconds, and peak MiB


def first_page(server: Served, name: str) -> int:
    """Return the number of objects that it says there are."""
    server.get("")
    objects = int(json.loads(server.get(f"api/datasets/{name}/selection"))["objects"])
    server.get(f"api/datasets/{name}/tiles?count=16")
    return objects


def _ours(dataset: Path, home: str, expected: float | None) -> Run:
    start = time.perf_counter()
    with launched(dataset, ANCHORSCOPE_HOME=home) as server:
        objects = first_page(server, dataset.name)
        run = time.perf_counter() - start, server.peak_mebibytes
    if expected not in (None, objects):
        raise RuntimeError(f"pycocotools has {expected} objects, and Anchorscope {objects}.")
    return run


def _first_tiles(browser: Browser, dataset: Path) -> Run:
    with (
        tempfile.TemporaryDirectory() as home,
        browser.new_context(viewport={"width": 1440, "height": 900}) as context,
    ):
        page = context.new_page()
        page.wait_for_timeout(300)
        start = time.perf_counter()
        with listening(dataset, ANCHORSCOPE_HOME=home) as server:
            page.goto(server.url, wait_until="commit")
            while not page.evaluate(_TILES_ARE_DRAWN):
                page.wait_for_timeout(20)
            return time.perf_counter() - start, server.peak_mebibytes


def _hotcoco(dataset: Path) -> Run:
    start = time.perf_counter()
    with hotcoco_launched(dataset) as server:
        server.get("")
        server.get("gallery")
        return time.perf_counter() - start, server.peak_mebibytes


def main(dataset: Path, rounds: int) -> bool:
    names = ("pycocotools", "hotcoco", "first open", "again", "first tiles")
    runs: dict[str, list[Run]] = {name: [] for name in names}
    with tempfile.TemporaryDirectory() as home, chromium() as browser:
        _ours(dataset, home, None)  # untimed, so that both have their bytecode
        _hotcoco(dataset)
        seconds, peak, objects = measure(_PYCOCOTOOLS, annotations_of(dataset), home)
        runs["pycocotools"].append((seconds, peak))
        for _ in range(rounds):
            into_page_cache(annotations_of(dataset))
            runs["hotcoco"].append(_hotcoco(dataset))
            with tempfile.TemporaryDirectory() as empty:
                runs["first open"].append(_ours(dataset, empty, objects))
                runs["again"].append(_ours(dataset, empty, objects))
            runs["first tiles"].append(_first_tiles(browser, dataset))

    medians = [list(map(median, zip(*own, strict=True))) for own in runs.values()]
    for (name, own), (seconds, peak) in zip(runs.items(), medians, strict=True):
        each = ", ".join(f"{run[0]:.2f}" for run in own)
        print(f"{name:12} {seconds:6.2f} s {peak:6,.0f} MiB   (each: {each})")
    plain, hot, first, again, tiles = medians
    return all(
        [
            at_least("first open, speed over pycocotools'", plain[0] / first[0], 6),
            at_most("first open, memory over pycocotools'", first[1] / plain[1], 0.5),
            at_most("first open, time over hotcoco's", first[0] / hot[0], 1.2),
            at_most("first tiles, time over hotcoco's", tiles[0] / hot[0], 1),
            at_least("again, speed over hotcoco's", hot[0] / again[0], 4),
            at_most("again, memory over hotcoco's", again[1] / hot[1], 0.5),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 5))
