"""Seeded images with a made-up model's outputs. `conformance/` gives the frameworks the same."""

import numpy as np

from anchorscope.anchors.assignment import assign_image
from anchorscope.anchors.ground_truth import GroundTruth
from anchorscope.anchors.outputs import ModelOutputs
from anchorscope.anchors.recipes import edit, preset

CLASSES = 5
RECIPES = {
    **{name: preset(name) for name in ("ultralytics-yolo11", "ultralytics-yolo26")},
    **{name: preset(name) for name in ("yolox", "rtmdet", "detr", "rt-detr")},
    "mmdet-yolox": edit(preset("yolox"), {"matching.radius": 2.5, "matching.inside_box": True}),
}


def ground_truth(boxes_xywh, size_wh=(640, 640), categories=None):
    boxes = np.array(boxes_xywh, float).reshape(-1, 4)
    none = np.zeros(len(boxes), bool)
    categories = np.zeros(len(boxes), int) if categories is None else np.array(categories)
    return GroundTruth(size_wh, boxes, boxes[:, 2:].prod(axis=1), none, none, categories)


def outputs_of(boxes_xyxy, scores):
    scores = np.asarray(scores, np.float32)
    return ModelOutputs(np.asarray(boxes_xyxy, np.float32), scores, np.arange(scores.shape[1]))


def scene(recipe, seed, count=None):
    """Objects of all sizes, half of them upon another, and a model that is trained by degrees."""
    rng = np.random.default_rng(seed)
    count = count or (1, 4, 12, 40, 130)[seed % 5]
    size_wh = tuple(rng.integers(400, 900, 2).tolist())
    sides = np.exp(rng.uniform(np.log(3), np.log(300), (count, 1))) * rng.uniform(
        0.6, 1, (count, 2)
    )
    shares = rng.uniform(0, 1, (count, 2))
    half = count // 2
    sides[:half] = sides[half : 2 * half] * rng.uniform(0.8, 1.1, (half, 2))
    shares[:half] = shares[half : 2 * half] * rng.uniform(0.98, 1, (half, 2))
    gt = ground_truth(
        np.hstack([shares * (size_wh - sides), sides]), size_wh, rng.integers(0, CLASSES, count)
    )

    plain = assign_image(gt, recipe)
    boxes, points = plain.inputs.boxes_xyxy, plain.grid.points.T
    if recipe.matching.query_count:
        points = rng.uniform(0, 1, points.shape) * plain.transform.resized_wh
    centres, true_sides = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    distances = np.abs(points[:, None] - centres) / (true_sides + 16)
    nearest = (distances.max(axis=2) * rng.uniform(1, 1.5, distances.shape[:2])).argmin(axis=1)
    error = (0.03, 0.15, 0.6)[seed % 3]
    middles = centres[nearest] + true_sides[nearest] * rng.uniform(-error, error, points.shape)
    halves = true_sides[nearest] / 2 * np.exp(rng.uniform(-error, error, points.shape))
    logits = rng.uniform(-7, -2, (len(points), CLASSES))
    logits[np.arange(len(points)), gt.categories[plain.kept][nearest]] += rng.uniform(
        0, 6, len(points)
    )
    scores = 1 / (1 + np.exp(-logits))
    if getattr(recipe.matching, "class_cost", "") == "probability":
        scores = np.exp(logits) / (1 + np.exp(logits).sum(axis=1, keepdims=True))
    outputs = outputs_of(np.hstack([middles - halves, middles + halves]), scores)
    return assign_image(gt, recipe, outputs)


def pairs_of(assignment):
    return np.column_stack([assignment.match.anchors, assignment.match.objects]).tolist()
