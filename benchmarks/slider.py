"""From a slider's move on the Anchors page to the frame that shows the new figures.

The peer is torchvision on one thread. Every move is to a recipe that the server has not seen.

    python -m benchmarks.slider DATASET
"""

import sys
from statistics import mean, median, quantiles

import anchorscope
from anchorscope.anchors.audit.compiling import load_kernel
from scripts.driving import chromium, settle

from .peer import Torchvision
from .serving import MOVE, launched

IMAGES_TARGET = 5
SLIDERS = {
    "Short side": range(480, 800, 32),
    "Smallest": range(20, 30),
    "Positive ≥": [step / 100 for step in range(60, 70)],
}


def main(path: str) -> bool:
    peer = Torchvision(anchorscope.open(path), 300)
    load_kernel()
    ours: list[float] = []
    theirs: list[float] = []
    with launched(path) as server, chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(f"{server.url}?page=anchors")
        for turn, (name, values) in enumerate(SLIDERS.items()):
            theirs += peer.on_one_thread(turn, len(SLIDERS))
            slider = page.locator(".anchors").get_by_role("slider", name=name)
            for value in values:
                settle(page)
                ours.append(slider.evaluate(MOVE, [value, ".anchors", ".coverage"]))

    slow = quantiles(ours, n=10)[-1]
    print(f"torchvision: mean {1000 * mean(theirs):.1f} ms an image, of {len(theirs)}")
    print(
        f"{len(ours)} moves: "
        f"median {1000 * median(ours):.0f} ms, 90th percentile {1000 * slow:.0f} ms"
    )
    images = median(ours) / mean(theirs)
    print(f"a move takes as long as {images:.1f} images (target {IMAGES_TARGET}), ", end="")
    print(f"and {slow / mean(theirs):.1f} at the 90th percentile")
    return images <= IMAGES_TARGET


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))
