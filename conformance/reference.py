"""torchvision's own anchors and assignment for one image, without running the network."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch
from torchvision.models.detection import FCOS
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import box_iou

NEGATIVE, IGNORED = -1, -2  # torchvision's marks; any other value is an object's place


@dataclass(frozen=True)
class Inputs:
    images: ImageList
    features: list[torch.Tensor]  # only their shapes count
    boxes_xyxy: torch.Tensor


def prepare(model: Any, size_wh: tuple[int, int], boxes_xyxy: Any) -> Inputs:
    """Run the model's transform on a blank image, and find its feature maps' shapes.

    Args:
        model: In eval mode, so that its size is fixed and its statistics stay as they are.
        boxes_xyxy: (G, 4) in the image's pixels, each with an area; G may be zero.
    """
    boxes = torch.as_tensor(boxes_xyxy, dtype=torch.float32).reshape(-1, 4)
    images, targets = model.transform([torch.zeros(3, *size_wh[::-1])], [{"boxes": boxes}])
    # A batch of no images has the right shapes and costs nothing.
    maps = model.backbone(images.tensors[:0])
    levels = maps.values() if isinstance(maps, dict) else [maps]
    features = [torch.empty(1, 0, *level.shape[-2:]) for level in levels]
    return Inputs(images, features, targets[0]["boxes"])


def assign(model: Any, inputs: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the (A, 4) anchors and, for each, its object, `NEGATIVE` or `IGNORED`."""
    owner = getattr(model, "rpn", model)
    (anchors,) = owner.anchor_generator(inputs.images, inputs.features)
    if isinstance(model, FCOS):
        # FCOS matches inside its loss, and hands the result to its head: here, to a stand-in.
        catcher = SimpleNamespace(
            center_sampling_radius=model.center_sampling_radius,
            head=SimpleNamespace(compute_loss=lambda *arguments: arguments[-1][0]),
        )
        counts = [level.shape[-2:].numel() for level in inputs.features]
        targets = [{"boxes": inputs.boxes_xyxy}]
        return anchors, FCOS.compute_loss(catcher, targets, {}, [anchors], counts)
    if not len(inputs.boxes_xyxy):
        return anchors, torch.full((len(anchors),), NEGATIVE)
    return anchors, owner.proposal_matcher(box_iou(inputs.boxes_xyxy, anchors))


def encode(model: Any, anchors: torch.Tensor, boxes_xyxy: torch.Tensor) -> torch.Tensor:
    """The regression targets of anchors, each with its own box."""
    if isinstance(model, FCOS):
        return model.box_coder.encode(anchors, boxes_xyxy)
    return getattr(model, "rpn", model).box_coder.encode_single(boxes_xyxy, anchors)
