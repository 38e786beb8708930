"""From a slider's move on the Predictions page to the frame that shows the new figures.

The peer is pycocotools' COCOeval, which has to evaluate again for another IoU.

    python -m benchmarks.predictions DATASET
"""

import io
import json
import sys
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import anchorscope
from anchorscope.anchors.audit.compiling import load_kernel
from anchorscope.evaluation.report import Evaluation
from scripts.driving import chromium, settle

from .serving import MOVE, launched

TARGET = 50  # times as fast
PER_IMAGE = 100
SLIDERS = {
    "Least score": [step / 100 for step in range(5, 95, 6)],
    "Least IoU of a match": [step / 100 for step in range(15, 100, 5) if step != 50],
}


def results_for(data: anchorscope.Dataset, seed: int = 0) -> Iterator[dict[str, object]]:
    """Four ever looser and less certain tries at each object, and noise for the rest."""
    random, index = np.random.default_rng(seed), data.index
    ids = np.array(data.categories["id"].to_pylist(), int)
    for item, image_id in enumerate(data.items["source_id"].to_pylist()):
        tries = np.tile(own := index.objects_of(item), 4)[:PER_IMAGE]
        looseness = 1 + np.arange(len(tries)) // max(len(own), 1)
        boxes = random.uniform(1, 200, (PER_IMAGE, 4))
        truth = index.boxes_xywh[tries]
        shifts = random.normal(0, 0.05, truth.shape) * looseness[:, None] * truth[:, [2, 3, 2, 3]]
        boxes[: len(tries)] = abs(truth + shifts)
        scores = random.random(PER_IMAGE) / 5
        scores[: len(tries)] = random.random(len(tries)) ** (2 * looseness - 1)
        kinds = random.choice(ids, PER_IMAGE)
        right = np.flatnonzero(random.random(len(tries)) < 0.8)
        kinds[right] = ids[index.object_categories[tries[right]]]
        for box, score, kind in zip(boxes.round(2), scores.round(4), kinds.tolist(), strict=True):
            yield {"image_id": int(image_id), "category_id": kind, "bbox": [*box], "score": score}


def cocoeval(annotations: Path, results: Path) -> tuple[float, list[float]]:
    """The seconds that it takes with both files loaded, and its twelve figures."""
    with redirect_stdout(io.StringIO()):
        truth = COCO(annotations)
        evaluator = COCOeval(truth, truth.loadRes(str(results)), "bbox")
        start = time.perf_counter()
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
    return time.perf_counter() - start, evaluator.stats.tolist()


def main(path: str) -> bool:
    data = anchorscope.open(path)
    load_kernel()
    with TemporaryDirectory() as folder:
        results = Path(folder, "results.json")
        results.write_text(json.dumps(list(results_for(data))))
        peer, their_stats = cocoeval(data.source.files[0], results)
        start = time.perf_counter()
        evaluation = anchorscope.evaluate(anchorscope.open(path, predictions=results))
        first = time.perf_counter() - start
        assert isinstance(evaluation, Evaluation)
        np.testing.assert_allclose(evaluation.stats, their_stats, atol=1e-9)
        print(f"COCOeval: {peer:.1f} s. Ours, with reading the file: {first:.1f} s")

        slowest = 0.0
        with launched(path, "--predictions", str(results)) as server, chromium() as browser:
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(f"{server.url}?page=predictions")
            for name, values in SLIDERS.items():
                slider, moves = page.locator(".predictions").get_by_role("slider", name=name), []
                for value in values:
                    settle(page)
                    moves.append(slider.evaluate(MOVE, [value, ".predictions", ".twelve"]))
                middle, slow = median(moves), quantiles(moves, n=10)[-1]
                print(f"{name}: median {1000 * middle:.0f} ms, 90th percentile {1000 * slow:.0f}")
                slowest = max(slowest, middle)
    print(f"the slower slider is {peer / slowest:.0f} times as fast as COCOeval (target {TARGET})")
    return peer / slowest >= TARGET


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))
