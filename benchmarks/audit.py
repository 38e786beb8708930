"""The audit of a whole dataset under each preset, against torchvision on one thread.

Ours runs from the index to the finished table, with the loader and the causes, on all cores.
Nothing is kept between runs. The two sides take turns.

    python -m benchmarks.audit DATASET
"""

import sys
import time
from dataclasses import replace
from statistics import mean, median

import anchorscope
from anchorscope.anchors.audit.compiling import load_kernel
from anchorscope.core.selection import select
from anchorscope.storage.cores import CORES
from anchorscope.storage.memory import MemoryCache

from .peer import Torchvision

BASE = "torchvision-faster-rcnn"
SPEED_TARGET, SPREAD_TARGET = 10_000, 5
ROUNDS = 3


def main(path: str) -> bool:
    data = anchorscope.open(path)
    peer, theirs = Torchvision(data, 300), []
    load_kernel()
    runs: dict[str, list[float]] = {name: [] for name in anchorscope.presets()}
    for turn in range(ROUNDS):
        theirs += peer.on_one_thread(turn, ROUNDS)
        for name, seconds in runs.items():
            fresh = anchorscope.Dataset(select(replace(data.workspace, cache=MemoryCache())))
            start = time.perf_counter()
            anchorscope.audit(fresh, name)
            seconds.append(time.perf_counter() - start)

    ours = {name: median(seconds) for name, seconds in runs.items()}
    print(f"torchvision: mean {1000 * mean(theirs):.1f} ms an image, of {len(theirs)}")
    for name, total in ours.items():
        each = 1e6 * total / len(data)
        print(f"{name:24} {total:5.2f} s {each:5.1f} µs an image {total / ours[BASE]:5.2f}×")
    speed, spread = mean(theirs) * len(data) / ours[BASE], max(ours.values()) / ours[BASE]
    print(f"{BASE}: {speed:,.0f} times as fast (target {SPEED_TARGET:,}), on {CORES} cores")
    print(f"the slowest preset takes {spread:.1f} times as long (target {SPREAD_TARGET})")
    return speed >= SPEED_TARGET and spread <= SPREAD_TARGET


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))
