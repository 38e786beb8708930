"""`diff` of two versions of a COCO dataset, against one first open of it, in CPU time.

The second version has its annotations shuffled and renumbered, and planted changes: 30% of the
objects are relabelled, 1% are removed and 1% are moved. The diff starts from open datasets.

    python -m benchmarks.diff DATASET
"""

import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

import anchorscope

from .serving import annotations_of, into_page_cache
from .targets import at_most


class _Annotation(msgspec.Struct, gc=False):
    id: int
    image_id: int
    category_id: int
    bbox: list[float]
    area: float
    iscrowd: int
    segmentation: msgspec.Raw


class _Document(msgspec.Struct):
    images: msgspec.Raw
    categories: list[dict[str, Any]]
    annotations: list[_Annotation]


def write_later_version(source: Path, file: Path) -> Counter[str]:
    """Return the changes that were planted."""
    document = msgspec.json.decode(source.read_bytes(), type=_Document)
    ids, random = [each["id"] for each in document.categories], np.random.default_rng(0)
    following = dict(zip(ids, [*ids[1:], ids[0]], strict=True))
    count = len(document.annotations)
    kept: list[_Annotation] = []
    fates = random.choice(
        ["same", "relabelled", "removed", "moved"], count, p=[0.68, 0.3, 0.01, 0.01]
    )
    for row, fate in zip(random.permutation(count).tolist(), fates.tolist(), strict=True):
        own = document.annotations[row]
        own.id = len(kept) + 1
        own.category_id = following[own.category_id] if fate == "relabelled" else own.category_id
        own.bbox[0] += 4 * (fate == "moved")
        kept += [] if fate == "removed" else [own]
    document.annotations = kept
    file.write_bytes(msgspec.json.encode(document))
    return Counter(fate for fate in fates.tolist() if fate != "same")


def _seconds() -> float:
    """With those of child processes, since a first open has one."""
    return time.process_time() + os.times().children_user + os.times().children_system


def main(dataset: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ANCHORSCOPE_HOME"] = str(Path(folder, "home"))
        (later := Path(folder, "later")).mkdir()
        source = annotations_of(dataset)
        planted = write_later_version(source, later / source.name)
        new = anchorscope.open(later, next(dataset.glob("*2017")))  # untimed, for its imports
        into_page_cache(source)
        start = _seconds()
        old = anchorscope.open(dataset)
        opened = _seconds()
        table = anchorscope.diff(old, new)
        first_open, diff = opened - start, _seconds() - opened
    found = Counter(table["change"].to_pylist())
    print(f"first open {first_open:.2f} s, diff {diff:.2f} s; found {dict(found)}")
    wrong = (found - planted).total() + (planted - found).total()
    return all(
        [
            at_most("diff, time over a first open's", diff / first_open, 3),
            at_most("counts that differ from the planted ones", wrong, 0),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1])))
