"""YOLO and VOC files under each framework's own loader. `conformance` runs the real ones."""

import numpy as np
import pytest

import anchorscope
from anchorscope.anchors.audit.runs import run_audit
from anchorscope.anchors.ground_truth import GroundTruth
from anchorscope.anchors.recipes import differences, parse_recipe, to_toml
from anchorscope.anchors.result import assign_item
from tests.anchors.audit.reference import audited_rows, dense_rows
from tests.formats.sidecar_samples import image, write

YOLO11, YOLOV5 = "ultralytics-yolo11", "yolov5"
BOX, POLYGON = "0 0.5 0.5 0.2 0.2", "1 0.1 0.1 0.4 0.1 0.4 0.6"
POSE = f"{BOX} 0.45 0.45 2 0.55 0.55 1"


def yolo(root, text, declared="", **files):
    """The image `a` has the label file, and `b` a clean one."""
    own = {
        "data.yaml": f"train: images/train\nval: images/val\nnames: [cat, dog]\n{declared}",
        "images/train/b.jpg": None,
        "labels/train/b.txt": POSE if declared else BOX,
        "labels/val/a.txt": text,
        "images/val/background.jpg": None,
    }
    return anchorscope.open(write(root, own | (files or {"images/val/a.jpg": None})))


def fates(data, recipe, item="val/a"):
    """Each object's verdict, or the explanation of one that is dropped. The audit must agree."""
    result = anchorscope.assign(data, item, recipe)
    audited = anchorscope.audit(data, recipe).to_pydict()
    by_id = dict(zip(audited["id"], audited["verdict"], strict=True))
    assert {each: by_id.pop(each) for each in result.object_ids} == result.verdicts
    assert "dropped" not in by_id.values()
    return [
        result.explain(each, fixes=False).text if verdict == "dropped" else "kept"
        for each, verdict in result.verdicts.items()
    ]


def about_trainers(data):
    findings = anchorscope.check(data).to_pylist()
    return [each for each in findings if each["code"].startswith("skipped-by")]


@pytest.mark.parametrize(
    ("text", "by_ultralytics", "by_yolov5"),
    [
        (f"{BOX}\r\n\r\n1.0 0 1 0.3 0.3 \n \n", None, None),
        (f"{POLYGON}\n0 0 0 1 0 1 1 0 1", None, None),
        (f"{BOX} 0.88", "line 1 of its label file has 6 values, where a box has 5", "6 values"),
        (f"{BOX}\n\n2 0.2 0.2 0.1 0.1", "line 3 of its label file has the class 2", "refuses"),
        (f"{BOX}\n-1 0.2 0.2 0.1 0.1", "the class -1", "the class -1"),
        (f"{BOX}\n0.5 0.2 0.2 0.1 0.1", "the class 0.5", None),
        (f"{BOX}\n0 0.2 0.2 0.1", "4 values", "4 values"),
        (f"class x y w h\n{BOX}", "more than numbers", "more than numbers"),
        (f"{BOX}\n0 nan 0.2 0.1 0.1", "the value nan", "the value nan"),
        (f"{BOX}\n0 0.5 0.5 1.01 0.1", None, "the value 1.01, outside 0 to 1"),
        (f"{BOX}\n0 0.5 0.5 1.000001 0.1", None, "the value 1.000001"),
        (f"{BOX}\n0 0.5 0.5 1.0101 0.1", "1.0101, outside -0.01 to 1.01", "1.0101"),
        (f"{BOX}\n0 -0.01 0.5 0.1 0.1", None, "-0.01"),
        (f"{BOX}\n0 0.5 0.5 -0.001 0.1", "negative width", "negative width"),
        ("0 0.95 0.5 0.4 0.2", None, None),  # its edge is outside, but no value is
        ("0 0.5 0.5 0 0.2", None, None),
        ("1 0.6 0.1 1.3 0.1 0.9 0.6", None, None),  # only the box of a polygon is checked
        (f"{POLYGON} 0.9", "not a class and a polygon's", "not a class and a polygon's"),
        (POSE + " 0.5 0.5 2", "14 values", "14 values"),
        (f"\ufeff{BOX}", None, "byte order mark"),
        (f"{BOX}\n \n1 0.2 0.2 0.1 0.1", None, "line 2 of its label file holds only spaces"),
    ],
)
def test_label_files_that_cost_the_whole_image(tmp_path, text, by_ultralytics, by_yolov5):
    data = yolo(tmp_path, text)
    for recipe, words in ((YOLO11, by_ultralytics), (YOLOV5, by_yolov5)):
        assert all((words or "kept") in fate for fate in fates(data, recipe))
    assert fates(data, "detectron2-retinanet")[0] == "kept" or text == "0 0.5 0.5 0 0.2"

    found = [(each["code"], each["severity"], each["file"]) for each in about_trainers(data)]
    kind = ("skipped-by-ultralytics", "error") if by_ultralytics else ("skipped-by-yolov5", "info")
    assert found == [(*kind, "labels/val/a.txt")] * bool(by_ultralytics or by_yolov5)


def test_boxes_among_polygons(tmp_path):
    data = yolo(tmp_path, f"{POLYGON}\n{BOX}")
    reason = "because line 2 of its label file is a box among polygons."
    assert fates(data, YOLO11) == [f"Training skips this whole image, {reason}"] * 2
    polygon, box = fates(data, YOLOV5)
    assert (polygon, "is taken for a polygon" in box) == ("kept", True)
    assert [each["message"] for each in about_trainers(data)] == [
        f"Ultralytics skips this whole image, {reason} YOLOv5 keeps the image, but it takes line 2 "
        "for a polygon, and trains on a wrong box. Write all lines of a file in one way."
    ]
    trial = assign_item(
        data.index, data.index.item_row("val/a"), anchorscope.recipe(YOLO11), [9] * 4
    )
    assert trial.verdicts["trial box"] == "dropped"


def test_ultralytics_keeps_different_polygons_with_one_box(tmp_path):
    data = yolo(tmp_path, f"{POLYGON}\n1 0.1 0.1 0.1 0.6 0.4 0.6\n{POLYGON}0")
    assert ["repeats" in fate for fate in fates(data, YOLO11)] == [False, False, True]
    assert ["repeats" in fate for fate in fates(data, YOLOV5)] == [False, True, True]


@pytest.mark.parametrize(
    ("text", "detector_keeps", "said"),
    [
        (POSE, True, None),
        (f"{POSE}\n1 0.2 0.2 0.1 0.1", True, "in training for pose, because line 2"),
        (f"{BOX} 0.45 1.2 2 0.55 0.55 1", True, "for pose, because line 1 of its label file gives"),
        (f"{BOX} -1 -1 0 0.55 0.55 1", True, "the value -1"),
        (f"{POSE} 0.9", False, 'image, because line 1 of its label file has 12 values, where "kpt'),
    ],
)
def test_keypoints(tmp_path, text, detector_keeps, said):
    data = yolo(tmp_path, text, "kpt_shape: [2, 3]")
    assert (fates(data, YOLO11)[0] == "kept") == detector_keeps
    assert [said in each["message"] for each in about_trainers(data)] == [True] * bool(said)


@pytest.mark.parametrize(
    ("name", "content", "words", "reported"),
    [
        ("a.jpg", image((9, 50)), "a side of the image is under 10 px", 1),
        ("a.jfif", None, ".jfif files are not read", 1),
        ("a.jpg", b"cut", "its image file cannot be read", 0),
        ("other.jpg", None, "its image file is missing", 0),
    ],
    ids=["tiny", "suffix", "corrupt", "missing"],
)
def test_images_that_the_trainers_skip(tmp_path, name, content, words, reported):
    data = yolo(tmp_path, BOX, **{f"images/val/{name}": content})
    assert [words in fates(data, recipe)[0] for recipe in (YOLO11, YOLOV5)] == [True, True]
    assert len(about_trainers(data)) == reported


def test_a_label_file_of_another_name_is_not_found(tmp_path):
    data = yolo(tmp_path, BOX, **{"images/val/A.jpg": None})
    assert "so the image trains as background" in fates(data, YOLO11, "val/A")[0]
    assert fates(data, "mmdet-retinanet", "val/A") == ["kept"]


def test_labels_with_no_images_at_hand_are_still_audited(tmp_path):
    files = {"data.yaml": "val: images/val\nnames: [cat]", "labels/val/a.txt": BOX}
    assert fates(anchorscope.open(write(tmp_path, files)), YOLO11) == ["kept"]


def voc(root, *boxes):
    """A 200×100 image. A fifth value marks a box as difficult."""
    objects = "".join(
        f"<object><name>cat</name><difficult>{len(flag)}</difficult><bndbox><xmin>{x1}</xmin>"
        f"<ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
        for x1, y1, x2, y2, *flag in boxes
    )
    size = "<size><width>200</width><height>100</height></size>"
    files = {"Annotations/a.xml": f"<annotation>{size}{objects}</annotation>"}
    return anchorscope.open(write(root, files | {"JPEGImages/a.jpg": None}))


@pytest.mark.parametrize(
    ("name", "plain", "from_zero", "decimals", "difficult"),
    [
        ("mmdet-retinanet", [10, 20, 49, 59], [0, 0, 29, 39], [11, 19, 99, 59], None),
        ("detectron2-retinanet", [10, 20, 50, 60], [0, 0, 30, 40], [11.3, 19.9, 100, 60.7], 4),
        ("torchvision-retinanet", [11, 21, 50, 60], [0, 1, 30, 40], [12.3, 20.9, 100, 60.7], 5),
        ("py-faster-rcnn", [10, 20, 49, 59], None, [11, 19, 99, 59], None),
        (YOLO11, [10, 70, 49, 109], [-1, 50, 29, 89], [11.3, 69.9, 99, 109.7], None),
        (YOLOV5, [10, 70, 49, 109], [0, 50, 29, 89], [11.3, 69.9, 99, 109.7], None),
    ],
)
def test_each_framework_reads_voc_its_own_way(
    tmp_path, name, plain, from_zero, decimals, difficult
):
    data = voc(
        tmp_path, (11, 21, 50, 60), (0, 1, 30, 40), (12.3, 20.9, 100, 60.7), (5, 5, 80, 80, True)
    )
    # The image keeps its size. A letterbox puts 50 px above it.
    recipe = anchorscope.recipe(name, {"resize.short": 200, "resize.long": 200})
    loaded = anchorscope.assign(data, "a", recipe).assignment.loaded
    expected = [plain, from_zero, decimals, difficult and [difficult, difficult, 80, 80]]
    assert [fate == "kept" for fate in fates(data, recipe, "a")] == list(map(bool, expected))
    np.testing.assert_allclose(loaded.boxes[loaded.kept], list(filter(None, expected)), atol=1e-4)


def test_mmdetection_ignores_small_and_difficult_boxes(tmp_path):
    data = voc(tmp_path, (1, 1, 33, 33), (101, 1, 132, 90), (1, 1, 40, 40, True))
    recipe = anchorscope.recipe("mmdet-retinanet", {"loader.min_box_side": 32})
    assert fates(data, recipe, "a") == [
        "kept",
        "The loader discards this object, because a side is under 32 px.",
        "The loader discards this object, because it is marked as difficult.",
    ]
    # With `ignore_iof_thr`, they make the anchors on them ignored, as crowds do.
    recipe = anchorscope.recipe(recipe, {"matching.crowd_overlap": 0.5})
    result = anchorscope.assign(data, "a", recipe)
    assert "lie on the ignored object cat" in result.explain(result.object_ids[0], False).text


@pytest.mark.parametrize("name", anchorscope.presets())
def test_the_audit_equals_the_assignment_on_awkward_voc_boxes(tmp_path, name):
    boxes = [(0, 0, 1, 1), (9, 9, 9, 9), (50, 9, 40, 60), (90, 90, 20, 20), (150, 50, 260, 130)]
    index = voc(tmp_path, *boxes, (20, 20, 90, 80), (10, 10, 70, 70, True)).index
    recipe = anchorscope.recipe(name, {"resize.short": 320, "resize.long": 320})
    expected = dense_rows(GroundTruth.of_item(index, 0), recipe)
    assert audited_rows(run_audit(index, recipe).per_object) == expected


def test_steps_of_ones_own_hold_for_every_format():
    stock, steps = anchorscope.recipe("mmdet-retinanet"), ["corners", "scale"]
    own = anchorscope.recipe(stock, {"loader.steps": steps})
    assert own.loader.steps_for("voc") == ("corners", "scale")
    assert differences(own, stock) == {"loader.steps": steps}
    both = anchorscope.recipe(own, {"loader.voc_steps": stock.loader.voc_steps})
    assert (
        anchorscope.recipe(stock, differences(both, stock)) == parse_recipe(to_toml(both)) == both
    )
    with pytest.raises(anchorscope.RecipeError, match=r"loader\.steps must place"):
        anchorscope.recipe(stock, {"loader.steps": ["voc-corners", "scale"]})


def test_a_recipe_saved_with_fewer_fields_gains_its_presets_loaders():
    stock = anchorscope.recipe(YOLO11)
    later = ("voc_steps", "yolo_steps", "min_box_side", "config_", "stock_network")
    lines = [line for line in to_toml(stock).splitlines() if not line.startswith(later)]
    saved = parse_recipe("\n".join(lines).replace('"second-stride"', "16"))
    assert (saved.loader, saved.matching.enlarge_under) == (stock.loader, 16)


@pytest.mark.parametrize(
    ("strides", "under", "positives"),
    [
        # The 1.9 px box about (101, 101) counts as 16×16, from 93 to 109. The points of stride 8 in
        # that are 100 and 108 each way, and of stride 16 there is 104.
        ([8, 16, 32], "second-stride", 4 + 1),
        # Here it counts as 8×8, from 97 to 105: 98 and 102, then 100, and then 104.
        ([4, 8, 16, 32], "second-stride", 4 + 1 + 1),
        ([4, 8, 16, 32], "first-stride", 4 + 1 + 1),
        ([4, 8, 16, 32], 0, 0),
        ([16], "second-stride", 1),
    ],
)
def test_yolo11_enlarges_small_boxes_to_its_second_stride(tmp_path, strides, under, positives):
    files = {"images/val/a.jpg": image((640, 640))}
    data = yolo(tmp_path, f"0 {101 / 640} {101 / 640} {1.9 / 640} {1.9 / 640}", **files)
    sizes = [[stride] for stride in strides]
    changes = {"levels.strides": strides, "shapes.sizes": sizes, "matching.enlarge_under": under}
    recipe = anchorscope.recipe(YOLO11, changes)
    assert len(anchorscope.assign(data, "val/a", recipe).positives) == positives
    assert anchorscope.audit(data.where("split=val"), recipe)["positives"].to_pylist() == [
        positives
    ]
