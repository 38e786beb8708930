"""The share of held-out objects that is matched: by the stock anchors, k-means, and the fit.

Each seed holds out other images. The fit must lead on the mean of the seeds.

    python -m benchmarks.fit DATASET
"""

import sys
import time

import numpy as np

import anchorscope

from .synth_coco import INFO

PRESETS = ("torchvision-faster-rcnn", "torchvision-retinanet")
SEEDS = range(5)


def main(path: str) -> bool:
    data, leads = anchorscope.open(path), True
    if data.records.info == INFO:
        print("These boxes are generated, so the shares are not those of COCO in the manual.")
    for name in PRESETS:
        print(f"{name}\n  seed  stock  k-means  fitted")
        shares = []
        for seed in SEEDS:
            start = time.perf_counter()
            fit = anchorscope.fit(data, name, seed=seed)
            shares.append(
                [c.figures.share("matched") for c in (fit.present, fit.kmeans, fit.fitted)]
            )
            row = "  {:4} {:6.1%} {:8.1%} {:7.1%}".format(seed, *shares[-1])
            print(f"{row}  in {time.perf_counter() - start:.0f} s")
        stock, kmeans, fitted = np.mean(shares, axis=0)
        wins = sum(own[2] > max(own[:2]) for own in shares)
        print(f"  mean {stock:6.1%} {kmeans:8.1%} {fitted:7.1%}  ahead of both in {wins} seeds")
        leads &= fitted > max(stock, kmeans)
    return leads


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))
