"""Given the same outputs, the positives are those of each framework's own assigner.

With RECORD=1, the frameworks' results are written for the tests that run without torch.
"""

import os
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch

from anchorscope.anchors.input_transform import transform_for
from anchorscope.anchors.recipes import preset
from tests.anchors.ranking.scenes import CLASSES, RECIPES, pairs_of, scene

RECORDED = Path(__file__).parents[1] / "tests/anchors/ranking/recorded"
SEEDS, RECORDED_SEEDS = range(150), range(15)
STRIDES = [8, 16, 32]


def tensors(assignment):
    inputs = assignment.inputs
    arrays = inputs.boxes_xyxy.astype(np.float32), inputs.classes, inputs.outputs.boxes_xyxy
    return map(torch.tensor, (*arrays, inputs.outputs.scores))


def centred(boxes):
    return torch.cat([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]], 1)


def cells():
    """Return each point's column, row and stride on a 640 px input."""
    places = [(x, y, s) for s in STRIDES for y in range(640 // s) for x in range(640 // s)]
    return torch.tensor(places, dtype=torch.float32).T


def ultralytics(assignment):
    from ultralytics.utils.tal import TaskAlignedAssigner, make_anchors

    boxes, classes, predicted, scores = tensors(assignment)
    topk, topk2 = (7, 1) if assignment.recipe.preset.endswith("26") else (10, None)
    assigner = TaskAlignedAssigner(topk, CLASSES, 0.5, 6.0, STRIDES, topk2=topk2)
    maps = [torch.zeros(1, 1, 640 // stride, 640 // stride) for stride in STRIDES]
    points, strides = make_anchors(maps, torch.tensor(STRIDES))
    labels, real = classes[None, :, None], torch.ones(1, len(boxes), 1)
    *_, targets, positive, owners = assigner(
        scores[None], predicted[None], points * strides, labels, boxes[None], real
    )
    anchors = positive[0].nonzero()[:, 0]
    return anchors, owners[0, anchors], targets[0, anchors].sum(1)


def yolox(assignment):
    head = pytest.importorskip("yolox.models.yolo_head").YOLOXHead
    if not hasattr(head, "simota_matching"):
        pytest.skip("This needs YOLOX's main branch, which is newer than its last release.")
    boxes, classes, predicted, scores = tensors(assignment)
    x, y, strides = cells()[:, None]
    own = object.__new__(head)
    own.__dict__["num_classes"] = CLASSES
    certain = torch.full((1, len(scores), 1), 100.0)
    _, positive, ious, owners, _ = own.get_assignments(
        *(0, len(boxes), centred(boxes), classes, centred(predicted), strides, x, y),
        *(scores.double().logit()[None], certain),
    )
    return positive.nonzero()[:, 0], owners, ious


def mmdet(assignment):
    # mmcv-lite lacks the compiled operators, which no assigner uses.
    sys.modules.setdefault("mmcv._ext", MagicMock(__spec__=None))
    assigners = pytest.importorskip("mmdet.models.task_modules.assigners")
    from mmengine.structures import InstanceData

    boxes, classes, predicted, scores = tensors(assignment)
    x, y, strides = cells()
    if assignment.recipe.preset == "rtmdet":
        assigner, offset, scores = assigners.DynamicSoftLabelAssigner(), 0, scores.logit()
    else:
        assigner, offset, scores = assigners.SimOTAAssigner(), 0.5, scores.sqrt()
    priors = torch.stack([(x + offset) * strides, (y + offset) * strides, strides, strides], 1)
    result = assigner.assign(
        InstanceData(bboxes=predicted, scores=scores, priors=priors),
        InstanceData(bboxes=boxes, labels=classes),
    )
    anchors = result.gt_inds.nonzero()[:, 0]
    return anchors, result.gt_inds[anchors] - 1, result.max_overlaps[anchors]


def transformers(assignment):
    from transformers import DetrConfig, RTDetrConfig
    from transformers.loss.loss_for_object_detection import HungarianMatcher, box_iou
    from transformers.loss.loss_rt_detr import RTDetrHungarianMatcher

    boxes, classes, predicted, scores = tensors(assignment)
    size = torch.tensor(assignment.transform.resized_wh * 2)
    if assignment.recipe.preset == "detr":
        costs = SimpleNamespace(**vars(DetrConfig))
        matcher = HungarianMatcher(costs.class_cost, costs.bbox_cost, costs.giou_cost)
        logits = torch.cat([scores, 1 - scores.sum(1, keepdim=True)], 1).log()
    else:
        matcher, logits = RTDetrHungarianMatcher(RTDetrConfig()), scores.logit()
    [(anchors, owners)] = matcher(
        {"logits": logits[None], "pred_boxes": centred(predicted)[None] / size},
        [{"class_labels": classes, "boxes": centred(boxes) / size}],
    )
    ious = box_iou(predicted[anchors], boxes[owners])[0].diagonal()
    return anchors, owners, torch.ones_like(ious) if assignment.recipe.preset == "detr" else ious


REFERENCES = {
    **dict.fromkeys(["ultralytics-yolo11", "ultralytics-yolo26"], ultralytics),
    **dict.fromkeys(["rtmdet", "mmdet-yolox"], mmdet),
    **dict.fromkeys(["detr", "rt-detr"], transformers),
    "yolox": yolox,
}


def only_ties_differ(assignment, pairs):
    """Return whether two matchings differ only where float32 cannot tell their costs apart."""
    assigner, inputs = assignment.recipe.matching, assignment.inputs
    ours, theirs = set(map(tuple, pairs_of(assignment))), set(map(tuple, pairs.tolist()))

    def costs(some):
        anchors, owners = np.array(list(some), int).reshape(-1, 2).T
        return assigner.terms(inputs, owners, anchors).values.astype(float)

    if assigner.query_count:
        return abs(costs(ours).sum() - costs(theirs).sum()) < 1e-5
    # MMDetection adds 100,000 outside a box, which rounds those costs to 1/128.
    return min(costs(ours ^ theirs)) > 1e5


@pytest.mark.filterwarnings("ignore:`torch.cuda.amp.autocast:FutureWarning")
@pytest.mark.parametrize("name", REFERENCES)
def test_pairs_and_target_scores_are_the_frameworks(name):
    recorded, differing = {}, []
    for seed in SEEDS:
        assignment = scene(RECIPES[name], seed)
        anchors, owners, targets = REFERENCES[name](assignment)
        pairs = torch.stack([anchors, owners], 1).numpy()
        if pairs_of(assignment) != pairs.tolist():
            assert only_ties_differ(assignment, pairs), seed
            differing.append(seed)
            continue
        np.testing.assert_allclose(assignment.match.target_scores, targets, atol=2e-4)
        if seed in RECORDED_SEEDS:
            recorded[f"pairs{seed}"] = pairs.astype(np.int16)
            recorded[f"targets{seed}"] = targets.numpy().astype(np.float16)
    print(f"{name}: ties decide {len(differing)} of {len(SEEDS)} images")
    assert len(differing) <= len(SEEDS) * (0.2 if name == "mmdet-yolox" else 0.01)
    if os.environ.get("RECORD"):
        RECORDED.mkdir(exist_ok=True)
        np.savez_compressed(RECORDED / f"{name}.npz", **recorded)


def test_detrs_input_size_is_its_image_processors():
    from transformers.image_transforms import get_size_with_aspect_ratio

    for width, height in np.random.default_rng(0).integers(20, 2000, (5000, 2)).tolist():
        theirs = get_size_with_aspect_ratio((height, width), 800, 1333)
        assert transform_for(preset("detr").resize, width, height).resized_wh == theirs[::-1]
