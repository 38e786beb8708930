"""One training sample, as the viewer draws it."""

from dataclasses import dataclass, replace

import numpy as np

from ..augmentation.samples import projected
from .sample import Sample


@dataclass(frozen=True)
class SampleBox:
    id: str
    category: int
    crowd: bool
    box: list[float] | None  # x, y, w, h in input pixels; before any cut, if it is lost
    loss: str | None  # why it is no target: `dropped` by the loader, or one of the losses
    in_view: bool  # the sample shows some of its pixels
    image: int  # an index in `SampleView.images`
    sample: str  # the value of `training_sample` that chooses it among its object's boxes


@dataclass(frozen=True)
class SampleImage:
    """An image of the dataset, or a tile of one, as it lies in the sample."""

    item: str
    file_name: str | None
    split: str
    licence: str | None
    scale: float
    mirrored: bool
    blended: bool  # by mixup
    pasted: bool  # only some of its objects are drawn
    corners: list[list[float]]  # x and y in input pixels, also where they lie outside


@dataclass(frozen=True)
class SampleView:
    epoch: int
    place: int
    width: int  # with the padding of its batch
    height: int
    boxes: list[SampleBox]  # in the order of the assignment's objects
    images: list[SampleImage]  # from the bottom up


def sample_view(sample: Sample) -> SampleView:
    index, rows, layers = sample.index, sample.boxes.objects, sample.layers
    xyxy = sample.boxes_xyxy
    with np.errstate(all="ignore"):
        xywh = np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]]).round(3)
        edges = layers.windows[[0, 2, 2, 0]], layers.windows[[1, 1, 3, 3]]
        corners = np.nan_to_num(projected(layers.matrices, *edges)).clip(-1e6, 1e6).T.round(1)
    boxes = [
        SampleBox(
            id=sample.object_ids[k],
            category=int(index.object_categories[row]),
            crowd=bool(index.crowd[row]),
            box=xywh[k].tolist() if np.isfinite(xywh[k]).all() else None,
            loss=sample.losses[k],
            in_view=bool(sample.shown_shares[k] > 0),
            image=int(sample.boxes.layers[k]),
            sample=str(replace(sample.name, copy=sample.copies[k])),
        )
        for k, row in enumerate(rows.tolist())
    ]
    images = [
        SampleImage(
            item=index.item_id(item),
            file_name=index.items["file_name"][item].as_py(),
            split=index.split_names[index.item_splits[item]],
            licence=index.items["licence"][item].as_py(),
            scale=float(np.sqrt(sample.scales[:, k].prod())),
            mirrored=bool(np.linalg.det(layers.matrices[..., k]) < 0),
            blended=bool(layers.opacities[k] < 1),
            pasted=bool(layers.pasted[k]),
            corners=corners[k].tolist(),
        )
        for k, item in enumerate(layers.items.tolist())
    ]
    return SampleView(
        sample.name.epoch, sample.name.place, *sample.transform.image_wh, boxes, images
    )
