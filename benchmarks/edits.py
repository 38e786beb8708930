"""How soon an edit shows: from its request until the grid has its new counts and first tiles.

The requests go through the whole application, in this process, and the times include the wait for
the disk. Each is taken on a fresh list, and after a hundred edits.

    python -m benchmarks.edits DATASET
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from fastapi.testclient import TestClient

import anchorscope
from anchorscope.saved.database import database_path
from anchorscope.web.application import create_app

from .targets import at_most

EARLIER = 100
MANY = 250_000


def single_edits(data: anchorscope.Dataset) -> Iterator[dict[str, Any]]:
    """Yield each kind in turn, on objects from all through the dataset."""
    index = data.index
    items = np.random.default_rng(0).permutation(np.flatnonzero(index.object_counts)).tolist()
    for turn, item in enumerate(items):
        image = {"items": [index.item_id(item)]}
        one = {"objects": [index.object_id(int(index.first_objects[item]))]}
        kinds: list[dict[str, Any]] = [
            {"action": "relabel", "category": "other", **one},
            {"action": "remove", **one},
            {"action": "box", "box": [5, 5, 40, 30], **one},
            {"action": "add", "category": "other", "box": [9, 9, 20, 20], **image},
            {"action": "remove", **image},
        ]
        yield kinds[turn % len(kinds)]


def main(dataset: Path) -> bool:
    with tempfile.TemporaryDirectory() as home:
        os.environ["ANCHORSCOPE_HOME"] = home
        data = anchorscope.open(dataset)
        base = f"http://localhost/api/datasets/{data.name}/"
        with TestClient(create_app([data]), base_url=base) as client:
            return _measure(client, data)


def _measure(client: TestClient, data: anchorscope.Dataset) -> bool:
    dataset = str(client.base_url).rstrip("/")

    def seconds(path: str, body: object = None, **query: str) -> float:
        start = time.perf_counter()
        client.post(path, json=body, params=query).raise_for_status()
        for shown in (
            "revision",
            "edits/status",
            dataset,
            "selection",
            "tiles",
        ):  # as the page does
            client.get(shown).raise_for_status()
        return time.perf_counter() - start

    areas = np.sort(data.index.areas)
    small = f"..{areas[min(MANY + EARLIER, len(areas) // 2)]}"
    singles, holds = single_edits(data), []
    for path in ("selection", "tiles", "edits/status"):  # as the page has done
        client.get(path)
    print(f"the very first edit: {1000 * seconds('edits', next(singles)):.0f} ms")
    for name, count in ("few", 10), ("a hundred", EARLIER):
        times = [seconds("edits", next(singles)) for _ in range(count)][-10:]
        holds.append(at_most(f"one edit after {name}, median ms", 1000 * median(times), 100))
        print(f"  the slowest of ten: {1000 * max(times):.0f} ms")
        objects = client.get("selection", params={"size": small}).json()["objects"]
        many = seconds("edits", {"action": "relabel", "filter": True, "category": name}, size=small)
        holds.append(at_most(f"relabelling {objects:,} objects after {name}, s", many, 2))
    print(f"an undo: {1000 * seconds('edits/undo'):.0f} ms")
    print(f"saved.sqlite: {database_path().stat().st_size / 1e6:.1f} MB")
    return all(holds)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1])))
