"""The map beside umap-learn, and a million points in the browser.

    python -m benchmarks.map [MNIST [PYTHON]]

MNIST is a folder with the test split at least. PYTHON is an interpreter that has umap-learn, by
default this one. Without the training split, 70,000 digits are made by warping the test split's.
Without MNIST, only the million points are timed.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from playwright.sync_api import Page
from scipy.spatial import KDTree

import anchorscope
from anchorscope.similarity.embeddings import embeddings
from anchorscope.similarity.neighbours import K, neighbours
from scripts.driving import chromium, serving, settle

from .targets import at_least, at_most

DIGITS = 70_000
POINTS = 1_000_000
FRAMES = 90

# Each is timed from the start of its process, so imports and compiling count.
_OURS = """
import anchorscope
from anchorscope.similarity.view import map_points
data = anchorscope.open(sys.argv[1])
map_points(data.workspace, "image", True, lambda *_: None)
rough = time.time(), time.process_time()
places = anchorscope.project(data)
"""
_UMAP = """
import umap
pixels = np.load(sys.argv[1])["x_train"]
places = umap.UMAP().fit_transform(pixels.reshape(len(pixels), -1) / np.float32(255))
rough = 0, 0
"""
_TIMED = """
import json, sys, time
import numpy as np
{}
print(json.dumps([time.time(), time.process_time(), *rough]))
np.save(sys.argv[2], places)
"""
_PAN = """async (frames) => {
  const canvas = document.querySelector(".map-stage > canvas");
  for (let k = 0; k < frames; k++) {
    const key = k % 4 < 2 ? "ArrowLeft" : "ArrowRight";
    canvas.dispatchEvent(new KeyboardEvent("keydown", { key }));
    await new Promise(requestAnimationFrame);
  }
}"""


def purity(places: NDArray[Any], labels: NDArray[Any]) -> float:
    """The share of a point's ten nearest on the map that have its class."""
    nearest = np.asarray(KDTree(places).query(places, 11)[1])[:, 1:]
    return float((labels[nearest] == labels[:, None]).mean())


def recall(data: anchorscope.Dataset) -> float:
    """The share of the true neighbours that are found, for 200 images."""
    vectors, found = (
        embeddings(data.workspace, "image").vectors,
        neighbours(data.workspace, "image"),
    )
    rows = range(0, len(vectors), len(vectors) // 200)
    true = (np.argpartition(vectors @ vectors[row], -K - 1)[-K - 1 :] for row in rows)
    return float(np.mean([np.isin(found.rows[k], own) for k, own in zip(rows, true, strict=True)]))


def write_digits(data: anchorscope.Dataset, file: Path) -> NDArray[Any]:
    """Write `DIGITS` digits, of which those past the dataset's own are turned, scaled and moved."""
    assert data.index.pixels is not None
    rows, random = np.arange(DIGITS) % len(data), np.random.default_rng(0)
    pixels, labels = data.index.pixels[rows], data.index.item_categories[rows]
    for row in range(len(data), DIGITS):
        matrix = np.eye(2) + random.normal(0, 0.1, (2, 2))
        shift = 14 - matrix @ [14, 14] + random.normal(0, 0.7, 2)
        affine = np.column_stack([matrix, shift]).ravel().tolist()
        warped = Image.fromarray(pixels[row]).transform(
            (28, 28), Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR
        )
        pixels[row] = np.asarray(warped)
    np.savez(file, x_train=pixels, y_train=labels)
    return labels


def beside_umap(mnist: str, python: str, folder: Path) -> list[bool]:
    data = anchorscope.open(mnist)
    labels = write_digits(data, digits := folder / "digits.npz")

    def run(name: str, interpreter: str, code: str) -> tuple[float, float]:
        command = [interpreter, "-c", _TIMED.format(code), str(digits), str(folder / "map.npy")]
        cold = {"ANCHORSCOPE_HOME": str(folder / name), "NUMBA_CACHE_DIR": str(folder / name)}
        start = time.time()
        output = subprocess.check_output(command, env=os.environ | cold)
        end, cpu, rough, rough_cpu = json.loads(output.splitlines()[-1])
        own = purity(np.load(folder / "map.npy"), labels)
        first = f"; rough after {rough_cpu:.1f} s of CPU" if rough else ""
        print(f"{name}: {end - start:.1f} s, {cpu:.1f} s of CPU{first}; purity {own:.3f}")
        return end - start, rough - start

    ours, rough = run("anchorscope", sys.executable, _OURS)
    theirs, _ = run("umap-learn", python, _UMAP)
    test = data.where("split=test")
    own = purity(anchorscope.project(test), data.index.item_categories[test.selection.items])
    return [
        at_least(f"{DIGITS:,} digits, times as fast as umap-learn", theirs / ours, 3),
        at_most("seconds to a rough picture", rough, 3),
        at_least("purity on the test split", own, 0.89),
    ]


def frame_ms(page: Page) -> float:
    """The CPU time of the page's thread for a frame of panning, with its layout and drawing."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.evaluate(_PAN, FRAMES)
    metrics = {
        own["name"]: own["value"] for own in session.send("Performance.getMetrics")["metrics"]
    }
    session.detach()
    return float(1000 * metrics["TaskDuration"] / FRAMES)


def many_points(folder: Path) -> list[bool]:
    """Time `POINTS` tiny images with vectors of the user's own, in 50 clusters."""
    random = np.random.default_rng(0)
    labels = random.integers(50, size=POINTS)
    pixels = random.integers(256, size=(POINTS, 8, 8), dtype=np.uint8)
    np.savez(folder / "many.npz", x_train=pixels, y_train=labels)
    vectors = random.standard_normal((POINTS, 8), np.float32) / 3
    vectors = vectors @ random.standard_normal((8, 128), np.float32)
    vectors += random.standard_normal((50, 128), np.float32)[labels]
    data = anchorscope.open(folder / "many.npz", embeddings=vectors)
    start, cpu = time.perf_counter(), time.process_time()
    own = purity(anchorscope.project(data)[::100], labels[::100])
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    print(f"the map of {POINTS:,}: {seconds:.0f} s, {cpu:.0f} s of CPU; purity {own:.3f}")

    held = [at_least("share of the neighbours that are found", recall(data), 0.95)]
    with serving([data]) as url, chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        for zoom in (1, 4, 40):
            page.goto(f"{url}d/{data.name}?view=map&map_at=500,500,{zoom}")
            settle(page)
            held.append(at_most(f"ms for a frame of panning at zoom {zoom}", frame_ms(page), 16.7))
        times = []
        for row in range(9):
            query = f"like={data.index.item_id(row * POINTS // 9)}&sort=-similarity"
            start = time.perf_counter()
            assert page.request.get(f"{url}api/datasets/{data.name}/tiles?{query}").ok
            times.append(1000 * (time.perf_counter() - start))
    return [*held, at_most("ms for an image's neighbours, by HTTP", float(np.median(times)), 100)]


def main(mnist: str | None = None, python: str = sys.executable) -> bool:
    with TemporaryDirectory() as folder:
        os.environ["ANCHORSCOPE_HOME"] = folder
        held = beside_umap(mnist, python, Path(folder)) if mnist else []
        return all([*held, *many_points(Path(folder))])


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
