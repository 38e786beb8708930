"""The demo datasets, checked through readers that share no code with the writers."""

import gzip
import struct
from collections import Counter
from itertools import combinations
from pathlib import Path
from random import Random

import numpy as np
import pytest
from PIL import Image, ImageChops
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

import anchorscope
from anchorscope.formats.demo import write_demo
from anchorscope.formats.demo.aerial import Town
from anchorscope.formats.demo.coco import segment
from anchorscope.formats.demo.drawing import DAY, box, ring
from anchorscope.formats.demo.figures import CATEGORIES
from anchorscope.formats.demo.stage import Stage

# pycocotools' decoder predates NumPy 2's `copy` keyword.
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_demo(folder)
    return folder


@pytest.fixture(scope="module")
def splits(demo):
    folder = demo / "demo-scenes" / "annotations"
    return {split: COCO(folder / f"instances_{split}.json") for split in ("train", "val")}


def contents(folder: Path) -> dict[Path, bytes]:
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def decode(segmentation, height, width):
    if isinstance(segmentation, list):
        return coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(segmentation, height, width)))
    if isinstance(segmentation["counts"], list):
        segmentation = coco_mask.frPyObjects(segmentation, height, width)
    return coco_mask.decode(segmentation)


def nearest_neighbour_accuracy(train, train_labels, test, test_labels):
    train, test = (images.reshape(len(images), -1).astype(np.float32) for images in (train, test))
    distances = (train**2).sum(axis=1) - 2 * test @ train.T
    return (train_labels[distances.argmin(axis=1)] == test_labels).mean()


@pytest.mark.exhaustive
def test_a_second_run_writes_the_same_datasets(demo, tmp_path):
    written = write_demo(tmp_path)

    names = ["demo", "demo-scenes", "demo-colour", "demo-digits", "demo-drone"]
    assert written == [tmp_path / name for name in names]
    assert contents(tmp_path) == contents(demo)


def test_image_records_describe_the_images(demo, splits):
    for split, coco in splits.items():
        folder = demo / "demo-scenes" / split
        (licence,) = coco.dataset["licenses"]
        assert licence["name"] == "CC0 1.0"
        assert "synthetic" in coco.dataset["info"]["description"].lower()
        assert {p.name for p in folder.iterdir()} == {i["file_name"] for i in coco.imgs.values()}
        for record in coco.imgs.values():
            assert record["license"] == licence["id"]
            with Image.open(folder / record["file_name"]) as image:
                assert image.format == "JPEG"
                assert image.size == (record["width"], record["height"])


@pytest.mark.parametrize("table", ["images", "annotations"])
def test_ids_are_unique_across_splits(splits, table):
    ids = [record["id"] for coco in splits.values() for record in coco.dataset[table]]

    assert len(ids) == len(set(ids))


def test_every_category_occurs_in_both_splits(splits):
    for coco in splits.values():
        assert {a["category_id"] for a in coco.anns.values()} == set(coco.cats)


def test_boxes_and_areas_are_those_of_the_decoded_masks(splits):
    for coco in splits.values():
        for annotation in coco.anns.values():
            mask = coco.annToMask(annotation)
            xs, ys = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
            assert annotation["bbox"] == [xs[0], ys[0], np.ptp(xs) + 1, np.ptp(ys) + 1]
            assert annotation["area"] == mask.sum()


def test_no_object_reaches_the_edge_of_its_image(splits):
    for coco in splits.values():
        for annotation in coco.anns.values():
            image = coco.imgs[annotation["image_id"]]
            x, y, width, height = annotation["bbox"]
            assert 0 < x < x + width < image["width"]
            assert 0 < y < y + height < image["height"]


def test_crowds_and_only_crowds_are_uncompressed_rle(splits):
    for coco in splits.values():
        for annotation in coco.anns.values():
            rle = annotation["segmentation"]
            uncompressed = isinstance(rle, dict) and isinstance(rle["counts"], list)
            assert uncompressed == annotation["iscrowd"]
            assert not uncompressed or sum(rle["counts"]) == np.prod(rle["size"])


def test_the_first_scene_holds_every_kind_of_annotation(splits):
    coco = splits["train"]
    annotations = coco.imgToAnns[coco.dataset["images"][0]["id"]]
    shapes = [a["segmentation"] for a in annotations]
    sizes = [a["bbox"][2:] for a in annotations]

    assert any(isinstance(s, list) and len(s) > 1 for s in shapes)
    assert {type(s["counts"]) for s in shapes if isinstance(s, dict)} == {list, str}
    assert any(3 <= min(size) <= max(size) <= 8 for size in sizes)
    assert any(width <= 5 and height >= 100 for width, height in sizes)
    assert any(a["area"] > 96**2 for a in annotations)
    assert any((a & b).any() for a, b in combinations(map(coco.annToMask, annotations), 2))


@pytest.mark.parametrize("category", CATEGORIES)
def test_a_mask_covers_the_pixels_its_figure_paints(category):
    stage = Stage((640, 480), DAY, Random(1))
    stage.put(category, 320, 100, 200)
    (figure,) = stage.things[0].members
    stage.things.clear()
    stage.wash(0, 480, [(0, 0, 0)] * 2)
    for _, shape in figure:
        stage.fill(shape, (255, 255, 255))
    painted = np.asarray(stage.render())[..., 0]

    record = segment([stage.to_pixels(shape) for _, shape in figure], (640, 480), crowd=False)
    mask = decode(record["segmentation"], 480, 640).astype(bool)

    # Partly covered pixels may go either way, and tiny gaps are filled.
    assert mask[painted == 255].all()
    assert (painted[mask] == 0).mean() < 0.002


@pytest.mark.parametrize(
    ("shapes", "parts"),
    [
        ([box(5, 5, 20, 20), box(15, 15, 30, 30)], 1),
        ([box(5, 5, 15, 15), box(20, 20, 30, 30)], 2),
    ],
)
def test_each_connected_part_is_one_polygon(shapes, parts):
    record = segment(shapes, (40, 40), crowd=False)

    assert len(record["segmentation"]) == parts
    assert record["bbox"] == [5, 5, 25, 25]


def test_a_hole_survives_as_compressed_rle():
    rle = segment([ring(20 + 20j, 15, 5)], (50, 40), crowd=False)["segmentation"]

    assert isinstance(rle["counts"], str)
    assert decode(rle, 40, 50)[20, [2, 7, 20, 32, 38]].tolist() == [0, 1, 0, 1, 0]


def test_colour_batches_hold_distinct_images_that_match_their_labels(demo):
    folder = demo / "demo-colour"
    names = [*(f"data_batch_{n}.bin" for n in range(1, 6)), "test_batch.bin"]
    records = np.stack([np.fromfile(folder / name, np.uint8).reshape(500, 3073) for name in names])
    labels, images = records[..., 0].ravel(), records[..., 1:].reshape(-1, 3, 32, 32)

    assert len((folder / "batches.meta.txt").read_text().split()) == 10
    assert np.bincount(labels).tolist() == [300] * 10
    assert len({image.tobytes() for image in images}) == 3000
    # Skies are blue on the whole, which holds only if the planes are red, green, blue.
    red, green, blue = images[:, :, 0].mean(axis=(0, 2))
    assert red < green < blue
    edges = np.abs(np.diff(images.mean(axis=1), axis=2)) > 8
    assert nearest_neighbour_accuracy(edges[500:], labels[500:], edges[:500], labels[:500]) > 0.5


def test_digits_are_white_on_black_and_match_their_labels(demo):
    arrays = []
    for split, count in (("train", 5000), ("t10k", 1000)):
        files = [f"{split}-images-idx3-ubyte.gz", f"{split}-labels-idx1-ubyte.gz"]
        packed = [(demo / "demo-digits" / name).read_bytes() for name in files]
        assert all(data[4:8] == bytes(4) for data in packed), "gzip mtime"
        image_data, label_data = map(gzip.decompress, packed)
        assert struct.unpack_from(">4I", image_data) == (0x803, count, 28, 28)
        assert struct.unpack_from(">2I", label_data) == (0x801, count)
        images = np.frombuffer(image_data, np.uint8, offset=16).reshape(count, 28, 28)
        labels = np.frombuffer(label_data, np.uint8, offset=8)
        assert np.bincount(labels).tolist() == [count // 10] * 10
        assert images.max(axis=(1, 2)).min() > 200
        assert not images[:, ::27, ::27].any()
        arrays += [images, labels]

    assert nearest_neighbour_accuracy(*arrays) > 0.9


def test_the_drone_labels_have_visdrones_mix_of_sizes(demo):
    sides = []
    for path in (demo / "demo-drone" / "images").glob("*/*.jpg"):
        with Image.open(path) as image:
            width, height = image.size
        rows = np.loadtxt(demo / "demo-drone" / "labels" / path.parent.name / f"{path.stem}.txt")
        assert (np.abs(rows[:, 1:3] - 0.5) + rows[:, 3:] / 2 < 0.50001).all()
        sides += list(np.minimum(rows[:, 3], rows[:, 4] * height / width) * 640)
    counts, _ = np.histogram(sides, [0, 2, 4, 8, 16, 32, 640])
    # The short sides at 640 px of 3,326 boxes of VisDrone.
    visdrone = np.array([142, 643, 927, 954, 487, 173])
    np.testing.assert_allclose(counts / len(sides), visdrone / 3326, atol=0.05)


def test_drone_boxes_are_tight_around_what_is_drawn():
    town = Town((960, 540), 60, Random(3))
    objects, checked = town._objects, set()
    town._scenery, town._shade = [], 1e-9  # Nothing hides an object, and it casts no shadow.
    for thing in objects:
        box = town._bounds(thing[1])
        if box and min(box) > 0 and box[2] < 960 and box[3] < 540:
            town._canvas.paste("magenta", (0, 0, *town._canvas.size))
            town._objects = [thing]
            picture, [(name, box)] = town.render()
            drawn = ImageChops.difference(picture, Image.new("RGB", picture.size, "magenta"))
            np.testing.assert_allclose(drawn.getbbox(), box, atol=1.5)
            checked.add(name)
    assert checked >= {"person", "car", "van"}


@pytest.fixture(scope="module")
def planted(demo):
    runs = {name: demo / "demo" / "runs" / f"{name}.json" for name in ("baseline", "new")}
    return anchorscope.open(demo / "demo", predictions=runs)


def test_the_checks_find_the_planted_faults_and_no_others(planted):
    assert Counter(anchorscope.check(planted)["code"].to_pylist()) == {
        "box-differs-from-mask": 2,
        "duplicate-image": 1,
        "duplicate-object": 3,
        "leaked-image": 2,
        "similar-category-names": 1,
    }


def test_the_likeliest_wrong_classes_are_the_planted_ones(planted):
    issues = anchorscope.label_issues(planted).to_pylist()
    wrong = [issue["suggested"] for issue in issues if issue["kind"] == "wrong-class"]
    assert sorted(wrong[:3]) == ["balloon", "car", "sailboat"]
    assert {"missing-label", "bad-box"} < {issue["kind"] for issue in issues}


def test_the_manuals_audit_of_small_objects_holds_beside_the_planted_faults(planted):
    counts = {"": 276, "&verdict=matched": 162, "&verdict=rescued": 92, "&cause=too-small": 42}
    for query, count in counts.items():
        assert len(planted.where(f"size=small{query}", "mmdet-retinanet").objects) == count


def test_a_demo_opens_by_its_name_unless_a_folder_has_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(anchorscope.open("demo-drone")) == 16
    (tmp_path / "demo-drone").mkdir()
    Image.new("RGB", (8, 8)).save(tmp_path / "demo-drone" / "mine.png")
    assert len(anchorscope.open("demo-drone")) == 1
