"""One image's assignment with its heatmap, against torchvision's assignment alone.

Both get the same images' boxes, turn about, and their labels must agree. torchvision's clock
covers making the anchors, the IoU matrix and the matcher, on all cores; its transform and backbone
are not timed. Ours also covers the loader, the resize, and the heatmap of all levels.

    python -m benchmarks.assignment DATASET [IMAGES]
"""

import sys
import time
from statistics import median

import numpy as np
import torch

import anchorscope
from anchorscope.anchors.heatmap import Scope, best_planes, heatmap

from .peer import Torchvision


def main(path: str, count: int) -> bool:
    data = anchorscope.open(path)
    recipe = anchorscope.recipe("torchvision-faster-rcnn")
    peer = Torchvision(data, count)
    ours, theirs, agree = [], [], True
    for item in peer.items:
        taken, owners = peer.assign(item)
        middle = time.perf_counter()
        result = anchorscope.assign(data, item["id"], recipe)
        labels = result.labels
        heatmap(result.assignment, best_planes(result.assignment), Scope())
        ours.append(time.perf_counter() - middle)
        theirs.append(taken)

        marks = owners.numpy()
        agree &= np.array_equal(labels, np.where(marks >= 0, 1, marks + 1))

    for name, seconds in (("torchvision", theirs), ("anchorscope", ours)):
        print(
            f"{name:12} median {1000 * median(seconds):6.1f} ms, mean "
            f"{1000 * np.mean(seconds):6.1f} ms"
        )
    ratios = np.divide(ours, theirs)
    print(
        "ours over theirs: "
        f"{sum(ours) / sum(theirs):.2f} in all (target 1), {ratios.max():.2f} at worst"
    )
    print(f"{len(ours)} images, {torch.get_num_threads()} torch threads, labels agree: {agree}")
    return agree and sum(ours) <= sum(theirs)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 200))
