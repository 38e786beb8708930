"""torchvision's Faster R-CNN on a seeded draw of a dataset's images."""

import time
from typing import Any

import numpy as np
import torch
from torchvision.models.detection import fasterrcnn_resnet50_fpn

from anchorscope import Dataset
from conformance import reference


class Torchvision:
    """Its clock covers making the anchors, the IoU matrix and the matcher; not the transform."""

    def __init__(self, data: Dataset, images: int) -> None:
        self._data = data
        self._model = fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None).eval()
        self.items = data.where("sort=random&seed=0").items.slice(0, images).to_pylist()
        self.assign(self.items[0])  # the first call sets torch up

    def assign(self, item: dict[str, Any]) -> tuple[float, Any]:
        """Return the seconds, and each anchor's mark."""
        boxes = self._data.where(f"id={item['id']}&crowd=false").objects["bbox"].to_pylist()
        xyxy = np.array(boxes, np.float32).reshape(-1, 4)
        xyxy[:, 2:] += xyxy[:, :2]
        size_wh = (item["width"], item["height"])
        with torch.no_grad():
            inputs = reference.prepare(self._model, size_wh, xyxy.clip(0, size_wh * 2))
            start = time.perf_counter()
            _, owners = reference.assign(self._model, inputs)
            return time.perf_counter() - start, owners

    def on_one_thread(self, part: int, parts: int) -> list[float]:
        """The seconds for each of a share of the images, so that it can take turns with ours."""
        torch.set_num_threads(1)
        return [self.assign(item)[0] for item in self.items[part::parts]]
