"""Take the screenshots in `docs/images`. They show only the demo, which is ours to publish."""

import io
import sys
from pathlib import Path

from PIL import Image

from anchorscope.cli.attaching import with_demo_runs
from anchorscope.formats.opening import open_demo

from .driving import chromium, serving, settle

IMAGES = Path(__file__).parents[1] / "docs" / "images"
_LONGEST_FIT_MS = 120_000
_WALK = "demo-scenes?recipe=mmdet-retinanet"
_DRONE = "demo-drone?recipe=ultralytics-yolo11"
_TOO_SMALL = f"{_WALK}&size=small&cause=too-small&mode=objects"
_ANCHORS = "layers=boxes,labels,positive"
SHOTS = {  # the dataset and view, the keys to press in it, and the window's height
    "training": ("demo-drone?page=anchors&report=training", "", 900),
    "sample": (f"{_DRONE}&item=train/0003&object=train/0003/83&training_sample=2-4", "", 860),
    "audit": (f"{_WALK}&size=small&page=anchors", "", 720),
    "crops": (f"{_TOO_SMALL}&layers=boxes", "", 560),
    "why": (f"{_TOO_SMALL}&item=9&object=101&{_ANCHORS}", "z", 1120),
    "fit": (f"{_WALK}&page=anchors&report=fit&fit=0", "", 780),
    "browse": ("demo?layers=masks,boxes", "", 860),
    "stats": ("demo?page=stats", "", 720),
    "cleaning": ("demo?page=findings", "", 620),
    "review": ("demo?page=review&label_issue=any", "", 720),
    "evaluation": ("demo?page=predictions&baseline=none", "", 720),
    "runs": ("demo?page=predictions&group=attr.light", "", 860),
    "share": ("demo?category=bird&size=small", "S", 800),
}


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    with serving(map(with_demo_runs, open_demo())) as url, chromium() as browser:
        for name, (view, keys, height) in SHOTS.items():
            if sys.argv[1:] and name not in sys.argv[1:]:
                continue
            page = browser.new_page(viewport={"width": 1440, "height": height})
            page.goto(f"{url}d/{view}")
            if "fit=" in view:
                page.get_by_text("Before and after").wait_for(timeout=_LONGEST_FIT_MS)
            settle(page)
            if name == "cleaning":
                page.get_by_role("button", name="Remove 3 duplicates").click()
            page.keyboard.type(keys)
            if name == "share":
                page.get_by_text("MB, with the grid").wait_for()
            settle(page)
            Image.open(io.BytesIO(page.screenshot())).save(IMAGES / f"{name}.webp", quality=90)
            page.close()


if __name__ == "__main__":
    main()
