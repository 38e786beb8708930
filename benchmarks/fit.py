"""The share of held-out objects that is matched: by the stock anchors, k-means, and the fit.

Each seed holds out other images. The fit must lead on the mean of the seeds. Its time is counted
in the images that torchvision's Faster R-CNN assigns meanwhile, on one thread.

    python -m benchmarks.fit DATASET
"""

import sys
import time

import numpy as np

import anchorscope
from anchorscope.anchors.audit.compiling import load_kernel

from .peer import Torchvision
from .synth_coco import INFO
from .targets import at_least, at_most

# The most time, in the peer's images: a quarter of 20 s and of 45 s, at 52 ms an image.
TIME_TARGETS = {"torchvision-faster-rcnn": 96, "torchvision-retinanet": 216}
# What a search that scored every candidate on every box matched, on the manual's 598 COCO images.
SHARE_TARGETS = {"torchvision-faster-rcnn": 40.2, "torchvision-retinanet": 95.5}
SEEDS = range(5)


def main(path: str) -> bool:
    data, holds = anchorscope.open(path), []
    if data.records.info == INFO:
        print("These boxes are generated, so the shares are not those of COCO in the manual.")
    peer = Torchvision(data, 150)
    load_kernel()
    for name, most_images in TIME_TARGETS.items():
        print(f"{name}\n  seed  stock  k-means  fitted")
        shares, ours, theirs = [], [], []
        for seed in SEEDS:
            theirs += peer.on_one_thread(seed, len(SEEDS))
            start = time.perf_counter()
            fit = anchorscope.fit(data, name, seed=seed)
            ours.append(time.perf_counter() - start)
            shares.append(
                [c.figures.share("matched") for c in (fit.present, fit.kmeans, fit.fitted)]
            )
            row = "  {:4} {:6.1%} {:8.1%} {:7.1%}".format(seed, *shares[-1])
            print(f"{row}  in {ours[-1]:.1f} s")
        stock, kmeans, fitted = np.mean(shares, axis=0)
        wins = sum(own[2] > max(own[:2]) for own in shares)
        print(f"  mean {stock:6.1%} {kmeans:8.1%} {fitted:7.1%}  ahead of both in {wins} seeds")
        images = float(np.median(ours) / np.mean(theirs))
        holds += [fitted > max(stock, kmeans), at_most("  Time, in images", images, most_images)]
        if len(data) == 598 and data.records.info != INFO:
            holds.append(at_least("  Matched, in %", round(100 * fitted, 1), SHARE_TARGETS[name]))
    return all(holds)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))
