"""labelme, CVAT, VIA and Label Studio. Images are 200×100, and the values are worked by hand."""

import base64
import io
import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_mask

import anchorscope
from anchorscope.formats.sidecar_labels.labels import Label
from tests.formats.sidecar_samples import image, places, splits, write


def opened(root, files, name="", **options):
    texts = {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in files.items()}
    return anchorscope.open(write(root, texts) / name, **options)


def boxes(data):
    rows = data.objects.to_pylist()
    return [(row["category"], [round(value, 2) for value in row["bbox"]]) for row in rows]


def corners(data, row):
    record = json.loads(data.index.record(data.index.objects["record"][row].as_py()))
    return np.round(record["corners"], 6).tolist()


def values(data, name):
    return data.column(f"attr.{name}").to_pylist()


def shape(label, kind, *points, **more):
    return {"label": label, "points": points, "group_id": None, "shape_type": kind, **more}


def labelme(*shapes, **more):
    size = {"imageHeight": 100, "imageWidth": 200}
    return {"version": "5.4.1", "flags": {}, "shapes": shapes, "imageData": None, **size, **more}


CAT = shape("cat", "rectangle", [80, 50], [20, 10])
SQUARES = [[[x, 0], [x + 10, 0], [x + 10, 10], [x, 10]] for x in (0, 30)]


def in_base64(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def test_labelme_shapes(tmp_path):
    shapes = [
        CAT | {"flags": {"asleep": True}, "description": "grey"},
        shape("ball", "circle", [50, 50], [53, 54]),
        shape("lane", "linestrip", [10, 20], [50, 20]),
        shape("nest", "point", [5, 6]),
        shape("ship", "rotation", [20, 0], [40, 20], [30, 30], [10, 10], difficult=True),
        shape("spot", "mask", [7, 8], [8, 9], mask=in_base64(np.uint8([[0, 1], [1, 1]]))),
        {"label": "old", "points": [[0, 0], [10, 0], [0, 10]]},
    ]
    data = opened(tmp_path, {"a.jpg": None, "a.json": labelme(*shapes), "b.jpg": None})
    assert (data.format, len(data), places(data)) == ("labelme", 2, [])
    assert boxes(data) == [
        ("cat", [20, 10, 60, 40]),
        ("ball", [45, 45, 10, 10]),
        ("lane", [10, 19.5, 40, 1]),
        ("nest", [4.5, 5.5, 1, 1]),
        ("ship", [10, 0, 30, 30]),
        ("spot", [7, 8, 2, 2]),
        ("old", [0, 0, 10, 10]),
    ]
    areas = [2400, math.pi * 25, 80, 1, 400, 3, 50]
    assert data.objects["area"].to_pylist() == pytest.approx(areas)
    assert data.objects["ignore"].to_pylist() == [False] * 4 + [True, False, False]
    assert data.mask("a/2").sum() == 80
    assert data.keypoints("a/3").tolist() == [[5, 6, 2]]
    assert corners(data, 4) == [20, 0, 40, 20, 30, 30, 10, 10]
    assert np.argwhere(data.mask("a/5")).tolist() == [[8, 8], [9, 7], [9, 8]]
    assert (values(data, "asleep")[0], values(data, "description")[0]) == (True, "grey")
    assert not data.source.alternatives


def test_a_group_is_one_object_with_its_parts_and_keypoints(tmp_path):
    def point(name, x, group):
        return shape(name, "point", [x, 20], group_id=group)

    parts = [shape("sofa", "polygon", *square, group_id=0) for square in SQUARES]
    first = [point("eye", 30, 1), CAT | {"group_id": 1}]
    second = [CAT | {"group_id": 1}, point("tail", 70, 1), point("eye", 31, 1)]
    herd = [CAT | {"group_id": 2}] * 2
    files = {"a.json": labelme(*parts, *first), "b.json": labelme(*second, *herd)}
    data = opened(tmp_path, files | {"a.jpg": None, "b.jpg": None})
    assert boxes(data) == [("sofa", [0, 0, 40, 10]), *[("cat", [20, 10, 60, 40])] * 4]
    assert data.mask("a/0").sum() == 200
    assert data.categories["keypoints"].to_pylist() == [["eye", "tail"], []]
    assert data.keypoints("a/1").tolist() == [[30, 20, 2], [0, 0, 0]]
    assert data.keypoints("b/0").tolist() == [[31, 20, 2], [70, 20, 2]]


def test_labelme_image_inside_the_file(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8)
    document = {"imageData": in_base64(pixels), "imagePath": "..\\gone\\x.png", "shapes": []}
    data = opened(tmp_path / "set", {"a.json": document, "b.json": labelme(CAT)})
    assert (data.image("a") == pixels).all()
    assert (pickle.loads(pickle.dumps(data)).image("a") == pixels).all()
    found = anchorscope.check(data).to_pylist()
    assert [(each["code"], each["item"]) for each in found] == [("missing-image", "b")]


def test_labelme_image_path_decides_only_without_an_image_of_the_stem(tmp_path):
    files = {
        "labels/a.json": labelme(CAT, imagePath="other.jpg"),
        "labels/b.json": labelme(CAT, imagePath="..\\images\\other.jpg"),
    }
    data = opened(tmp_path, files | {"images/a.jpg": None, "images/other.jpg": None})
    assert data.items["file_name"].to_pylist() == ["images/a.jpg", "images/other.jpg"]


def test_bad_labelme_records_leave_the_rest(tmp_path):
    bad = [shape("cat", "polygon", [0, 0], [1, 1]), shape("cat", "rectangle", [0, "x"], [1, 1]), 7]
    files = {"a.json": labelme(CAT, *bad), "b.json": '{"shapes": [{"label": "c'}
    data = opened(tmp_path, files | {"a.jpg": None, "b.jpg": None})
    assert boxes(data)[0] == ("cat", [20, 10, 60, 40])
    assert sorted(places(data)) == [
        ("bad-record", "a.json", None),
        *[("invalid-box", "a.json", None)] * 2,
        ("unreadable-file", "b.json", None),
    ]
    assert str(tmp_path) not in str(data.findings["message"])


def test_tags_are_the_classes_where_there_are_no_objects(tmp_path):
    files = {f"{name}.json": labelme(flags={name: True, "bird": False}) for name in ("cat", "dog")}
    data = opened(tmp_path, files | {"cat.jpg": None, "dog.jpg": None, "new.jpg": None})
    assert data.items["category"].to_pylist() == ["cat", "dog", None]


def test_folders_that_were_labelled_one_by_one_are_one_dataset(tmp_path):
    own = {"jpg": None, "json": labelme(CAT)}
    data = opened(tmp_path, {f"day{k}/a.{end}": own[end] for k in (1, 2) for end in own})
    assert data.items["id"].to_pylist() == ["day1/a", "day2/a"]
    assert not data.source.alternatives


def test_labelme_and_its_yolo_export_keep_their_own_folders(tmp_path):
    export = {"yolo/images/a.jpg": None, "yolo/labels/a.txt": "0 0.5 0.5 0.2 0.2"}
    data = opened(tmp_path, {"a.jpg": None, "a.json": labelme(CAT)} | export)
    assert (data.format, len(data)) == ("labelme", 1)
    assert [file.name for file in data.source.alternatives] == ["a.txt"]
    assert anchorscope.open(tmp_path / "yolo").format == "yolo"
    data = opened(tmp_path, {"a.txt": "0 0.5 0.5 0.2 0.2"})
    assert data.format == "yolo"
    assert tmp_path / "a.json" in data.source.alternatives
    assert anchorscope.open(tmp_path / "a.json").format == "labelme"


def cvat(body, labels=""):
    meta = f"<meta><task><labels>{labels}</labels></task></meta>"
    return f"<annotations>\n<version>1.1</version>{meta}\n{body}</annotations>"


def frame(body, name="a.jpg", more=""):
    return f'<image id="0" name="{name}" width="200" height="100" {more}>\n{body}</image>'


BOX = '<box label="cat" occluded="1" xtl="20" ytl="10" xbr="80" ybr="50"/>'


def test_cvat_shapes(tmp_path):
    body = """<box label="cat" occluded="0" xtl="20" ytl="30" xbr="80" ybr="50" rotation="90.00">
    <attribute name="colour">red</attribute></box>
    <ellipse label="egg" cx="50" cy="50" rx="20" ry="10" rotation="90"/>
    <mask label="spot" rle="1, 3, 2" left="7" top="8" width="3" height="2" group_id="4"/>
    <polygon label="spot" points="30,0;40,0;40,10;30,10" group_id="4"/>
    <points label="tips" points="1,2;5,8"/>
    <box label="cat" xtl="1" ytl="1" xbr="x" ybr="5"/>
    <tag label="night"/>"""
    data = opened(tmp_path, {"images/a.jpg": None, "annotations.xml": cvat(frame(body))})
    assert boxes(data)[:4] == [
        ("cat", [40, 10, 20, 60]),
        ("egg", [40, 30, 20, 40]),
        ("spot", [7, 0, 33, 10]),
        ("tips", [1, 2, 4, 6]),
    ]
    assert corners(data, 0) == [60, 10, 60, 70, 40, 70, 40, 10]
    assert np.argwhere(data.mask("a/2")[:, :20]).tolist() == [[8, 8], [8, 9], [9, 7]]
    assert data.objects["area"][2].as_py() == 103
    assert data.keypoints("a/3").tolist() == [[1, 2, 2], [5, 8, 2]]
    assert (values(data, "colour")[0], values(data, "occluded")[0]) == ("red", False)
    assert len(data.where("attr.tags=night")) == 1
    assert places(data) == [("invalid-box", "annotations.xml", 10)]


def test_cvat_skeleton(tmp_path):
    drawing = (
        '&lt;line data-node-from="3" data-node-to="1"&gt;&lt;/line&gt;'
        '&lt;circle data-node-id="1" data-label-name="head"&gt;&lt;/circle&gt;'
        '&lt;circle data-node-id="3" data-label-name="foot"&gt;&lt;/circle&gt;'
    )
    labels = f"<label><name>person</name><svg>{drawing}</svg></label>"
    for name in ("head", "hand", "foot"):
        labels += f"<label><name>{name}</name><parent>person</parent></label>"
    body = """<skeleton label="person"><points label="foot" occluded="1" points="30,90"/>
    <points label="hand" outside="1" points="0,0"/>
    <points label="head" points="20,10"/></skeleton>"""
    data = opened(tmp_path, {"a.jpg": None, "a.xml": cvat(frame(body), labels)})
    assert boxes(data) == [("person", [20, 10, 10, 80])]
    assert data.keypoints("a/0").tolist() == [[20, 10, 2], [0, 0, 0], [30, 90, 1]]
    assert data.categories["skeleton"].to_pylist() == [[[2, 0]]]


def test_cvat_subsets_are_splits_with_their_own_images(tmp_path):
    subsets = {"Train": (200, 100), "Validation": (100, 50), "extra": (50, 25)}
    body = "".join(frame(BOX, more=f'subset="{name}"') for name in subsets)
    files = {f"images/{name}/a.jpg": image(size) for name, size in subsets.items()}
    data = opened(tmp_path, files | {"annotations.xml": cvat(body)})
    assert splits(data) == {"train": 1, "validation": 1, "extra": 1}
    assert data.items["file_name"].to_pylist() == list(files)


def test_cvat_tracks_are_read_frame_by_frame(tmp_path):
    shapes = [BOX.replace('label="cat"', f'frame="{k}" outside="{k // 8}"') for k in (7, 8)]
    track = f'<track id="3" label="dog">{"".join(shapes)}</track>'
    data = opened(tmp_path, {"images/frame_000007.PNG": None, "annotations.xml": cvat(track)})
    assert (boxes(data), values(data, "track")) == ([("dog", [20, 10, 60, 40])], [3])
    assert data.image("frame_000007").shape == (100, 200, 3)


def test_a_broken_file_of_one_split_leaves_the_others(tmp_path):
    files = {"train.xml": cvat(frame(BOX)), "val.xml": cvat("<image"), "a.jpg": None}
    assert places(opened(tmp_path, files)) == [("unreadable-file", "val.xml", None)]
    with pytest.raises(anchorscope.DatasetError, match=r"val\.xml: line 3: this is not valid XML"):
        anchorscope.open(tmp_path / "val.xml")


RECT = {"name": "rect", "x": 20, "y": 10, "width": 60, "height": 40}


def via(*regions, name="a.jpg"):
    listed = [{"shape_attributes": form, "region_attributes": own} for form, own in regions]
    return {f"{name}9": {"filename": name, "size": 9, "regions": listed, "file_attributes": {}}}


def via_files():
    [record] = via((RECT, {"species": "cat"})).values()
    header = "#filename,file_size,file_attributes,region_shape_attributes,region_attributes\n"
    cell = json.dumps(RECT).replace('"', '""')
    yield "via.json", {"k": record | {"regions": {"0": record["regions"][0]}}}
    yield "annotations.json", {"k": record}
    yield "project.json", {"_via_settings": {}, "_via_img_metadata": {"k": record}}
    cells = ["a.jpg", "9", '"{}"', f'"{cell}"', '"{""species"":""cat""}"']
    yield "via.csv", header + ",".join(cells)
    yield "excel.csv", header.replace(",", ";") + ";".join(cells) + ";\r\n;;;;\r\n"
    yield (
        "three.json",
        {
            "project": {"pname": "pets"},
            "attribute": {"1": {"aname": "species", "options": {"0": "dog", "1": "cat"}}},
            "file": {"5": {"fid": 5, "fname": "a.jpg", "type": 2}},
            "metadata": {"x": {"vid": "2", "z": [], "xy": [2, 20, 10, 60, 40], "av": {"1": "1"}}},
            "view": {"2": {"fid_list": [5]}},
        },
    )


@pytest.mark.parametrize(("name", "content"), list(via_files()))
def test_every_version_of_via(tmp_path, name, content):
    for path in ("", name):
        data = opened(tmp_path, {name: content, "a.jpg": None}, path)
        assert (data.format, boxes(data), places(data)) == ("via", [("cat", [20, 10, 60, 40])], [])
        assert data.items.select(["width", "height"]).to_pylist() == [{"width": 200, "height": 100}]


def test_via_shapes(tmp_path):
    forms = [
        {"name": "polygon", "all_points_x": [0, 10, 0], "all_points_y": [0, 0, 20]},
        {"name": "circle", "cx": 50, "cy": 50, "r": 5},
        {"name": "ellipse", "cx": 50, "cy": 50, "rx": 20, "ry": 10, "theta": math.pi / 2},
        {"name": "extreme_circle", "all_points_x": [45, 53, 50], "all_points_y": [50, 54, 45]},
        {"name": "polygon", "all_points_x": [0, 10, 0], "all_points_y": [0, 0]},
    ]
    data = opened(tmp_path, {"via.json": via(*((form, {}) for form in forms)), "a.jpg": None})
    wanted = [[0, 0, 10, 20], [45, 45, 10, 10], [40, 30, 20, 40], [45, 45, 10, 10]]
    assert boxes(data)[:4] == [("object", box) for box in wanted]
    assert places(data) == [("invalid-box", "via.json", None)]


@pytest.mark.parametrize(
    ("attributes", "names", "codes"),
    [
        ([{"pose": "up", "Type": {"cat": True}}, {"pose": "up", "Type": "dog"}], "cat dog", []),
        ([{"cat": "1", "dog": ""}, {"cat": "", "dog": "1"}], "cat dog", []),
        ([{"a": "x", "pet": "cat"}, {"pet": "dog"}], "cat dog", ["class-attribute"]),
        ([{"note": "blurred"}, {}, {}], "object object object", []),
        ([{"name": "cat"}, {}], "cat unknown category", ["unknown-category"]),
    ],
)
def test_which_attribute_of_via_is_the_class(tmp_path, attributes, names, codes):
    data = opened(tmp_path, {"via.json": via(*((RECT, own) for own in attributes)), "a.jpg": None})
    assert " ".join(data.objects["category"].to_pylist()) == names
    assert data.findings["code"].to_pylist() == codes


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("C:\\Users\\x\\left\\my photo.jpg", "images/left/my photo.jpg"),
        ("https://example.com/right/my%20photo.jpg?token=1", "images/right/my photo.jpg"),
        ("/data/local-files/?d=set/left/my%20photo.jpg", "images/left/my photo.jpg"),
        ("/data/upload/3/3f2a9c1e-one_more.JPG", "images/one more.jpg"),
        ("my photo.jpg", "my photo.jpg"),  # two fit equally, so neither is taken
    ],
)
def test_named_images_are_found(tmp_path, name, file):
    photos = ("images/left/my photo.jpg", "images/right/my photo.jpg", "images/one more.jpg")
    data = opened(tmp_path, {"via.json": via(name=name), **dict.fromkeys(photos)})
    assert data.items["file_name"].to_pylist() == [file]


def test_a_split_never_takes_the_image_of_another(tmp_path):
    files = {f"{split}/via.json": via((RECT, {})) for split in ("train", "val")}
    data = opened(tmp_path, files | {"train/a.jpg": None, "val/b.jpg": None})
    assert splits(data) == {"train": 1, "val": 1}
    assert data.items["file_name"].to_pylist() == ["train/a.jpg", "a.jpg"]
    assert places(data) == [("missing-size", "val/via.json", None)]
    assert splits(anchorscope.open(tmp_path / "val")) == {"val": 1}
    data = opened(tmp_path, {"val/a.jpg": None})
    assert data.items["file_name"].to_pylist() == ["train/a.jpg", "val/a.jpg"]


def test_images_may_be_given_apart(tmp_path):
    write(tmp_path, {"photos/a.jpg": image((90, 60))})
    data = opened(tmp_path / "set", {"via.json": via((RECT, {}))}, images=tmp_path / "photos")
    assert data.image("a").shape == (60, 90, 3)


def result(id, control="label", **value):
    size = {"original_width": 200, "original_height": 100}
    return {"id": id, "from_name": control, "value": value, **size}


def task(*results, **more):
    data = {"image": "/data/upload/1/3f2a9c1e-a.jpg", "camera": "north"}
    return {"id": 1, "annotations": [{"result": results}], "data": data, **more}


PERCENT = {"x": 10, "y": 10, "width": 30, "height": 40}


def brush(*blocks):
    """A block is a run, as (length, value), or a list of single values."""
    bits = f"{200 * 100 * 4:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    for block in blocks:
        if isinstance(block, tuple):
            bits += f"111{block[0] - 1:016b}{block[1]:08b}"
        else:
            bits += f"000{len(block) - 1:03b}" + "".join(f"{value:08b}" for value in block)
    return [int(bits[k : k + 8].ljust(8, "0"), 2) for k in range(0, len(bits), 8)]


def test_label_studio_shapes(tmp_path):
    # Pixels 203 and 204 are painted, and 205 has a colour but no alpha.
    rle = brush((203 * 4, 0), (8, 255), [9, 9, 9, 0], (40000, 0), (80000 - 40824, 0))
    results = [
        result("a", **PERCENT, rectanglelabels=["cat"]),
        result("a", "mood", **PERCENT, choices=["calm"]),
        result("b", x=50, y=10, width=10, height=40, rotation=90, rectanglelabels=["ship"]),
        result("c", points=[[0, 0], [10, 0], [0, 10]], polygonlabels=["roof"]),
        result("d", x=50, y=50, radiusX=10, radiusY=10, ellipselabels=["egg"]),
        result("e", x=15, y=20, width=0.3, keypointlabels=["eye"]) | {"parentID": "a"},
        result("f", format="rle", rle=rle, brushlabels=["spot"]),
        result("g", x=10, y=50, width=30, height=-40, rectanglelabels=["dog"]),
        result("h", format="rle", rle=rle[:-3], brushlabels=["spot"]),
        result("i", "weather", choices=["rain"]),
        {"type": "relation", "from_id": "a", "to_id": "b"},
    ]
    data = opened(tmp_path, {"project.json": [task(*results)], "images/a.jpg": None})
    assert boxes(data)[:6] == [
        ("cat", [20, 10, 60, 40]),
        ("ship", [60, 10, 40, 20]),
        ("roof", [0, 0, 20, 10]),
        ("egg", [80, 40, 40, 20]),
        ("spot", [3, 1, 2, 1]),
        ("dog", [20, 10, 60, 40]),
    ]
    assert corners(data, 1) == [100, 10, 100, 30, 60, 30, 60, 10]
    assert data.keypoints("a/0").tolist() == [[30, 20, 2]]
    assert [values(data, key)[0] for key in ("mood", "weather", "camera")] == [
        "calm",
        "rain",
        "north",
    ]
    assert places(data) == [("invalid-box", "project.json", None)]


def test_label_studio_shows_one_annotation_of_a_task(tmp_path):
    def annotation(name, **more):
        return {"result": [result("a", **PERCENT, rectanglelabels=[name])], **more}

    done = [annotation("cat"), annotation("dog"), annotation("cow", was_cancelled=True)]
    data = opened(tmp_path / "last", {"a.json": [task(annotations=done), {"data": {}}]})
    assert data.objects["category"].to_pylist() == ["dog"]
    assert data.findings["code"].to_pylist() == ["bad-record", "several-annotations"]
    done[0]["ground_truth"] = True
    data = opened(tmp_path / "truth", {"a.json": [task(annotations=done)]})
    assert data.objects["category"].to_pylist() == ["cat"]


def test_label_studio_json_min(tmp_path):
    box = PERCENT | {"rotation": 0, "original_width": 200, "original_height": 100}
    row = {"ocr": "s3://bucket/a.jpg", "id": 1, "annotator": 1, "lead_time": 2.5}
    rows = [row | {"bbox": [box, box], "label": [box | {"labels": [n]} for n in ("cat", "dog")]}]
    data = opened(tmp_path / "boxes", {"min.json": rows, "a.jpg": None})
    assert boxes(data) == [("cat", [20, 10, 60, 40]), ("dog", [20, 10, 60, 40])]
    data = opened(tmp_path / "choices", {"min.json": [row | {"choice": "cat"}], "a.jpg": None})
    assert data.items["category"].to_pylist() == ["cat"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(-4, 6), st.integers(-4, 6))
def test_a_patch_is_encoded_as_pycocotools_encodes_the_whole_mask(seed, left, top):
    patch = np.random.default_rng(seed).random((4, 3)) < 0.7
    canvas = np.zeros((20, 20), np.uint8)
    canvas[top + 4 : top + 8, left + 4 : left + 7] = patch
    label = Label("a", {})
    label.set_mask(patch, (5, 3), left, top)
    wanted = coco_mask.encode(np.asfortranarray(canvas[4:7, 4:9]))
    assert label.record["segmentation"] == {"size": [3, 5], "counts": wanted["counts"].decode()}


def replaced(value, rng):
    """Return JSON in which about one value in twelve has another type."""
    if rng.random() < 0.08:
        return [None, "x", -1, 1e300, [], [[]], {}, {"a": {}}, True][rng.integers(9)]
    if isinstance(value, dict):
        return {key: replaced(own, rng) for key, own in value.items()}
    return [replaced(own, rng) for own in value] if isinstance(value, list | tuple) else value


@pytest.mark.parametrize(
    "document",
    [
        labelme(CAT | {"group_id": 1}, shape("a", "mask", [0, 0], [1, 1], mask="", group_id=1)),
        *(content for name, content in via_files() if name.endswith(".json")),
        [
            task(
                result("a", **PERCENT, labels=["cat"]), result("b", choices=["x"], taxonomy=[["y"]])
            )
        ],
        [
            {
                "image": "a.jpg",
                "lead_time": 1,
                "label": [PERCENT],
                "tag": [{"rle": [1], "points": []}],
            }
        ],
    ],
)
def test_values_of_the_wrong_type_never_crash(tmp_path, document):
    rng = np.random.default_rng(0)
    for attempt in range(12):
        files = {"a.json": json.dumps(replaced(document, rng)), "a.jpg": None}
        try:
            assert len(opened(tmp_path / str(attempt), files)) == 1
        except anchorscope.DatasetError as error:
            assert str(error).startswith(str(tmp_path))  # noqa: PT017


@pytest.mark.parametrize("suffix", ["", ".json"])
@pytest.mark.parametrize("of_tasks", [False, True])
def test_label_studios_target_storage(tmp_path, suffix, of_tasks):
    def stored(id, name, x):
        value = {"x": x, "y": 10, "width": 30, "height": 40, "rectanglelabels": ["cat"]}
        annotation = {"result": [{"id": "r", "value": value, "from_name": "label"}]}
        task = {"id": id, "data": {"image": f"s3://bucket/{name}.jpg"}}
        return task | {"annotations": [annotation]} if of_tasks else annotation | {"task": task}

    files = {"2": stored(1, "a", 50), "10": stored(1, "a", 10), "3": stored(2, "b", 20), "40": "{"}
    files = {f"annotations/{name}{suffix}": own for name, own in files.items()}
    data = opened(tmp_path, files | {"images/a.jpg": None, "images/b.jpg": None})
    assert data.format == "label-studio"
    assert boxes(data) == [("cat", [20, 10, 60, 40]), ("cat", [40, 10, 60, 40])]
    assert {code for code, *_ in places(data)} == {"several-annotations", "unreadable-file"}
