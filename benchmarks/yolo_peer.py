"""Ultralytics' training loader and assigner, on a seeded draw of a dataset's images."""

import os
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from anchorscope import Dataset

os.environ["YOLO_OFFLINE"] = "true"

import cv2
import torch
from ultralytics.cfg import get_cfg
from ultralytics.data import build_yolo_dataset
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils.tal import make_anchors

IMGSZ, BATCH, CLASSES = 640, 16, 80


def yolo11n_loss() -> tuple[Any, Any, Any]:
    """Return YOLO11n's loss, which has the assigner, and its anchor points and their strides."""
    network: Any = DetectionModel("yolo11n.yaml", nc=CLASSES, verbose=False)
    network.args = get_cfg()
    loss = network.init_criterion()
    maps = [torch.empty(1, 1, IMGSZ // int(each), IMGSZ // int(each)) for each in loss.stride]
    points, strides = make_anchors(maps, loss.stride)
    return loss, points * strides, strides


class UltralyticsTraining:
    """All defaults. The network does not run: the assigner is given drawn outputs."""

    def __init__(self, data: Dataset, images: int, folder: Path) -> None:
        for name in ("images", "labels"):
            (folder / name).mkdir()
        names = data.categories["name"].to_pylist()
        for k, item in enumerate(data.where("sort=random").items.slice(0, images).to_pylist()):
            Image.fromarray(data.image(item["id"])).save(folder / f"images/{k}.jpg", quality=90)
            lines, size = [], np.array([item["width"], item["height"]] * 2)
            for own in data.where(f"id={item['id']}&crowd=false").objects.to_pylist():
                x, y, w, h = own["bbox"]
                box = ([x + w / 2, y + h / 2, w, h] / size).clip(0, 1)
                lines.append(" ".join(map(str, [names.index(own["category"]), *box])))
            (folder / f"labels/{k}.txt").write_text("\n".join(lines))
        declared = {"names": dict(enumerate(names)), "channels": 3}
        self._dataset: Any = build_yolo_dataset(get_cfg(), str(folder / "images"), BATCH, declared)
        self._loss, self._points, strides = yolo11n_loss()
        self._scores = torch.rand(BATCH, len(strides), CLASSES)
        reach = 8 * strides * torch.rand(BATCH, len(strides), 4) * torch.tensor([-1, -1, 1, 1])
        self._boxes = self._points.repeat(1, 2) + reach

    def seconds_for_an_image(self) -> tuple[float, float]:
        """Run an epoch on one thread. Return the time to load an image, and to assign it."""
        torch.set_num_threads(1)
        cv2.setNumThreads(0)
        dataset, loading, assigning = self._dataset, 0.0, 0.0
        count = len(dataset) // BATCH * BATCH
        for first in range(0, count, BATCH):
            start = time.perf_counter()
            batch = dataset.collate_fn([dataset[first + k] for k in range(BATCH)])
            loaded = time.perf_counter()
            labels = torch.hstack([batch["batch_idx"][:, None], batch["cls"], batch["bboxes"]])
            targets = self._loss.preprocess(labels, BATCH, torch.full((4,), float(IMGSZ)))
            classes, boxes = targets.split((1, 4), 2)
            real = boxes.sum(2, keepdim=True).gt_(0)
            self._loss.assigner(self._scores, self._boxes, self._points, classes, boxes, real)
            loading, assigning = loading + loaded - start, assigning + time.perf_counter() - loaded
        return loading / count, assigning / count
