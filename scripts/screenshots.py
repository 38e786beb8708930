"""Take the screenshots in `docs/images`. They show only the demo, which is ours to publish."""

import io
from pathlib import Path

from PIL import Image

from anchorscope.formats.opening import open_demo

from .driving import chromium, serving, settle

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SHOTS = {
    "browse": ("demo-scenes", "light"),
    "audit": ("demo-scenes?page=anchors&recipe=mmdet-faster-rcnn", "light"),
    "lab": (
        "demo-scenes?item=1&object=6&layers=boxes,labels,positive,heatmap&pane=levels",
        "dark",
    ),
}


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    with serving(open_demo()) as url, chromium() as browser:
        for name, (view, scheme) in SHOTS.items():
            page = browser.new_page(viewport={"width": 1440, "height": 780})
            page.emulate_media(color_scheme="dark" if scheme == "dark" else "light")
            page.goto(f"{url}d/{view}")
            settle(page)
            Image.open(io.BytesIO(page.screenshot())).save(IMAGES / f"{name}.webp", quality=90)
            page.close()


if __name__ == "__main__":
    main()
