"""An epoch of CIFAR-10 batches, against torchvision's `CIFAR10` through a `DataLoader`.

Both read the same generated images, each in its own official layout, and do the same work: 50,000
images, shuffled, in batches of 128, as standardised float32 tensors with channels first. Opening
is not timed. The peer is tried with 0 and 2 workers, and its better time counts.

    python -m benchmarks.batches [ROUNDS]
"""

import os
import pickle
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

import anchorscope

TARGET = 10
BATCH = 128
IMAGES = 50_000
MEAN, STD = np.array([[125.306, 122.950, 113.865], [62.993, 62.088, 66.704]]) / 255


def write_both(root: Path) -> None:
    binary, pickled = root / "cifar-10-batches-bin", root / "cifar-10-batches-py"
    binary.mkdir()
    pickled.mkdir()
    generator, names = np.random.default_rng(0), [f"class {k}" for k in range(10)]
    for name in (*(f"data_batch_{k}" for k in range(1, 6)), "test_batch"):
        rows = generator.integers(0, 256, (IMAGES // 5, 3073), np.uint8)
        rows[:, 0] %= 10
        rows.tofile(binary / f"{name}.bin")
        batch = {"data": rows[:, 1:], "labels": rows[:, 0].tolist()}
        (pickled / name).write_bytes(pickle.dumps(batch))
    (binary / "batches.meta.txt").write_text("\n".join(names))
    (pickled / "batches.meta").write_bytes(pickle.dumps({"label_names": names}))


def open_peer(root: Path) -> Any:
    transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize(MEAN, STD)])
    # Only the official files have the checksums that it asks for.
    with patch("torchvision.datasets.cifar.check_integrity", return_value=True):
        return datasets.CIFAR10(root, transform=transform)


def time_epoch(batches: Iterable[Any]) -> tuple[float, float]:
    """Return the seconds on the clock, and those of the CPU, with the workers'."""
    start, cpu = time.perf_counter(), sum(os.times()[:4])
    assert sum(len(labels) for _, labels in batches) == IMAGES
    return time.perf_counter() - start, sum(os.times()[:4]) - cpu


def main(root: Path, rounds: int) -> bool:
    write_both(root)
    peer, train = (
        open_peer(root),
        anchorscope.open(root / "cifar-10-batches-bin").where("split=train"),
    )
    images, labels = next(train.batches(1000, shuffle=False, scale="cifar"))
    their_images, their_labels = next(iter(DataLoader(peer, 1000)))
    agree = np.allclose(images, their_images.numpy(), atol=1e-5)
    agree &= np.array_equal(labels, their_labels.numpy())

    ours = train.batches(BATCH, scale="cifar")
    epochs: dict[str, Callable[[], Iterable[Any]]] = {
        "torchvision, 0 workers": lambda: DataLoader(peer, BATCH, shuffle=True),
        "torchvision, 2 workers": lambda: DataLoader(peer, BATCH, shuffle=True, num_workers=2),
        "anchorscope": lambda: (tuple(map(torch.from_numpy, batch)) for batch in ours),
    }
    turns = [[time_epoch(epoch()) for epoch in epochs.values()] for _ in range(rounds)]
    medians = np.median(turns, axis=0)
    for name, (seconds, cpu) in zip(epochs, medians, strict=True):
        print(f"{name:22} {seconds:6.2f} s, {cpu:6.2f} s of CPU")
    faster, thriftier = medians[:-1].min(axis=0) / medians[-1]
    print(f"{faster:.1f} times as fast (target {TARGET}), {thriftier:.1f} times by CPU time")
    print(f"medians of {rounds}, batches agree: {agree}")
    return bool(agree and faster >= TARGET)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.environ["ANCHORSCOPE_HOME"] = str(Path(folder, "home"))
        sys.exit(not main(Path(folder), int(sys.argv[1]) if len(sys.argv) > 1 else 3))
