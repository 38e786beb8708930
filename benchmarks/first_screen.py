"""From the browser's navigation to the frame in which the grid's first screen is whole.

Cold is the first visit to a server that has just started and has made no thumbnail, by a browser
with an empty cache. Warm is the next visit. hotcoco's tiles then fade in, which is shown apart.

    python -m benchmarks.first_screen DATASET [ROUNDS]
"""

import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser

from scripts.driving import chromium

from .serving import Served, hotcoco_launched, launched
from .targets import at_least, at_most

# Each gives the number of tiles on screen once all are drawn, and otherwise 0.
_OURS = """() => {
  const rows = [...document.querySelectorAll(".grid canvas")];
  const shown = rows.filter((row) => row.getBoundingClientRect().top < innerHeight);
  const tiles = shown.map((row) => +row.dataset.painted);
  return tiles.every(Boolean) ? tiles.reduce((sum, count) => sum + count, 0) : 0;
}"""
_HOTCOCO = """() => {
  const onScreen = (selector) => [...document.querySelectorAll(selector)].filter(
    (element) => element.getBoundingClientRect().top < innerHeight);
  const tiles = onScreen(".thumb-card img");
  const whole = tiles.every((tile) => tile.complete && tile.naturalWidth);
  return whole && !onScreen(".scroll-sentinel").length ? tiles.length : 0;
}"""
_WATCH = """window.whole = new Promise((done) => {
  const look = async () => {
    const tiles = (%s)();
    if (!tiles) return requestAnimationFrame(look);
    const images = [...document.querySelectorAll(".thumb-card img")].slice(0, tiles);
    await Promise.all(images.map((image) => image.decode()));
    await new Promise((next) => requestAnimationFrame(() => setTimeout(next)));
    const drawn = performance.now();
    const fades = images.flatMap((image) => image.closest(".thumb-card").getAnimations());
    await Promise.all(fades.map((fade) => fade.finished));
    done([drawn / 1000, performance.now() / 1000, tiles]);
  };
  requestAnimationFrame(look);
});"""
# For each request, its bytes and the number of thumbnails in it.
_TILE_BYTES = """performance.getEntriesByType("resource")
  .filter(({ name }) => name.includes("/thumbnail"))
  .map(({ name, encodedBodySize }) =>
    [encodedBodySize, JSON.parse(new URL(name).searchParams.get("tiles") ?? "[0]").length])"""


def _visits(browser: Browser, server: Served, path: str, whole: str) -> tuple[float, ...]:
    """Seconds when cold, warm, and warm and faded in; tiles on screen; a tile's mean bytes."""
    server.get("healthz" if path else "static/style.css")  # it answers, but has drawn nothing
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.add_init_script(_WATCH % whole)
        page = context.new_page()

        def visit() -> list[float]:
            page.goto("about:blank")
            page.wait_for_timeout(300)
            page.goto(server.url + path, wait_until="commit")
            return list(page.evaluate("window.whole"))

        cold, _, tiles = visit()
        page.wait_for_timeout(1500)
        sent, count = map(sum, zip(*page.evaluate(_TILE_BYTES), strict=True))
        return cold, *visit()[:2], tiles, sent / count


def main(dataset: Path, rounds: int) -> bool:
    runs: dict[str, list[tuple[float, ...]]] = {"hotcoco": [], "Anchorscope": []}
    with tempfile.TemporaryDirectory() as home, chromium() as browser:
        for _ in range(rounds + 1):  # the first writes the index and wakes the browser
            with hotcoco_launched(dataset) as server:
                runs["hotcoco"].append(_visits(browser, server, "", _HOTCOCO))
            shutil.rmtree(Path(home, "cache", "thumbnails"), ignore_errors=True)
            with launched(dataset, ANCHORSCOPE_HOME=home) as server:
                runs["Anchorscope"].append(_visits(browser, server, f"d/{dataset.name}", _OURS))

    theirs, ours = medians = [
        list(map(median, zip(*own[1:], strict=True))) for own in runs.values()
    ]
    for name, (cold, warm, faded, tiles, weight) in zip(runs, medians, strict=True):
        print(f"{name:12} cold {cold:.2f} s, warm {warm:.2f} s ({faded:.2f} s with fading)", end="")
        print(f"; {tiles:.0f} tiles of {weight / 1000:.1f} kB")
    return all(
        [
            at_least("cold, speed over hotcoco's", theirs[0] / ours[0], 2),
            at_least("warm, speed over hotcoco's", theirs[1] / ours[1], 1.5),
            at_most("a tile's mean kB", ours[4] / 1000, 20),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 7))
