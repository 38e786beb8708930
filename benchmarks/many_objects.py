"""Images with 3,000 objects beside images with 300: the viewer, the lab and evaluation.

Time is the server's processor time, and memory is its peak over what it takes with 30 objects, or
at least `_LEAST_MEBIBYTES`. In the browser, a frame of panning, of hovering and of stepping through
the objects is compared with the same frame on an image with 30.

    python -m benchmarks.many_objects
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from scripts.driving import SETTLED

from .bare_browser import bare_page
from .scenes import photo, write_labels
from .serving import Served, launched
from .targets import at_most

FEW, SOME, MANY = 30, 300, 3000
IMAGES, SIZE_WH, LONGEST_SIDE = 20, (2000, 1500), 48
MOST_COST, MOST_FRAME = 12, 2
_LEAST_MEBIBYTES = 10  # less than this is noise
_RECIPES = ("torchvision-faster-rcnn", "mmdet-atss", "ultralytics-yolo11")
_TRIAL = "trial=1000,700,7,5"  # the same box in each image, and too small for most anchors
_FRAMES = """async () => {
  const stage = document.querySelector(".stage");
  const { x, y, width, height } = stage.getBoundingClientRect();
  stage.setPointerCapture = () => {}; // it takes only a real pointer
  const point = (type, step) => {
    const at = { clientX: x + width / 3 + 5 * step, clientY: y + height / 3 + 3 * step };
    stage.dispatchEvent(new PointerEvent(type, at));
  };
  const frames = async (act) => {
    const times = [];
    for (let step = 0; step < 40; step++) {
      const start = performance.now();
      act(step);
      await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
      times.push(performance.now() - start);
    }
    return times;
  };
  const hovering = await frames((step) => point("pointermove", step));
  const down = { key: "ArrowDown", bubbles: true };
  const stepping = await frames(() => stage.dispatchEvent(new KeyboardEvent("keydown", down)));
  await (SETTLED)();
  point("pointerdown", 0);
  const panning = await frames((step) => point("pointermove", step + 1));
  point("pointerup", 40);
  await new Promise((done) => setTimeout(done, 1000));
  const url = new URLSearchParams(location.search);
  if (!url.has("x") || !url.has("object")) throw new Error("The viewer did not follow.");
  return { hovering, stepping, panning };
}""".replace("SETTLED", SETTLED)
_OPENED = """async () => {
  while (!document.querySelector(".verdict-slot > *")) {
    if (performance.now() > 120000) throw new Error("The viewer shows no verdicts.");
    await new Promise(requestAnimationFrame);
  }
}"""


def _lab(item: int) -> Iterator[str]:
    for recipe in _RECIPES:
        for route in ("assignment", "explanation", "heatmaps/levels", "heatmaps/shapes"):
            yield f"{route}?item={item}&recipe={recipe}&{_TRIAL}"
        for route in ("training-sample", "training-sample.png", "assignment"):
            yield f"{route}?item={item}&recipe={recipe}&training_sample={item}-1"


_JOBS = {
    "evaluation": ["predictions", "predictions?iou=0.75", "predictions/recall"],
    "viewer": [
        f"{route}?item={item}"
        for item in range(1, 6)
        for route in ("item", "image", "predictions/overlaps", "heatmaps/overlaps")
    ],
    "lab": [*_lab(1)],
}


def _write(folder: Path, objects: int) -> Path:
    (folder / "images").mkdir(parents=True)
    names, picture = [f"{number}.jpg" for number in range(IMAGES)], photo(SIZE_WH)
    for name in names:
        picture.save(folder / "images" / name)
    write_labels(folder, names, SIZE_WH, objects, LONGEST_SIDE)
    return folder


def _cost(server: Served, paths: list[str]) -> tuple[float, float]:
    """Return the seconds, and the peak MiB so far."""
    process = psutil.Process(server.pid)
    start = sum(process.cpu_times()[:2])
    for path in paths:
        server.get(f"api/datasets/scenes/{path}")
    return sum(process.cpu_times()[:2]) - start, server.peak_mebibytes


def _frames(server: Served) -> dict[str, float]:
    """Return the median milliseconds of each kind of frame."""
    with bare_page(f"{server.url}d/scenes?item=1&recipe={_RECIPES[0]}") as page:
        for step in (_OPENED, SETTLED):
            page.evaluate(f"({step})()")
        return {name: median(own) for name, own in page.evaluate(f"({_FRAMES})()").items()}


def main() -> bool:
    costs, frames, held = {}, {}, []
    for objects in (FEW, SOME, MANY):
        with TemporaryDirectory() as home:
            folder = _write(Path(home, "scenes"), objects)
            options = "--predictions", str(folder / "results.json")
            with launched(folder, *options, ANCHORSCOPE_HOME=home) as server:
                costs[objects] = {job: _cost(server, paths) for job, paths in _JOBS.items()}
                if objects != SOME:
                    frames[objects] = _frames(server)
    for job in _JOBS:
        (_, floor), (seconds, peak), (many_seconds, many_peak) = (
            own[job] for own in costs.values()
        )
        what = f"{job}: {many_seconds:.2f} s with {MANY:,} objects, over the time with {SOME}"
        held.append(at_most(what, many_seconds / seconds, MOST_COST))
        growth = (many_peak - floor) / max(peak - floor, _LEAST_MEBIBYTES)
        held.append(
            at_most(f"  and its memory, at a peak of {many_peak:.0f} MiB", growth, MOST_COST)
        )
    for name, milliseconds in frames[MANY].items():
        what = f"{name}: {milliseconds:.0f} ms a frame, over that with {FEW} objects"
        held.append(at_most(what, milliseconds / frames[FEW][name], MOST_FRAME))
    return all(held)


if __name__ == "__main__":
    sys.exit(not main())
