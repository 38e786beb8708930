"""The time for the PNG of a 640×480 photo with 300 small masks, over its time without the masks.

The PNG has its usual boxes and labels. Each photo is drawn once in each way, so no mask has been
read before. The time is the processor's, from the image's file to the PNG's bytes.

    python -m benchmarks.small_masks
"""

import io
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import anchorscope
from anchorscope.anchors.recipes import DEFAULT_PRESET, preset
from anchorscope.render.overlay import Layer, RenderOptions, write_png
from anchorscope.workspace import Workspace

from .scenes import photo, write_labels
from .targets import at_most

SIZE_WH, MASKS, PHOTOS, TARGET = (640, 480), 300, 60, 1.3
_SMALL_SIDE = 32  # COCO's limit for a small object


def _seconds(workspace: Workspace, item: int, layers: list[Layer]) -> float:
    recipe, start = preset(DEFAULT_PRESET), time.process_time()
    write_png(workspace, item, recipe, RenderOptions(layers), io.BytesIO())
    return time.process_time() - start


def _ratio(workspace: Workspace, items: range, others: list[Layer]) -> float:
    pairs = [[_seconds(workspace, k, own) for own in (others, [*others, "masks"])] for k in items]
    return median(masked / plain for plain, masked in pairs)


def main() -> bool:
    with TemporaryDirectory() as home, patch.dict("os.environ", ANCHORSCOPE_HOME=home):
        (images := Path(home, "scenes", "images")).mkdir(parents=True)
        names = [f"{number}.jpg" for number in range(2 * PHOTOS)]
        for seed, name in enumerate(names):
            photo(SIZE_WH, seed).save(images / name, quality=92)
        write_labels(images.parent, names, SIZE_WH, MASKS, _SMALL_SIDE)
        workspace = anchorscope.open(images.parent).workspace
        usual: list[Layer] = [layer for layer in RenderOptions.layers if layer != "masks"]
        ratio = _ratio(workspace, range(PHOTOS), usual)
        alone = _ratio(workspace, range(PHOTOS, 2 * PHOTOS), [])
    print(f"The masks as the only layer, over the bare photo: {alone:.2f}")
    return at_most("The usual PNG, over the same without its masks", ratio, TARGET)


if __name__ == "__main__":
    sys.exit(not main())
