"""Each exporter's layout gives the right input, recipe and predictions."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import anchorscope
from anchorscope.anchors.input_transform import InputTransform
from anchorscope.models.kernels import nms, resized_as_opencv
from anchorscope.models.processing import IMAGENET, Preprocessing
from tests.models.graphs import (
    IMAGE,
    POINTS,
    ULTRALYTICS,
    graph,
    save,
    scene_rows,
    write_scene,
    yolo,
)

FREE = {"pixel_values": ["N", 3, "H", "W"]}
ORANGE = np.array([255, 128, 0])
NORMALISED = (ORANGE / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


@pytest.fixture
def wide(tmp_path):
    """An orange image of 128×64, whose categories are cat and dog."""
    folder = write_scene(
        tmp_path / "wide", [[("cat", [16, 16, 32, 32]), ("dog", [80, 16, 32, 32])]], (128, 64)
    )
    Image.new("RGB", (128, 64), tuple(ORANGE)).save(folder / "1.jpg", "PNG")
    return folder


def predicted(folder, model, **options):
    rows = anchorscope.outcomes(anchorscope.open(folder, model=model, **options)).to_pylist()
    return [(r["category"], round(r["score"], 3), np.round(r["bbox"], 2).tolist()) for r in rows]


def test_ultralytics_gets_a_centred_letterbox_and_nms_by_class(wide, tmp_path, inputs):
    rows = np.zeros((POINTS, 6))
    # The second box has an IoU of 0.75 with the first, and the third of 0.6.
    rows[:3] = (16, 32, 16, 16, 0.2, 0.9), (16, 30, 16, 12, 0, 0.8), (20, 32, 16, 16, 0, 0.7)
    rows[3], rows[4] = (62, 32, 16, 16, 0.1, 0), (40, 32, 4, 4, 0.0009, 0)
    model = save(tmp_path / "m.onnx", graph({"output0": rows.T}, metadata=ULTRALYTICS))
    assert predicted(wide, model) == [
        ("cat", 0.9, [16, 16, 32, 32]),
        ("cat", 0.7, [24, 16, 32, 32]),
        ("dog", 0.2, [16, 16, 32, 32]),
        ("dog", 0.1, [108, 16, 20, 32]),
    ]
    [image] = inputs[0]["images"]
    np.testing.assert_allclose(
        image[:, [15, 16, 47, 48], 0].T * 255, [[114] * 3, ORANGE, ORANGE, [114] * 3], 1e-6
    )
    recipe = anchorscope.model(model).recipe
    assert (recipe.preset, recipe.resize.long) == ("ultralytics-yolo11", 64)


@pytest.mark.parametrize(("task", "extra"), [("segment", 32), ("pose", 51)])
def test_masks_and_keypoints_are_passed_over(folder, best, tmp_path, task, extra):
    model = yolo(
        tmp_path / "m.onnx", np.hstack([scene_rows(), np.full((POINTS, extra), 7)]), task=task
    )
    with pytest.warns(UserWarning, match="Only its boxes"):
        assert predicted(folder, model) == predicted(folder, best)


@pytest.mark.parametrize(
    ("points", "strides"), [(85, (8, 16, 32, 64)), (340, (4, 8, 16, 32)), (20, (16, 32))]
)
def test_the_strides_follow_from_the_number_of_outputs(tmp_path, points, strides):
    model = anchorscope.model(yolo(tmp_path / "m.onnx", np.zeros((points, 6))))
    assert model.recipe.levels.strides == strides


@pytest.mark.parametrize("decoded", [False, True])
def test_yolox_gets_bgr_levels_at_the_top_left(wide, tmp_path, inputs, decoded):
    rows = np.zeros((POINTS, 7))
    rows[:, :4] = (32, 32, 8, 8) if decoded else 0
    # Point 70 is at stride 16, in column 2 of row 1. Only its best class counts.
    box = (48, 16, 16, 32) if decoded else (1, 0, 0, np.log(2))
    rows[70] = *box, 0.5, 0.3, 0.8
    model = save(tmp_path / "m.onnx", graph({"output": rows}))
    assert predicted(wide, model) == [("dog", 0.4, [80, 0, 32, 64])]
    np.testing.assert_array_equal(inputs[0]["images"][0, :, [31, 32], 0], [ORANGE[::-1], [114] * 3])
    assert anchorscope.model(model).recipe.preset == "yolox"


def test_yolov5_gives_predictions_only(wide, tmp_path):
    rows = np.zeros((3 * POINTS, 7))
    rows[5] = 16, 32, 16, 16, 0.5, 0, 0.8
    metadata = {"stride": 32, "names": ULTRALYTICS["names"]}
    model = save(tmp_path / "m.onnx", graph({"output0": rows}, metadata=metadata))
    with pytest.warns(UserWarning, match="predictions only"):
        assert predicted(wide, model) == [("cat", 0.4, [16, 16, 32, 32])]
    assert anchorscope.model(model).recipe.preset == "yolov5"


@pytest.mark.parametrize(
    ("metadata", "remedy"),
    [({"end2end": True}, "end2end=False"), ({"args": {"nms": True}}, "without nms=True")],
)
def test_an_export_with_top_k_or_nms_says_how_else_to_export(wide, tmp_path, metadata, remedy):
    rows = np.zeros((300, 6))
    rows[:2] = (8, 24, 24, 40, 0.9, 1), (8, 24, 24, 40, 0.8, 1)
    model = save(tmp_path / "m.onnx", graph({"output0": rows}, metadata=ULTRALYTICS | metadata))
    with pytest.warns(UserWarning, match=f"predictions only.*{remedy}"):
        data = anchorscope.open(wide, model=model)
    assert data.predictions.boxes_xywh.tolist() == [[16, 16, 32, 32]] * 2
    result = anchorscope.assign(data, 1)
    assert result.candidates_only
    assert remedy in result.warnings[0]
    assert "target_score" not in anchorscope.audit(data).column_names
    with pytest.raises(anchorscope.QueryError, match=remedy):
        data.where("target_score=..0.1")


def test_an_input_that_is_not_square_gives_predictions_only(wide, tmp_path):
    rows = np.zeros((4 * 8 + 2 * 4 + 2, 6))
    rows[0] = 16, 16, 16, 16, 0, 0.9
    model = save(
        tmp_path / "m.onnx", graph({"output0": rows.T}, {"images": [1, 3, 32, 64]}, ULTRALYTICS)
    )
    with pytest.warns(UserWarning, match="64×32, but training's is square"):
        assert predicted(wide, model) == [("cat", 0.9, [16, 16, 32, 32])]


BOXES = [(0.25, 0.5, 0.25, 0.5), (0.75, 0.5, 0.25, 0.5), (0.5, 0.5, 0.1, 0.1)]
ON_THE_OBJECTS = [[16, 16, 32, 32], [80, 16, 32, 32]]


def beside(model, **files):
    for name, content in files.items():
        (model.parent / f"{name}.json").write_text(json.dumps(content))
    return model


def test_detr_has_a_softmax_and_takes_its_names_and_size_from_its_configs(wide, tmp_path, inputs):
    logits = np.log([(1, 8, 1), (6, 1, 3), (1e-4, 1e-4, 1)])
    ports = FREE | {"pixel_mask": ["N", "H", "W"]}
    model = beside(
        save(tmp_path / "detr/model.onnx", graph({"logits": logits, "pred_boxes": BOXES}, ports)),
        config={"model_type": "detr", "id2label": {"0": "dog", "1": "cat"}},
        preprocessor_config={"size": {"shortest_edge": 40, "longest_edge": 100}},
    )
    assert predicted(wide, model) == list(
        zip(["cat", "dog"], [0.8, 0.6], ON_THE_OBJECTS, strict=True)
    )
    assert inputs[0]["pixel_mask"].shape == (1, 40, 80)
    np.testing.assert_allclose(inputs[0]["pixel_values"][0, :, 39, 79], NORMALISED, 1e-5)
    assert anchorscope.assign(anchorscope.open(wide, model=model), 1).positives == [
        (0, "1"),
        (1, "2"),
    ]


@pytest.mark.parametrize(
    ("logits", "preset"), [([(-5, -5, 5)] * 3, "detr"), ([(-6, -5)] * 3, "rt-detr")]
)
def test_without_a_config_the_logits_tell_a_softmax(tmp_path, logits, preset):
    model = anchorscope.model(
        save(tmp_path / "m.onnx", graph({"logits": logits, "pred_boxes": BOXES}, FREE))
    )
    assert (model.recipe.preset, model.recipe.matching.queries) == (preset, 3)
    assert model.layout.classes == 2
    assert "No config.json" in model.layout.notes[0]


LOGITS = np.array([(np.log(4), -20), (-20, 0), (-20, -20)])  # sigmoids of 0.8 and 0.5
SIGMOIDS = [("cat", 0.8, ON_THE_OBJECTS[0]), ("dog", 0.5, ON_THE_OBJECTS[1])]


def test_rt_detr_of_transformers_is_stretched_and_not_normalised(wide, tmp_path, inputs):
    model = save(tmp_path / "hub/onnx/m.onnx", graph({"logits": LOGITS, "pred_boxes": BOXES}, FREE))
    config = {"model_type": "d_fine", "id2label": {"0": "LABEL_0", "1": "LABEL_1"}}
    beside(model.parent, config=config, preprocessor_config={"size": {"height": 32, "width": 48}})
    assert predicted(wide, model) == SIGMOIDS
    np.testing.assert_allclose(inputs[0]["pixel_values"][0, :, 31, 47] * 255, ORANGE, 1e-6)


def test_rf_detr_has_a_spare_class_and_is_normalised(wide, tmp_path, inputs):
    outputs = {"dets": BOXES, "labels": np.hstack([LOGITS, np.full((3, 1), -20)])}
    model = save(tmp_path / "m.onnx", graph(outputs, {"input": [1, 3, 56, 56]}))
    assert predicted(wide, model) == SIGMOIDS
    np.testing.assert_allclose(inputs[0]["input"][0, :, 55, 55], NORMALISED, 1e-5)
    audit = anchorscope.audit(anchorscope.open(wide, model=model))
    assert audit["target_score"].to_pylist() == pytest.approx([1, 1])


def test_rt_detr_of_its_own_repository_gives_predictions_only(wide, tmp_path, inputs):
    outputs = {"labels": [0, 1], "boxes": [(8, 16, 24, 48), (40, 16, 56, 48)], "scores": [0.8, 0.5]}
    model = save(tmp_path / "m.onnx", graph(outputs, IMAGE | {"orig_target_sizes": ["N", 2]}))
    with pytest.warns(UserWarning, match="top-k.*pred_logits"):
        assert predicted(wide, model) == SIGMOIDS
    assert inputs[0]["orig_target_sizes"].tolist() == [[64, 64]]


@pytest.mark.filterwarnings("ignore:.*top-k")
@pytest.mark.parametrize("last", [[(0, 0.8), (0.5, 0), (0, 0)], [(0.8, 1), (0.5, 0), (0, 0)]])
def test_rt_detr_of_ultralytics_is_raw_or_top_k(wide, tmp_path, last):
    metadata = ULTRALYTICS | {"description": "Ultralytics rtdetr-l model"}
    model = save(tmp_path / "m.onnx", graph({"output0": np.hstack([BOXES, last])}, IMAGE, metadata))
    assert predicted(wide, model) == SIGMOIDS


@pytest.mark.parametrize(("count", "columns"), [(80, [15, 16]), (91, [17, 18])])
def test_a_model_without_names_that_has_cocos_number_of_classes(wide, tmp_path, count, columns):
    logits = np.full((3, count), -20.0)
    logits[:, columns], logits[2, 5] = LOGITS, 9
    assert (
        predicted(wide, save(tmp_path / "m.onnx", graph({"dets": BOXES, "labels": logits})))
        == SIGMOIDS
    )


@pytest.mark.parametrize(
    "before", [Preprocessing(), Preprocessing(255, *IMAGENET), Preprocessing(1, *IMAGENET, True)]
)
def test_every_level_is_normalised_as_numpy_does_to_the_bit(before):
    rgb = np.arange(2 * 259 * 3).astype(np.uint8).reshape(2, 259, 3)
    transform = InputTransform((259, 2), (259, 2), (264, 4), (259, 2), (1, 1), (3, 1))
    padded = np.pad(rgb, ((1, 1), (3, 2), (0, 0)), constant_values=114).astype(np.float32)
    levels = padded[..., ::-1] if before.bgr else padded
    expected = (levels / before.divisor - np.float32(before.mean)) / np.float32(before.std)
    [planes] = before.input_of(Image.fromarray(rgb), transform)
    np.testing.assert_array_equal(planes, expected.transpose(2, 0, 1), strict=True)


def test_a_score_that_the_runtime_rounds_to_0_still_gives_a_positive(tmp_path):
    rows = scene_rows()
    rows[45] = 48, 48, 16, 16, 0, 0  # it predicts the third object's box exactly
    data = anchorscope.open(write_scene(tmp_path / "scene"), model=yolo(tmp_path / "m.onnx", rows))
    third = anchorscope.audit(data).to_pylist()[2]
    assert (third["verdict"], third["positives"]) == ("matched", 1)


def test_resizing_has_no_antialiasing():
    # The new pixels' centres lie at 1 and 4 of the old ones; or at -0.25, 0.25, 0.75 and 1.25.
    def row(levels, width):
        image = np.array(levels, np.uint8)[None, :, None].repeat(3, axis=2)
        return resized_as_opencv(image, width, 1)[0, :, 0].tolist()

    assert row([200, 10, 200, 0, 30, 0], 2) == [10, 30]
    assert row([0, 100], 4) == [0, 25, 75, 100]


@given(st.integers(0, 10_000))
def test_nms_agrees_with_the_mask_toolkit(seed):
    rng = np.random.default_rng(seed)
    xywh = np.hstack([rng.integers(0, 12, (40, 2)), rng.integers(4, 12, (40, 2))])
    xyxy = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]).astype(np.float32)
    classes = rng.integers(0, 2, 40)
    apart = xywh + np.outer(classes, [100, 0, 0, 0])
    expected = anchorscope.masks.box_nms(apart, 0.45, scores=-np.arange(40))
    assert nms(xyxy, np.arange(40), classes, 0.45, 9).tolist() == list(expected)[:9]
