"""Synthetic datasets in the COCO, CIFAR-10 and MNIST layouts, drawn from fixed seeds."""

from pathlib import Path

from .coco import write_scenes
from .colour import write_colour
from .digits import write_digits

__all__ = ["DEMO_VERSION", "write_demo"]

# Raise this whenever the drawings change, so that cached copies are replaced.
DEMO_VERSION: int = 1


def write_demo(folder: Path) -> list[Path]:
    """Write the three datasets into an existing empty folder and return their folders."""
    writers = {
        folder / "demo-scenes": write_scenes,
        folder / "demo-colour": write_colour,
        folder / "demo-digits": write_digits,
    }
    for path, write in writers.items():
        path.mkdir()
        write(path)
    return list(writers)
