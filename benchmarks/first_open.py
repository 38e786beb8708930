"""The first open of a COCO dataset, against pycocotools' `COCO()` on the same file.

Each side runs in a process of its own, turn about, with the file in the page cache. The clock
covers the imports and the opening; Anchorscope starts from an empty cache and writes its index.

    python -m benchmarks.first_open DATASET [ROUNDS]
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from .processes import measure

TIME_TARGET, MEMORY_TARGET = 4, 0.5

_PEER = "from pycocotools.coco import COCO; coco = COCO(sys.argv[1]); objects = len(coco.anns)"
_OURS = "import anchorscope; data = anchorscope.open(sys.argv[1]); objects = len(data.objects)"


def main(dataset: Path, rounds: int) -> bool:
    [annotations] = dataset.glob("annotations/instances_*.json")
    with annotations.open("rb") as file:  # in pieces: a child starts with its parent's peak memory
        while file.read(1 << 20):
            pass
    runs: dict[str, list[list[float]]] = {"pycocotools": [], "first open": [], "open again": []}
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as home:
            runs["pycocotools"].append(measure(_PEER, annotations, home))
            runs["first open"].append(measure(_OURS, dataset, home))
            runs["open again"].append(measure(_OURS, dataset, home))

    medians = {
        name: [median(each) for each in zip(*own, strict=True)] for name, own in runs.items()
    }
    for name, (seconds, mebibytes, objects) in medians.items():
        print(f"{name:12} {seconds:7.2f} s {mebibytes:7,.0f} MiB {objects:12,.0f} objects")
    peer, ours = medians["pycocotools"], medians["first open"]
    speed, memory = peer[0] / ours[0], ours[1] / peer[1]
    print(f"first open: {speed:.1f} times as fast (target {TIME_TARGET}), ", end="")
    print(f"in {memory:.2f} of the memory (target {MEMORY_TARGET}); medians of {rounds}")
    return bool(peer[2] == ours[2] and speed >= TIME_TARGET and memory <= MEMORY_TARGET)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 3))
