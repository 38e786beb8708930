"""Opening and browsing a dataset, and one ten times its size.

Browsing is the 50 filters of `benchmarks.filters`, each with a batch of tiles from its middle, and
the first of those images' details.

    python -m benchmarks.growth DATASET LARGER
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from .filters import mix
from .first_open import first_page
from .serving import Served, annotations_of, into_page_cache, launched
from .targets import at_most

ROUNDS = 3
_FIGURES = ("first open, s", "first open, MiB", "again, s", "browsing, s", "browsing, MiB")


def _browse(server: Served, name: str) -> None:
    for own in mix(50, seed=8):
        api, query = f"api/datasets/{name}", own.query()
        middle = json.loads(server.get(f"{api}/selection?{query}"))["items"] // 2
        for tile in json.loads(server.get(f"{api}/tiles?{query}&start={middle}&count=16"))[:1]:
            server.get(f"{api}/item?{query}&item={tile['item']}")


def _measure(dataset: Path) -> list[float]:
    figures = []
    into_page_cache(annotations_of(dataset))
    with tempfile.TemporaryDirectory() as home:
        start = time.perf_counter()
        with launched(dataset, ANCHORSCOPE_HOME=home) as server:
            first_page(server, dataset.name)
            figures += [time.perf_counter() - start, server.peak_mebibytes]
        start = time.perf_counter()
        with launched(dataset, ANCHORSCOPE_HOME=home) as server:
            first_page(server, dataset.name)
            opened = time.perf_counter()
            _browse(server, dataset.name)
            figures += [opened - start, time.perf_counter() - opened, server.peak_mebibytes]
    return figures


def main(dataset: Path, larger: Path) -> bool:
    runs = [(_measure(dataset), _measure(larger)) for _ in range(ROUNDS)]
    small, large = (map(median, zip(*own, strict=True)) for own in zip(*runs, strict=True))
    held = [
        at_most(f"{name}: {after:,.1f} over {before:,.1f}", after / before, 12)
        for name, before, after in zip(_FIGURES, small, large, strict=True)
    ]
    return all(held)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), Path(sys.argv[2])))
