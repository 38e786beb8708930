"""From launch to the first page, the first time and again, against hotcoco and pycocotools.

The first page is the HTML, and the lists from which the grid's first tiles are drawn. pycocotools
only has to import and run `COCO()`. Each side runs in a process of its own, turn about.

    python -m benchmarks.first_open DATASET [ROUNDS]
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from .processes import measure
from .serving import Served, annotations_of, hotcoco_launched, into_page_cache, launched
from .targets import at_least, at_most

_PYCOCOTOOLS = (
    "from pycocotools.coco import COCO; coco = COCO(sys.argv[1]); objects = len(coco.anns)"
)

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


def _hotcoco(dataset: Path) -> Run:
    start = time.perf_counter()
    with hotcoco_launched(dataset) as server:
        server.get("")
        server.get("gallery")
        return time.perf_counter() - start, server.peak_mebibytes


def main(dataset: Path, rounds: int) -> bool:
    runs: dict[str, list[Run]] = {"pycocotools": [], "hotcoco": [], "first open": [], "again": []}
    with tempfile.TemporaryDirectory() as home:  # untimed, so that both have their bytecode
        _ours(dataset, home, None)
        _hotcoco(dataset)
    for _ in range(rounds):
        into_page_cache(annotations_of(dataset))
        with tempfile.TemporaryDirectory() as home:
            seconds, peak, objects = measure(_PYCOCOTOOLS, annotations_of(dataset), home)
            runs["pycocotools"].append((seconds, peak))
            runs["hotcoco"].append(_hotcoco(dataset))
            runs["first open"].append(_ours(dataset, home, objects))
            runs["again"].append(_ours(dataset, home, objects))

    medians = [list(map(median, zip(*own, strict=True))) for own in runs.values()]
    for (name, own), (seconds, peak) in zip(runs.items(), medians, strict=True):
        each = ", ".join(f"{run[0]:.2f}" for run in own)
        print(f"{name:12} {seconds:6.2f} s {peak:6,.0f} MiB   (each: {each})")
    plain, hot, first, again = medians
    return all(
        [
            at_least("first open, speed over pycocotools'", plain[0] / first[0], 6),
            at_most("first open, memory over pycocotools'", first[1] / plain[1], 0.5),
            at_most("first open, time over hotcoco's", first[0] / hot[0], 1.5),
            at_least("again, speed over hotcoco's", hot[0] / again[0], 3),
            at_most("again, memory over hotcoco's", again[1] / hot[1], 0.5),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 5))
