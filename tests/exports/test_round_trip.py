"""An export, opened again, differs from the edited dataset in nothing that its format can hold."""

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_mask

import anchorscope
from anchorscope.errors import EditError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NAMES = ["cat", "yes", "a: b #1", "../up", "007", "犬 <b>&", "{}"]
FILES = ["a.jpg", "a.png", "sub/a.jpg", "A.JPG", "b c.gif", ".d.bmp"]
POINTS = ["left_ear", "right_ear"]

numbers = st.integers(-20, 400).map(lambda number: number / 10)
boxes = st.tuples(numbers, numbers, *[st.integers(15, 300).map(lambda number: number / 10)] * 2)
kinds = st.sampled_from(["box", "polygon", "parts", "rle", "crowd", "ignored"])
objects = st.lists(st.tuples(st.integers(0, 2), boxes, kinds), max_size=4)
images = st.lists(
    st.tuples(st.sampled_from(["train", "val"]), st.sampled_from(FILES), objects),
    min_size=1,
    max_size=4,
    unique_by=lambda image: (image[0], image[1].lower()),
)
names = st.sampled_from(NAMES)
changes = st.one_of(
    *(
        st.fixed_dictionaries({key: own})
        for key, own in {
            "relabel": names,
            "remove": st.sampled_from(["images", "objects"]),
            "clip": st.just(True),
            "move_to": st.sampled_from(["train", "val", "test"]),
            "box": boxes,
            "add": st.tuples(names, boxes),
            "rename": st.tuples(names, names),
        }.items()
    )
)
edits = st.lists(st.tuples(changes, st.integers(0, 99)), max_size=4)
# Shrinking an example would write and open hundreds of datasets.
quick = settings(max_examples=6, phases=[Phase.generate], suppress_health_check=list(HealthCheck))


def annotation(category, box, kind, width):
    x, y, w, h = box
    own = {"category_id": 10 - category, "bbox": box, "keypoints": [x + 1, y + 1, 2, 0, 0, 0]}
    own |= {"iscrowd": int(kind == "crowd"), "ignore": int(kind == "ignored"), "quality": category}
    if kind == "polygon":
        own["segmentation"] = [[x, y, x + w, y, x + w / 2, y + h]]
    elif kind == "parts":
        first = [x, y, x + w / 3, y, x, y + h]
        own["segmentation"] = [first, [x + w, y, x + w / 2, y + h, x + w, y + h]]
    elif kind == "rle":
        pixels = np.zeros((40, width), np.uint8, order="F")
        pixels[5:30, 3:20], pixels[10 : 12 + category, 8:12], pixels[33, 25] = 1, 0, 1
        counts = coco_mask.encode(pixels)["counts"].decode()
        own |= {"segmentation": {"size": [40, width], "counts": counts}, "bbox": [3, 5, 23, 29]}
    return own


def write_coco(root, images, names):
    """Each image has a width of its own, by which it is known whatever it is renamed to."""
    categories = [{"id": 10 - k, "name": n, "keypoints": POINTS} for k, n in enumerate(names)]
    (root / "annotations").mkdir(parents=True)
    for split in {own[0] for own in images}:
        document = {"images": [], "annotations": [], "categories": categories}
        for width, (own, name, objects) in enumerate(images, 40):
            if own == split:
                (file := root / split / name).parent.mkdir(parents=True, exist_ok=True)
                Image.new("RGB", (width, 40), "grey").save(file)
                size = {"width": width, "height": 40}
                document["images"].append({"id": width, "file_name": name} | size)
                for each in objects:
                    ids = {"id": len(document["annotations"]), "image_id": width}
                    document["annotations"].append(annotation(*each, width) | ids)
        (root / f"annotations/instances_{split}.json").write_text(json.dumps(document))
    return root


def edited(path, edits):
    for change, place in edits:
        data = anchorscope.open(path, edited=True)
        of_object = "box" in change or "relabel" in change or change.get("remove") == "objects"
        of_object &= data.index.has_objects
        if ids := (data.objects if of_object else data.items)["id"].to_pylist():
            key = "object_id" if of_object else "id"
            with suppress(EditError):
                one = data.where(urlencode({key: ids[place % len(ids)]}))
                anchorscope.edit(data if "rename" in change else one, **change)
    return anchorscope.open(path, edited=True)


def contents(data):
    """Each image's split and its objects' rows, by its width."""
    index = data.index
    return {
        index.size_wh(row)[0]: (own["split"], index.objects_of(row).tolist())
        for row, own in enumerate(index.items.to_pylist())
    }


def corners(index, row, size_wh=None):
    x, y, w, h = index.boxes_xywh[row]
    return np.clip([x, y, x + w, y + h], 0, size_wh * 2) if size_wh else [x, y, x + w, y + h]


def pixels_of(index, row):
    mask = index.read_mask(row).mask
    return mask and mask.decode()


def compare(data, again, format, task):
    old, new = data.index, again.index
    expected, found = contents(data), contents(again)
    assert {key: own[0] for key, own in found.items()} == {k: own[0] for k, own in expected.items()}
    # A gap in the source's class indices has its number as its name.
    assert all(name in (*old.category_names, str(k)) for k, name in enumerate(new.category_names))
    for width, (_, rows) in expected.items():
        size_wh = None if format == "coco" else (width, 40)
        if size_wh:
            rows = [
                r for r in rows if np.ptp(corners(old, r, size_wh).reshape(2, 2), 0).min() > 0.01
            ]
        if format == "yolo":
            rows = [row for row in rows if not old.crowd[row]]
        if task == "pose":
            rows = [row for row in rows if old.keypoint_names[old.object_categories[row]]]
        for row, other in zip(rows, found[width][1], strict=True):
            assert new.objects["category"][other].as_py() == old.objects["category"][row].as_py()
            mask, points = pixels_of(old, row), old.read_keypoints(row).points
            if task == "segment" and mask is not None and mask.any():
                differing = (pixels_of(new, other) != mask).sum()
                assert differing <= 2 + 0.1 * mask.sum()  # clipping moves a polygon's vertices
            elif task != "segment" or mask is None:
                slack = 1 if format == "voc" else 1e-4
                np.testing.assert_allclose(
                    corners(new, other), corners(old, row, size_wh), 0, slack
                )
            if format == "voc":
                assert new.ignore[other] == (old.ignore[row] or old.crowd[row])
            if format == "coco":
                assert (new.crowd[other], new.ignore[other]) == (old.crowd[row], old.ignore[row])
                np.testing.assert_array_equal(pixels_of(new, other), mask)
                np.testing.assert_array_equal(new.read_keypoints(other).points, points)
            if task == "pose" and points is not None:
                points[((points[:, :2] < 0) | (points[:, :2] > size_wh)).any(axis=1)] = 0
                np.testing.assert_allclose(new.read_keypoints(other).points, points, 0, 1e-3)
    assert all(
        again.index.size_wh(row) == again.image(own).shape[1::-1]
        for row, own in enumerate(again.items["id"].to_pylist())
    )


def reopened(data, folder, zipped, **options):
    [out] = anchorscope.export(data, folder / ("out.zip" if zipped else "out"), **options)
    if zipped:
        shutil.unpack_archive(out, folder / "out")
    return anchorscope.open(folder / "out")


@pytest.mark.parametrize(
    ("source", "format", "task"),
    [
        ("coco", "coco", None),
        ("coco", "voc", None),
        *(("coco", "yolo", task) for task in ("detect", "segment", "pose")),
        ("yolo", "yolo", "pose"),
        ("yolo", "coco", None),
        ("voc", "voc", None),
        ("voc", "yolo", "detect"),
    ],
)
@quick
@given(images, st.lists(names, min_size=3, max_size=3, unique=True), edits, st.booleans())
def test_objects(source, format, task, images, names, edits, zipped):
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANCHORSCOPE_HOME", f"{name}/home")
        path = write_coco(Path(name, "coco"), images, names)
        if source != "coco":
            [path] = anchorscope.export(anchorscope.open(path), f"{name}/source", format=source)
        if len((data := edited(path, edits)).items):
            if task == "pose" and not data.index.has_keypoints:
                task = "detect"
            compare(
                data, reopened(data, Path(name), zipped, format=format, task=task), format, task
            )


@quick
@given(st.lists(st.integers(0, 2), min_size=2, max_size=6), edits, st.booleans())
def test_one_label_per_image(labels, edits, zipped):
    def labelled(data, rename=str):
        rows = data.items.to_pylist()
        return sorted(
            (data.image(e["id"])[0, 0, 0], e["split"], rename(e["category"])) for e in rows
        )

    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANCHORSCOPE_HOME", f"{name}/home")
        for shade, label in enumerate(labels):
            file = Path(
                name, "pets", ("train", "val")[shade % 2], ("cat", "yes", "007")[label], "a.png"
            )
            file = file.with_stem(f"{shade}") if file.exists() else file
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (12, 12), (shade, 0, 0)).save(file)
        if len((data := edited(Path(name, "pets"), edits)).items):
            again = reopened(data, Path(name), zipped, format="folders")
            safe = {"a: b #1": "a_ b #1", "../up": "_up", "犬 <b>&": "犬 _b_&"}
            assert labelled(again) == labelled(data, lambda own: safe.get(own, own))
