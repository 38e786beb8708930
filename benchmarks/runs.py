"""Comparing two runs, with every interval, beside evaluating one.

Both are timed from opening the files, and again from the moment that they are open.

    python -m benchmarks.runs DATASET
"""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import anchorscope

from .predictions import results_for
from .targets import at_most

TARGET = 3  # single evaluations
ROUNDS = 3


def seconds(path: str, runs: dict[str, Path]) -> tuple[float, float]:
    """Return the time that the whole job takes, and the part of it after the files are read."""
    start = time.perf_counter()
    data = anchorscope.open(path, predictions=runs)
    opened = time.perf_counter()
    for name in runs:
        anchorscope.evaluate(data.with_run(name))
    if len(runs) > 1:
        assert anchorscope.compare_runs(data).map.low is not None
    end = time.perf_counter()
    return end - start, end - opened


def main(path: str) -> bool:
    data = anchorscope.open(path)
    with TemporaryDirectory() as folder:
        runs = {name: Path(folder, f"{name}.json") for name in ("baseline", "new")}
        for seed, file in enumerate(runs.values()):
            file.write_text(json.dumps(list(results_for(data, seed))))
        jobs = {"baseline": runs["baseline"]}, runs
        rounds = [[seconds(path, job) for job in jobs] for _ in range(ROUNDS)]
    met = []
    for part, title in enumerate(("with reading the files", "once they are read")):
        one, two = (min(own[job][part] for own in rounds) for job in range(2))
        print(f"{title}: one run {one:.2f} s, two runs compared {two:.2f} s")
        met.append(at_most(f"single evaluations, {title}", two / one, TARGET))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))
