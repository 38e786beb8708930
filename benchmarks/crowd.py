"""Twenty people browse, with and without an audit of the whole dataset always under way.

Each person makes the page's own requests: a new filter, two screens of the grid, and one image,
with 1 to 5 s to look at each. Every audit is under a recipe that the server has not seen. The two
conditions take turns, and the people run on the server's cores.

    python -m benchmarks.crowd DATASET
"""

import itertools
import json
import random
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles
from urllib.parse import urlencode

from .filters import Filter, mix
from .first_open import first_page
from .serving import Served, launched
from .targets import at_most

PEOPLE, TURNS, SECONDS = 20, 3, 30
_BATCH = 16


def _browse(server: Served, api: str, filters: list[Filter], over: threading.Event) -> list[float]:
    """Each request's seconds. An error of any kind ends the benchmark."""
    dice, times = random.Random(filters[0].query()), []

    def get(path: str) -> bytes:
        start = time.perf_counter()
        content = server.get(f"{api}/{path}")
        times.append(time.perf_counter() - start)
        return content

    def steps() -> Iterator[None]:
        for query in map(Filter.query, filters):
            count = json.loads(get(f"selection?{query}"))["items"]
            first, stops = dice.randrange(max(1, count - 4 * _BATCH)), []
            for batch in range(4):
                tiles = json.loads(
                    get(f"tiles?{query}&start={first + batch * _BATCH}&count={_BATCH}")
                )
                stops += (own := [{"item": tile["item"]} for tile in tiles])
                get(f"thumbnails?{urlencode({'tiles': json.dumps(own), 'size': 288})}")
                if batch % 2:
                    yield
            for stop in stops[:1]:
                for route in ("item", "place", "image"):
                    get(f"{route}?{query}&{urlencode(stop)}")
                yield

    walk = steps()
    while not over.wait(dice.uniform(1, 5)):
        next(walk)
    return times


def _audit(server: Served, api: str, sides: Iterator[int], over: threading.Event) -> list[float]:
    times = []
    while not over.is_set():
        start = time.perf_counter()
        server.get(f"{api}/audit?set=resize.short={next(sides)}")
        times.append(time.perf_counter() - start)
    return times


def main(dataset: Path) -> bool:
    api, sides = f"api/datasets/{dataset.name}", itertools.count(600)
    times: dict[str, list[float]] = {"no audit": [], "with an audit": [], "the audits": []}
    with tempfile.TemporaryDirectory() as home, launched(dataset, ANCHORSCOPE_HOME=home) as server:
        first_page(server, dataset.name)
        server.get(f"{api}/audit")  # which loads the kernel
        for turn in range(2 * TURNS):
            over, auditing = threading.Event(), bool(turn % 2)
            with ThreadPoolExecutor(PEOPLE + 1) as threads:
                plans = [mix(SECONDS, seed=turn * PEOPLE + person) for person in range(PEOPLE)]
                people = [threads.submit(_browse, server, api, plan, over) for plan in plans]
                audits = [threads.submit(_audit, server, api, sides, over) for _ in range(auditing)]
                time.sleep(SECONDS)
                over.set()
            own = times["with an audit" if auditing else "no audit"]
            own += [each for person in people for each in person.result()]
            times["the audits"] += [each for audit in audits for each in audit.result()]

    slow = {name: quantiles(own, n=20)[-1] for name, own in times.items()}
    for name, own in times.items():
        print(f"{name:14} {len(own):6,} requests, median {1000 * median(own):6,.0f} ms", end="")
        print(f", 95th percentile {1000 * slow[name]:6,.0f} ms")
    ratio = slow["with an audit"] / slow["no audit"]
    return at_most("95th percentile, with an audit over without", ratio, 3)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1])))
