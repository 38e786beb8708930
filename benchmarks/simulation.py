"""A mosaic epoch of a whole dataset with its assignment, against a plain audit and Ultralytics.

Ours runs from the index to the finished table, on all cores, with nothing kept between runs. The
peer is Ultralytics' training loader and its task-aligned assigner, on a seeded draw of the images.
It runs on one thread, and is credited with as many workers as there are cores.

    python -m benchmarks.simulation DATASET
"""

import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median

import anchorscope
from anchorscope.anchors.audit.compiling import load_kernel
from anchorscope.core.selection import select
from anchorscope.storage.cores import CORES
from anchorscope.storage.memory import MemoryCache

from .processes import measure
from .targets import at_least, at_most
from .yolo_peer import UltralyticsTraining

PRESET = "ultralytics-yolo11"
ROUNDS, PEER_IMAGES, MANY_EPOCHS = 5, 320, 20
_SIMULATE = f"""
import anchorscope
objects = len(anchorscope.simulate(anchorscope.open(sys.argv[1]), "{PRESET}", epochs={{}}))
"""


def main(path: Path) -> bool:
    data = anchorscope.open(path)
    load_kernel()

    def seconds(work: Callable[[anchorscope.Dataset], object]) -> float:
        fresh = anchorscope.Dataset(select(replace(data.workspace, cache=MemoryCache())))
        start = time.perf_counter()
        work(fresh)
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder:
        peer = UltralyticsTraining(data, PEER_IMAGES, Path(folder))
        rounds = [
            (
                seconds(lambda fresh: anchorscope.audit(fresh, PRESET)),
                seconds(lambda fresh: anchorscope.simulate(fresh, PRESET, epochs=1)),
                *peer.seconds_for_an_image(),
            )
            for _ in range(ROUNDS)
        ]
    audit, epoch, loading, assigning = map(median, zip(*rounds, strict=True))
    theirs = (loading + assigning) * len(data) / CORES
    print(f"A plain audit takes {audit:.2f} s, and a mosaic epoch {epoch:.2f} s.")
    print(f"Ultralytics loads an image in {1000 * loading:.1f} ms,", end=" ")
    print(f"and assigns it in {1000 * assigning:.1f} ms: {theirs:,.0f} s on {CORES} cores.")

    with tempfile.TemporaryDirectory() as home:  # the first run writes the index
        _, few, many = (measure(_SIMULATE.format(n), path, home)[1] for n in (1, 2, MANY_EPOCHS))
    print(f"The peak is {few:,.0f} MiB for 2 epochs, and {many:,.0f} MiB for {MANY_EPOCHS}.")
    return all(
        [
            at_most("A mosaic epoch, in plain audits", epoch / audit, 6),
            at_least("Its speed over Ultralytics'", theirs / epoch, 100),
            at_most(f"Memory for {MANY_EPOCHS} epochs over that for 2", many / few, 1.1),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1])))
