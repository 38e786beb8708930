"""The Stats page's answer for a whole dataset, from the selection to its JSON.

python -m benchmarks.stats DATASET
"""

import sys
import time
import tracemalloc
from statistics import median

import msgspec

import anchorscope
from anchorscope.views.stats import stats_view

TARGET_SECONDS = 0.7
ROUNDS = 5


def main(path: str) -> bool:
    data, seconds = anchorscope.open(path), []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        answer = msgspec.json.encode(stats_view(data.selection))
        seconds.append(time.perf_counter() - start)
    tracemalloc.start()
    stats_view(data.selection)
    _, peak = tracemalloc.get_traced_memory()
    print(f"{data}: {median(seconds):.2f} s (target {TARGET_SECONDS})")
    print(f"{peak / 2**20:.0f} MiB of working memory, and {len(answer) / 1000:.0f} kB of JSON")
    return median(seconds) <= TARGET_SECONDS


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))
