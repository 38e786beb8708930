"""The audit's time and memory on a dataset and on one ten times its size.

Each run is a process of its own. The memory is its peak beyond that of a process that only opens
the index, so it includes numba, the pages of the index that the audit reads, and the table.

    python -m benchmarks.audit_growth DATASET LARGER
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from .processes import measure

MEMORY_TARGET = 1e9 / 2**20  # MiB
LINEAR_WITHIN = 1.2
_OPEN = "import anchorscope; data = anchorscope.open(sys.argv[1]); objects = len(data.objects)"
_LOAD = f"{_OPEN}; from anchorscope.anchors.audit.compiling import load_kernel; load_kernel()"
_AUDIT = "objects = len(anchorscope.audit(data, 'torchvision-faster-rcnn'))"


def main(paths: list[Path]) -> bool:
    results = []
    with tempfile.TemporaryDirectory() as home:
        for path in paths:
            measure(_OPEN, path, home)  # which writes the index
            _, opened, objects = measure(_OPEN, path, home)
            runs = [measure(_AUDIT, path, home, setup=_LOAD) for _ in range(3)]
            seconds, peak, _ = map(median, zip(*runs, strict=True))
            results.append((objects, seconds, peak - opened))
            print(f"{objects:12,.0f} objects {seconds:6.2f} s {peak - opened:7,.0f} MiB more")
    size, time, memory = (large / small for small, large in zip(*results, strict=True))
    print(
        f"{size:.1f} times the objects take {time:.1f} times the time and {memory:.1f} the memory"
    )
    return bool(max(time, memory) <= LINEAR_WITHIN * size and results[0][2] < MEMORY_TARGET)


if __name__ == "__main__":
    sys.exit(not main([Path(path) for path in sys.argv[1:3]]))
