"""Rotated boxes, from each format that has them through every feature."""

import json
import math

import numpy as np
import pyarrow.csv
import pytest
from PIL import Image

import anchorscope
from anchorscope.geometry.clipping import clip_polygon
from anchorscope.geometry.rotated import UNIT_SQUARE, clip_corners, rotated_iou

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # the notes of exports

SIZE = (200, 100)
# 50 by 10, turned clockwise by the angle whose cosine is 0.8.
SHIP = [60, 20, 100, 50, 94, 58, 54, 28]
CROSSING = [54, 50, 94, 20, 100, 28, 60, 58]  # its mirror image, in the same upright box
RADIANS = math.acos(0.8)


def turned(x, y, w, h, degrees):
    points = complex(x, y) + (UNIT_SQUARE - 0.5) @ (w, h * 1j) * np.exp(1j * np.radians(degrees))
    return np.stack([points.real, points.imag], axis=1).ravel().tolist()


def put(file, text=None):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text) if text is not None else Image.new("RGB", SIZE).save(file)
    return file


def line(corners):
    return "0 " + " ".join(map(str, (np.reshape(corners, (-1, 2)) / SIZE).ravel()))


def yolo(root, *objects, settings="task: obb"):
    put(root / "images/val/a.png")
    put(root / "labels/val/a.txt", "\n".join(map(line, objects)))
    put(root / "data.yaml", f"val: images/val\nnames: [ship]\n{settings}")
    return anchorscope.open(root)


def coco(root, *members):
    put(root / "a.png")
    document = {
        "images": [{"id": 1, "file_name": "a.png", "width": 200, "height": 100}],
        "categories": [{"id": 1, "name": "ship"}],
        "annotations": [
            {"id": k, "image_id": 1, "category_id": 1, **own} for k, own in enumerate(members, 1)
        ],
    }
    return anchorscope.open(put(root / "instances.json", json.dumps(document)))


def voc(root, tags):
    put(root / "JPEGImages/a.jpg")
    size = "<size><width>200</width><height>100</height></size>"
    text = f"<annotation>{size}<object><name>ship</name>{tags}</object></annotation>"
    put(root / "Annotations/a.xml", text)
    return anchorscope.open(root)


DEGREES = math.degrees(RADIANS)
SOURCES = {
    "yolo": lambda root: yolo(root, SHIP, settings=""),
    "cvat-coco": lambda root: coco(
        root, {"bbox": [52, 34, 50, 10], "attributes": {"rotation": DEGREES}}
    ),
    "rolabelimg": lambda root: voc(
        root,
        f"<robndbox><cx>77</cx><cy>39</cy><w>50</w><h>10</h><angle>{RADIANS}</angle></robndbox>",
    ),
    "cvat-voc": lambda root: voc(
        root,
        "<bndbox><xmin>52</xmin><ymin>34</ymin><xmax>102</xmax><ymax>44</ymax></bndbox><attributes>"
        f"<attribute><name>rotation</name><value>{DEGREES}</value></attribute></attributes>",
    ),
}


def corners_of(data):
    return data.objects["corners"].to_pylist()


@pytest.mark.parametrize("source", SOURCES)
def test_each_format_gives_corners_and_the_box_around_them(tmp_path, source):
    data = SOURCES[source](tmp_path)

    [row] = data.objects.to_pylist()
    assert row["corners"] == pytest.approx(SHIP)
    assert [*row["bbox"], row["area"]] == pytest.approx([54, 20, 46, 38, 500])
    assert len(data.where("angle=36..37&aspect=0.19..0.21").objects) == 1


@pytest.mark.parametrize("format", ["coco", "voc", "yolo"])
@pytest.mark.parametrize("source", SOURCES)
def test_an_export_opens_with_the_same_corners(tmp_path, source, format):
    data = SOURCES[source](tmp_path / "source")
    anchorscope.export(data, tmp_path / "out", format=format)

    again = anchorscope.open(tmp_path / "out")
    np.testing.assert_allclose(corners_of(again), [SHIP], atol=1e-3)
    assert "moved" not in anchorscope.diff(data, again)["change"].to_pylist()


def test_voc_keeps_corners_that_are_no_rectangle(tmp_path):
    corners = [10, 10, 12, 40, 70, 50, 60, 15]
    anchorscope.export(yolo(tmp_path / "source", corners), tmp_path / "out", format="voc")

    np.testing.assert_allclose(corners_of(anchorscope.open(tmp_path / "out")), [corners])


@pytest.mark.parametrize(
    ("objects", "settings"),
    [
        ([SHIP], "task: segment"),
        ([SHIP, [1, 1, 9, 1, 9, 9]], ""),
        ([[10, 10, 90, 20, 60, 50, 40, 50]], ""),
        ([turned(50, 50, 20, 10, 0)], ""),
    ],
)
def test_other_polygons_of_four_points_stay_polygons(tmp_path, objects, settings):
    assert "corners" not in yolo(tmp_path, *objects, settings=settings).objects.column_names


def test_upright_and_faulty_records_beside_rotated_ones(tmp_path):
    box = {"bbox": [1, 2, 3, 4]}
    odd = [{"attributes": {"rotation": own}} for own in (0, "left", None)] + [{"corners": 4}]
    data = coco(
        tmp_path,
        *(box | own for own in odd),
        {"image_id": 9, "corners": CROSSING},
        {"corners": SHIP},
    )

    assert corners_of(data) == [None] * 4 + [SHIP]
    assert len(data.where("angle=-1..1").objects) == 4


def test_iou_agrees_with_clipping_to_a_rectangle():
    random = np.random.default_rng(0)
    boxes = np.reshape([turned(*random.integers(1, 9, 4), 15 * k) for k in range(300)], (-1, 4, 2))
    parts = [np.reshape(clip_polygon(own.tolist(), 6, 4), (-1, 2)).T for own in boxes]

    def area(x, y):
        return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2

    expected = [
        area(*part) / (area(*own.T) + 24 - area(*part))
        for own, part in zip(boxes, parts, strict=True)
    ]
    spin = np.array([[0.6, 0.8], [-0.8, 0.6]])
    for matrix in np.eye(2), spin:
        ious = rotated_iou(boxes[:, ::-1] @ matrix, UNIT_SQUARE * (6, 4) @ matrix)
        np.testing.assert_allclose(ious, expected, atol=1e-9)


def test_a_clipped_corner_slides_along_a_side():
    corners = np.reshape(SHIP, (4, 2)).astype(float)

    np.testing.assert_allclose(clip_corners(corners, (96, 100))[1], (96, 47))


def test_checks_go_by_the_rotated_shape(tmp_path):
    square = [turned(150, 50, 40, 40, degrees) for degrees in (1, 7)]  # their boxes' IoU is 0.83
    faulty = [10, 10, 30, 30, 30, 10, 10, 30], [10, 60, 20, 70, 30, 80, 40, 90]
    data = yolo(tmp_path, SHIP, CROSSING, *square, *faulty)

    found = {(row["code"], row["object"][-1]) for row in anchorscope.check(data).to_pylist()}
    assert found == {
        ("duplicate-object", "3"),
        ("crossed-corners", "4"),
        ("degenerate-corners", "5"),
    }


RESULTS = {
    "poly.json": lambda own: json.dumps(
        [{"image_id": "a", "category_id": 1, "score": 1, "poly": own}]
    ),
    "a.txt": lambda own: f"{line(own)} 0.9",
    "Task1_ship.txt": lambda own: f"a 0.9 {' '.join(map(str, own))}",
}


@pytest.mark.parametrize("name", RESULTS)
@pytest.mark.parametrize(
    ("corners", "iou"), [(CROSSING, 5 / 43), ([68, 26, 108, 56, 102, 64, 62, 34], 2 / 3)]
)
def test_predictions_are_matched_by_rotated_iou(tmp_path, name, corners, iou):
    yolo(tmp_path / "set", SHIP)
    data = anchorscope.open(
        tmp_path / "set", predictions=put(tmp_path / name, RESULTS[name](corners))
    )

    [row] = anchorscope.outcomes(data).to_pylist()
    assert row["iou"] == pytest.approx(iou)
    assert row["corners"] == pytest.approx(corners)


@pytest.mark.parametrize(
    ("corners", "kinds"),
    [(CROSSING, ["moved"]), (turned(77, 39, 50, 10, 90), ["moved"]), (SHIP[2:] + SHIP[:2], [])],
)
def test_a_turn_is_a_move(tmp_path, corners, kinds):
    changes = anchorscope.diff(yolo(tmp_path / "old", SHIP), yolo(tmp_path / "new", corners))

    assert changes["change"].to_pylist() == kinds


def test_a_table_has_the_angle_and_the_corners(tmp_path):
    anchorscope.export(yolo(tmp_path / "set", SHIP), tmp_path / "objects.csv")

    [row] = pyarrow.csv.read_csv(tmp_path / "objects.csv").to_pylist()
    assert [row["angle"], row["x2"], row["y4"]] == pytest.approx([DEGREES, 100, 28])


def test_an_export_lists_the_turns_that_it_loses(tmp_path):
    with pytest.warns(UserWarning, match="upright box stands in for 1 rotated box"):
        anchorscope.export(yolo(tmp_path / "set", SHIP), tmp_path / "out", task="detect")


def test_tiles_have_their_own_corners(tmp_path):
    data = yolo(tmp_path / "set", np.add(SHIP, [90, 0] * 4))
    recipe = anchorscope.recipe("ultralytics-yolo11-obb", {"tiling.size": 100})
    anchorscope.export(data, tmp_path / "out", recipe, format="coco", tiled=True)

    assert pytest.approx(np.add(SHIP, [-10, 0] * 4)) in corners_of(
        anchorscope.open(tmp_path / "out")
    )


@pytest.mark.parametrize("format", ["coco", "voc", "yolo"])
@pytest.mark.parametrize("source", SOURCES)
def test_a_moved_box_takes_its_corners_along(tmp_path, source, format):
    data = SOURCES[source](tmp_path / "set")
    anchorscope.edit(data, box=(64, 20, 92, 76))
    edited = anchorscope.open(data.selection.workspace.source.path, edited=True)
    anchorscope.export(edited, tmp_path / "out", format=format)

    for each in edited, anchorscope.open(tmp_path / "out"):
        np.testing.assert_allclose(
            corners_of(each), [[76, 20, 156, 80, 144, 96, 64, 36]], atol=1e-3
        )


@pytest.mark.parametrize("box", [(64, 20, 92, 38), (54, 20, 20, 70)])
def test_a_stretched_box_stays_a_rectangle_at_its_angle(tmp_path, box):
    anchorscope.edit(yolo(tmp_path / "set", SHIP), box=box)
    edited = anchorscope.open(tmp_path / "set", edited=True)
    [points] = edited.index.corners @ (1, 1j)
    sides = np.roll(points, -1) - points
    np.testing.assert_allclose(sides / abs(sides), (0.8 + 0.6j) * 1j ** np.arange(4), atol=1e-6)
    np.testing.assert_allclose(points.mean(), complex(box[0] + box[2] / 2, box[1] + box[3] / 2))
    assert max(edited.index.boxes_xywh[0, 2:] / box[2:]) == pytest.approx(1)


def test_ships_side_by_side_are_each_a_missing_label(tmp_path):
    """Their upright boxes have an IoU of 0.64, though the ships do not touch."""
    known = [turned(10 + 8 * k, 50, 80, 4, 88) for k in range(12)]
    yolo(tmp_path / "set", *known)
    ships = *known, turned(150, 50, 80, 4, 45), turned(157, 43, 80, 4, 45)
    rows = [{"image_id": "a", "category_id": 1, "score": 0.95, "poly": each} for each in ships]
    results = put(tmp_path / "poly.json", json.dumps(rows))
    issues = anchorscope.label_issues(anchorscope.open(tmp_path / "set", predictions=results))
    assert issues["kind"].to_pylist() == ["missing-label"] * 2


def test_clipped_and_accepted_boxes_are_around_their_corners(tmp_path):
    yolo(tmp_path / "set", np.add(SHIP, [104, 0] * 4))
    results = put(tmp_path / "poly.json", RESULTS["poly.json"](CROSSING))
    data = anchorscope.open(tmp_path / "set", predictions=results)
    anchorscope.edit(data, clip=True)
    anchorscope.edit(data.where("outcome=false-positive"), accept=True)

    edited = anchorscope.open(tmp_path / "set", edited=True)
    np.testing.assert_allclose(corners_of(edited), [[164, 20, 200, 47, 198, 58, 158, 28], CROSSING])
    np.testing.assert_allclose(edited.index.boxes_xywh, [[158, 20, 42, 38], [54, 20, 46, 38]])


def test_a_picture_shows_the_turned_outline(tmp_path):
    data = yolo(tmp_path / "set", SHIP)
    anchorscope.export(data, tmp_path / "a.png", item_id="val/a", layers="boxes", scale=1)

    drawn = np.asarray(Image.open(tmp_path / "a.png").convert("RGB")).any(axis=2)
    assert drawn[35, 80]
    assert not drawn[18:23, 95:103].any()


def test_candidates_are_the_points_inside_the_rotated_box(tmp_path):
    data = yolo(tmp_path, SHIP, turned(150, 50, 60, 1, 60), turned(20, 80, 20, 0.3, 10))
    scale, expected = 1024 / 200, []
    for x, y, w, h, degrees in (77, 39, 50, 10, DEGREES), (150, 50, 60, 16 / scale, 60):
        axes = [np.arange(stride / 2, 1024, stride) for stride in (8, 16, 32)]
        points = np.concatenate([np.add.outer(own, 1j * (own - 256)).ravel() for own in axes])
        level = (points / scale - complex(x, y)) * np.exp(-1j * np.radians(degrees))
        expected.append(int(((abs(level.real) <= w / 2) & (abs(level.imag) <= h / 2)).sum()))

    audit = anchorscope.audit(data)
    assert audit["positives"].to_pylist() == [*expected, 0]
    assert audit["verdict"].to_pylist() == ["matched", "matched", "dropped"]
    assert data.where("input_height=51..52").objects["id"].to_pylist() == ["val/a/0"]
    assert data.where("input_side=5..6").objects["id"].to_pylist() == ["val/a/1"]
    viewed = anchorscope.assign(data, "val/a", "ultralytics-yolo11-obb").assignment
    assert viewed.positive_counts.tolist() == [*expected, 0]
    with pytest.raises(anchorscope.AnchorscopeError, match="not simulated for rotated boxes"):
        anchorscope.simulate(data, "ultralytics-yolo11-obb")
