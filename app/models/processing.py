"""What a framework's validator does before and after the network."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..anchors.input_transform import InputTransform

Float32 = NDArray[np.float32]
Colour = tuple[float, float, float]

IMAGENET: tuple[Colour, Colour] = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_PADDING = 114
_MOST_BEFORE_NMS = 30_000  # as in Ultralytics

DETECTION = np.dtype([("box_xyxy", "<f4", 4), ("score", "<f4"), ("column", "<i4")])
Detections = NDArray[np.void]


class Outputs(NamedTuple):
    """A network's decoded outputs, in input pixels."""

    boxes_xyxy: Float32  # (A, 4)
    scores: Float32  # (A, K); or (A,) from an export that has chosen its best boxes already
    columns: NDArray[np.intp] | None = None  # the class of each of those


@dataclass(frozen=True)
class Preprocessing:
    """A pixel's input is (level / `divisor` − `mean`) / `std`."""

    divisor: float = 255
    mean: Colour = (0, 0, 0)
    std: Colour = (1, 1, 1)
    bgr: bool = False
    antialias: bool = False  # as Pillow and torchvision resize, and OpenCV does not

    @cached_property
    def _terms(self) -> Float32:
        return np.column_stack([[self.divisor] * 3, self.mean, self.std]).astype(np.float32)

    @cached_property
    def _padding(self) -> Float32:
        divisor, mean, std = self._terms.T[:, :, None, None]
        return np.asarray((_PADDING / divisor - mean) / std)

    def input_of(self, image: Image.Image, transform: InputTransform) -> Float32:
        """Return the network's input, (1, 3, H, W)."""
        from .kernels import normalise, resized_as_opencv

        width, height = (max(1, round(side)) for side in transform.drawn_wh)
        image = image if image.mode == "RGB" else image.convert("RGB")
        if self.antialias and image.size != (width, height):
            image = image.resize((width, height), Image.Resampling.BILINEAR)
        rgb = np.asarray(image)
        if image.size != (width, height):
            rgb = resized_as_opencv(rgb, width, height)
            rgb.flags.writeable = False  # as Pillow's are, so that one compiled form serves both
        planes = np.empty((3, *transform.padded_wh[::-1]), np.float32)
        left, top = map(int, transform.pad_xy)
        planes[:, :top] = planes[:, top + height :] = self._padding
        planes[:, :, :left] = planes[:, :, left + width :] = self._padding
        normalise(rgb.reshape(height, -1), 2 if self.bgr else 0, self._terms, left, top, planes)
        return planes[None]


@dataclass(frozen=True)
class Postprocessing:
    """How outputs become predictions."""

    min_score: float = 0.001
    nms_iou: float | None = None
    most: int = 300
    multi_label: bool = True  # a box can be predicted as several classes
    clips: bool = False  # to the image

    def detections(self, outputs: Outputs, transform: InputTransform) -> Detections:
        """Return the predictions by falling score, in the image's own pixels."""
        rows, columns, scores = self._over_min_score(outputs)
        order = np.arange(len(scores))
        if len(scores) > _MOST_BEFORE_NMS:
            order = np.sort(np.argpartition(-scores, _MOST_BEFORE_NMS)[:_MOST_BEFORE_NMS])
        order = order[np.argsort(-scores[order], kind="stable")]
        if self.nms_iou is not None and outputs.columns is None:
            from .kernels import nms

            order = order[
                nms(outputs.boxes_xyxy, rows[order], columns[order], self.nms_iou, self.most)
            ]
        order = order[: self.most]
        boxes = (outputs.boxes_xyxy[rows[order]] - transform.pad_xy * 2) / (transform.scale_xy * 2)
        found = np.empty(len(order), DETECTION)
        found["box_xyxy"] = boxes.clip(0, transform.image_wh * 2) if self.clips else boxes
        found["score"], found["column"] = scores[order], columns[order]
        return found

    def _over_min_score(
        self, outputs: Outputs
    ) -> tuple[NDArray[np.intp], NDArray[np.intp], Float32]:
        _, scores, columns = outputs
        if columns is not None:
            rows = np.flatnonzero(scores > self.min_score)
            return rows, columns[rows], scores[rows]
        rows = np.flatnonzero(scores.max(axis=1) > self.min_score)
        scores = scores[rows]
        if not self.multi_label:
            return rows, scores.argmax(axis=1), scores.max(axis=1)
        places, columns = np.divmod(np.flatnonzero(scores > self.min_score), scores.shape[1])
        return rows[places], columns, scores[places, columns]


_WITH_PILLOW = Preprocessing(antialias=True)
DEFAULT_PRESET = "ultralytics-yolo11"
VALIDATORS = {
    DEFAULT_PRESET: (Preprocessing(), Postprocessing(nms_iou=0.7, clips=True)),
    "ultralytics-yolo26": (Preprocessing(), Postprocessing(clips=True)),
    "yolov5": (Preprocessing(), Postprocessing(nms_iou=0.6, clips=True)),
    "yolox": (Preprocessing(), Postprocessing(0.01, 0.65, 1000, multi_label=False)),
    "rtmdet": (Preprocessing(), Postprocessing(nms_iou=0.65, clips=True)),
    "detr": (_WITH_PILLOW, Postprocessing(most=1000, multi_label=False)),
    "rt-detr": (_WITH_PILLOW, Postprocessing()),
}
"""By preset: how its framework resizes, to RGB from 0 to 1, and how it chooses predictions."""
