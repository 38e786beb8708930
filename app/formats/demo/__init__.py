"""Synthetic datasets in the COCO, CIFAR-10, MNIST and YOLO layouts, drawn from fixed seeds."""

import sys
from collections.abc import Callable
from pathlib import Path
from subprocess import DEVNULL, Popen

from ...progress import Progress, no_progress
from .coco import write_scenes
from .drone import write_drone
from .planted import write_planted
from .small_images import write_colour, write_digits

__all__ = ["DEMO_NAMES", "DEMO_VERSION", "write_demo"]

# Raise this whenever the drawings change, so that cached copies are replaced.
DEMO_VERSION: int = 7

_DRAW_DRONE = (
    f"import sys; from {__name__} import Path, write_drone; write_drone(Path(sys.argv[1]))"
)
_WRITERS: dict[str, Callable[[Path], None]] = {
    "demo-scenes": write_scenes,
    "demo-colour": write_colour,
    "demo-digits": write_digits,
    "demo": lambda folder: write_planted(folder, folder.with_name("demo-scenes")),
}
DEMO_NAMES = ("demo", "demo-scenes", "demo-colour", "demo-digits", "demo-drone")  # as shown


def write_demo(folder: Path, progress: Progress = no_progress) -> list[Path]:
    """Write the datasets into an existing empty folder and return their folders."""
    for name in DEMO_NAMES:
        (folder / name).mkdir()
    # The drone's pictures take about as long as all the rest, so another process draws them.
    drone = [sys.executable, "-P", "-c", _DRAW_DRONE, str(folder / "demo-drone")]
    with Popen(drone, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL) as meanwhile:
        for done, (name, write) in enumerate(_WRITERS.items()):
            progress(f"drawing {name}", done / len(_WRITERS))
            write(folder / name)
    if meanwhile.returncode:  # here, its error can be told
        write_drone(folder / "demo-drone")
    return [folder / name for name in DEMO_NAMES]
