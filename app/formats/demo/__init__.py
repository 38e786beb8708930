"""Synthetic datasets in the COCO, CIFAR-10, MNIST and YOLO layouts, drawn from fixed seeds."""

from collections.abc import Callable
from pathlib import Path

from ...progress import Progress, no_progress
from .coco import write_scenes
from .drone import write_drone
from .planted import write_planted
from .small_images import write_colour, write_digits

__all__ = ["DEMO_NAMES", "DEMO_VERSION", "write_demo"]

# Raise this whenever the drawings change, so that cached copies are replaced.
DEMO_VERSION: int = 7

_WRITERS: dict[str, Callable[[Path], None]] = {
    "demo-scenes": write_scenes,
    "demo-colour": write_colour,
    "demo-digits": write_digits,
    "demo-drone": write_drone,
    "demo": lambda folder: write_planted(folder, folder.with_name("demo-scenes")),
}
DEMO_NAMES = tuple(sorted(_WRITERS, key=lambda name: name != "demo"))  # the first is shown first


def write_demo(folder: Path, progress: Progress = no_progress) -> list[Path]:
    """Write the datasets into an existing empty folder and return their folders."""
    for done, (name, write) in enumerate(_WRITERS.items()):
        progress(f"drawing {name}", done / len(_WRITERS))
        (folder / name).mkdir()
        write(folder / name)
    return [folder / name for name in DEMO_NAMES]
