"""What holds for every sample, under any settings."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anchorscope
from anchorscope.anchors.augmentation.polygons import Outlines
from anchorscope.anchors.augmentation.samples import box_around
from anchorscope.anchors.simulation.results import Schedule, run_of

from .scenes import write_scenes

seeded = settings(max_examples=60, deadline=None, derandomize=True, database=None)
shares = st.sampled_from([0, 0.3, 1])
_YOLO = {
    **dict.fromkeys(["mosaic", "mixup", "copy_paste", "translate", "scale", "flipud"], shares),
    "multi_scale": shares,
    "rect": st.booleans(),
    "batch": st.sampled_from([1, 5]),
    "polygons": st.sampled_from(["always", "never"]),
}
_ULTRALYTICS = _YOLO | {
    "cutmix": shares,
    "copy_paste_mode": st.sampled_from(["flip", "mixup"]),
    "degrees": st.sampled_from([0, 180]),
    "shear": st.sampled_from([0, 20]),
}


def step(kind, **fields):
    return st.fixed_dictionaries({"type": st.just(kind), **fields})


_SIZE = st.sampled_from([[1, 1], [40, 300], [900, 500]])
_STEPS = st.one_of(
    step("flip", p=shares),
    step("resize", jitter=st.just([0.01, 2]), keep_ratio=st.booleans()),
    step("crop", size=_SIZE, polygons=st.booleans(), allow_empty=st.booleans()),
    step("iou-crop", boxes=st.sampled_from(["any", "all"]), trials=st.sampled_from([1, 9])),
    step("zoom-out", p=shares),
    step("pad"),
    step("filter", min_size=_SIZE),
)
_ONCE = st.one_of(
    step("mosaic", size=_SIZE, p=shares),
    step("mixup", size=_SIZE, p=shares, augmented=st.booleans()),
    step("affine"),
    step("choice", options=st.lists(st.lists(_STEPS, max_size=1), min_size=1, max_size=3)),
)
_PIPELINES = st.tuples(
    st.lists(_STEPS, max_size=3), st.lists(_ONCE, max_size=3, unique_by=lambda own: own["type"])
).flatmap(lambda lists: st.permutations(lists[0] + lists[1]))

AUGMENTATIONS = {
    "ultralytics-yolo11": st.fixed_dictionaries(_ULTRALYTICS),
    "yolov5": st.fixed_dictionaries(_YOLO),
    "mmdet-retinanet": st.fixed_dictionaries({"transforms": _PIPELINES}),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return anchorscope.open(write_scenes(tmp_path_factory.mktemp("scenes"), "coco-polygons"))


@pytest.mark.parametrize("preset", AUGMENTATIONS)
@seeded
@given(drawn=st.data(), seed=st.integers(0, 99), images=st.sampled_from([1, 2, 9]))
def test_a_target_lies_in_its_sample_and_on_its_own_object(data, preset, drawn, seed, images):
    changes = {f"augmentation.{k}": v for k, v in drawn.draw(AUGMENTATIONS[preset]).items()}
    items = np.arange(images) + seed % 7
    run = run_of(data.workspace, anchorscope.recipe(preset, changes), Schedule(1, seed), items)
    (chunk,) = run.chunks()
    samples = run.batches(*chunk).samples
    boxes = samples.boxes.take(np.flatnonzero(samples.boxes.kept))
    layers = samples.layers.take(boxes.layers)

    assert (layers.samples == boxes.samples).all()
    assert (layers.items == data.workspace.index.object_items[boxes.objects]).all()
    assert (boxes.sides > 0).all()
    assert (boxes.xyxy[:2] > -0.01).all()
    assert (boxes.xyxy[2:] < samples.sizes_wh[:, boxes.samples] + 0.01).all()
    x, y, w, h = np.array(data.objects["bbox"].to_pylist())[boxes.objects].T
    drawn_at = box_around(layers.matrices, np.stack([x, y, x + w, y + h]))
    assert (boxes.xyxy[:2] > drawn_at[:2] - 0.05).all()
    assert (boxes.xyxy[2:] < drawn_at[2:] + 0.05).all()


def test_a_turned_layer_keeps_its_clip_as_a_window(data):
    run = run_of(data.workspace, anchorscope.recipe("mmdet-retinanet"), Schedule(1))
    samples = run.training_set.load(np.array([0]))
    samples.move(np.array([[2], [4]]))
    samples.crop(np.array([[100], [40]]), np.array([[200], [400]]))
    samples.project(np.array([[0, -1, 400], [1, 0, 0], [0, 0, 1.0]])[..., None])
    assert samples.layers.windows.ravel().tolist() == pytest.approx([50, 10, 150, 110])


def outline(*parts):
    opens = [k == 0 for part in parts for k in range(len(part))]
    return Outlines(np.vstack(parts).T.astype(float), np.array(opens), np.array([len(opens)]))


SQUARE = np.array([[0], [0], [10], [10]])


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([[(-5, 5), (5, 0), (5, 10)]], [0, 0, 5, 10]),
        ([[(-50, -50), (90, -50), (-50, 90)]], [0, 0, 10, 10]),  # it covers the square
        ([[(8, -4), (16, 4), (16, -4)]], [0, 0, 0, 0]),  # only its box reaches the square
        ([[(0, 2), (0, 6), (4, 4)]], [0, 2, 4, 6]),  # an edge lies on the border
        ([[(-9, 1), (-5, 1), (-5, 9)], [(15, 1), (19, 1), (15, 9)]], [0, 0, 0, 0]),  # at each side
    ],
)
def test_the_box_of_what_is_left_of_a_polygon(parts, expected):
    with np.errstate(all="ignore"):
        assert outline(*parts).boxes_within(SQUARE).ravel().tolist() == pytest.approx(expected)


@seeded
@given(st.integers(0, 2**32))
def test_clamping_whole_edges_is_clamping_many_points_on_them(seed):
    corners = np.random.default_rng(seed).uniform(-8, 18, (5, 2))
    steps = np.roll(corners, -1, axis=0) - corners
    points = (corners + np.linspace(0, 1, 5000)[:, None, None] * steps).reshape(-1, 2).clip(0, 10)
    ours = outline(corners).clamped(SQUARE, whole_edges=True).xy.T
    directions = np.stack([np.cos(np.arange(20)), np.sin(np.arange(20))])
    assert (ours @ directions).max(axis=0) == pytest.approx((points @ directions).max(0), abs=0.01)
