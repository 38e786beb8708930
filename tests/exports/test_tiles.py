"""Tiled subsets. Tiles of 120 px start at x = 0 and 80 of a 200 px image, and at y = 0 and 40."""

import io
import json
import shutil
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from starlette.testclient import TestClient

import anchorscope
from anchorscope.anchors.simulation.training_set import KEPT, load_training_set
from anchorscope.cli import main
from anchorscope.errors import AnchorscopeError
from anchorscope.exports import tiles
from anchorscope.geometry.clipping import clip_polygon
from anchorscope.progress import no_progress
from anchorscope.web.application import create_app
from tests.coco_samples import add_captions, add_keypoints, add_panoptic
from tests.formats.sidecar_samples import splits, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def recipe(size=120, **tiling):
    changes = {f"tiling.{key}": value for key, value in (tiling | {"size": size}).items()}
    return anchorscope.recipe("ultralytics-yolo11", changes)


def reopened(data, folder, **tiling):
    [file] = anchorscope.export(data, folder / "tiles.zip", recipe(**tiling), tiled=True)
    shutil.unpack_archive(file, folder / "tiles")
    return anchorscope.open(folder / "tiles")


def boxes(data):
    """Each tile's boxes, by the stem of its file."""
    stems = {i["id"]: i["file_name"].split("/")[-1][:-4] for i in data.items.to_pylist()}
    found = {stem: [] for stem in stems.values()}
    for each in data.objects.to_pylist():
        found[stems[each["item_id"]]].append([round(value, 2) for value in each["bbox"]])
    return found


def test_coco_tiles_have_their_pixels_boxes_and_polygons(coco, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (160, 200, 3), np.uint8)
    Image.fromarray(pixels).save(coco.images / "a.png")
    coco.annotation(12)["weather"] = "rain"
    out = reopened(coco.open().where("id=1"), tmp_path)

    assert boxes(out) == {
        "a_0_0_120_120": [[10, 20, 20, 20], [60, 30, 60, 90]],
        "a_80_0_200_120": [[0, 30, 90, 90]],
        "a_0_40_120_160": [[60, 0, 60, 100]],
        "a_80_40_200_160": [[0, 0, 90, 100]],
    }
    assert not len(out.findings)
    reader = COCO(tmp_path / "tiles/annotations/instances_val2017.json")
    for image in reader.imgs.values():
        x0, y0, x1, y1 = image["tile"]
        np.testing.assert_array_equal(out.image(image["id"]), pixels[y0:y1, x0:x1])
        cat = reader.imgToAnns[image["id"]][-1]
        assert (image["source_id"], cat["source_id"], cat["weather"]) == (1, 12, "rain")
        assert coco_mask.toBbox(reader.annToRLE(cat)).tolist() == cat["bbox"]
        assert cat["area"] == cat["bbox"][2] * cat["bbox"][3]


def test_a_tile_needs_the_least_visible_share_and_empty_ones_can_go(coco, tmp_path):
    # The cat's tiles hold 45%, 67%, 50% and 74% of it. Image 4 has no object.
    data = coco.open().where("id=1,4")
    with pytest.warns(UserWarning, match="On no tile: 1 object"):
        out = reopened(data, tmp_path, min_visible=0.75, keep_empty=False)
    assert boxes(out) == {"a_0_0_120_120": [[10, 20, 20, 20]]}


def test_a_label_is_left_off_a_tile_that_has_none_of_its_mask(coco, tmp_path):
    coco.annotation(12)["segmentation"] = [[60, 30, 170, 30, 170, 35, 65, 35, 65, 140, 60, 140]]
    with pytest.warns(UserWarning, match="none of the mask: 1 label"):
        out = reopened(coco.open().where("id=1"), tmp_path)
    assert boxes(out)["a_80_40_200_160"] == []
    assert boxes(out)["a_80_0_200_120"] == [[0, 30, 90, 5]]  # only the top bar of the hook
    assert out.objects["area"].to_pylist() == [400, 60 * 5 + 85 * 5, 90 * 5, 100 * 5]


def test_panoptic_segments_become_masks(coco, tmp_path):
    coco.file.unlink()
    data = anchorscope.open(add_panoptic(coco)).where("id=1")
    out = reopened(data, tmp_path)
    areas = [out.index.read_mask(row).mask.area for row in range(len(out.objects))]
    assert areas == [600, 1200, 1200 + 1100, 1200]


def test_keypoints_move_with_their_tile_and_captions_go(coco, tmp_path):
    add_keypoints(coco), add_captions(coco)
    with pytest.warns(UserWarning, match="Captions are left out"):
        out = reopened(coco.open().where("id=2&category=dog"), tmp_path)
    points = [out.index.read_keypoints(row).points[:2].tolist() for row in range(2)]
    assert points == [[[30, 30, 2], [110, 30, 1]], [[0, 0, 0], [30, 30, 1]]]
    assert not out.index.has_captions


@pytest.mark.parametrize(
    ("more", "line", "left", "right"),
    [
        ("", "1 .5 .5 .3 .2", "1 0.7916667 0.5 0.4166667 0.2", "1 0.2083333 0.5 0.4166667 0.2"),
        (
            "",
            "1 .3 .2 .7 .2 .3 .6",
            "1 0.5 0.2 1 0.2 1 0.3 0.5 0.6",
            "1 0 0.2 0.5 0.2 0 0.5",
        ),
        (
            "kpt_shape: [2, 3]",
            "1 .5 .5 .3 .2 .36 .5 2 .55 .5 1",
            "1 0.7916667 0.5 0.4166667 0.2 0.6 0.5 2 0.9166667 0.5 1",
            "1 0.2083333 0.5 0.4166667 0.2 0 0 0 0.25 0.5 1",
        ),
    ],
)
def test_yolo_lines_are_in_fractions_of_the_tile(tmp_path, more, line, left, right):
    config = f"train: images/train\nval: images/val\nnames: [cat, dog]\n{more}"
    files = {"data.yaml": config, "labels/val/a.txt": line}
    files |= {"images/train/b.jpg": None, "images/val/a.jpg": None}
    out = reopened(anchorscope.open(write(tmp_path / "pets", files)), tmp_path)
    labels = tmp_path / "tiles/labels"
    assert (labels / "val/a_0_0_120_100.txt").read_text() == f"{left}\n"
    assert (labels / "val/a_80_0_200_100.txt").read_text() == f"{right}\n"
    assert splits(out) == {"train": 2, "val": 2}
    assert not len(out.findings)


def test_voc_counts_from_one_and_marks_what_is_cut(tmp_path):
    corners = "<xmin>91</xmin><ymin>11</ymin><xmax>150</xmax><ymax>40</ymax>"
    cat = f"<object><name>cat</name><difficult>1</difficult><bndbox>{corners}</bndbox></object>"
    size = "<size><width>200</width><height>100</height></size>"
    files = {"Annotations/a.xml": f"<annotation>{size}{cat}</annotation>", "JPEGImages/a.jpg": None}
    files |= {f"ImageSets/Main/{split}.txt": "a\n" for split in ("train", "trainval")}
    out = reopened(anchorscope.open(write(tmp_path / "pets", files)), tmp_path)
    assert boxes(out) == {"a_0_0_120_100": [[90, 10, 30, 30]], "a_80_0_200_100": [[10, 10, 60, 30]]}
    assert out.objects["ignore"].to_pylist() == [True, True]
    assert splits(out) == {"train": 2, "trainval": 2}
    left, right = (file.read_text() for file in sorted(tmp_path.glob("tiles/Annotations/*")))
    assert "<xmin>91</xmin>" in left
    assert ("<truncated>1" in left, "<truncated>" in right) == (True, False)
    assert not len(out.findings)


def test_the_boxes_are_those_that_the_simulation_trains_on(demo, tmp_path):
    data, own = anchorscope.open(demo / "demo-drone"), recipe(512, min_visible=0.3)
    [file] = anchorscope.export(data, tmp_path / "tiles.json", own, tiled=True)
    written = json.loads(file.read_text())
    simulated = load_training_set(data.index, own, np.arange(len(data)), no_progress)
    kept = simulated.objects.fates == KEPT
    owners = np.repeat(np.arange(len(simulated)), simulated.images.counts)[kept]
    assert len(written["images"]) == len(simulated)
    assert [each["image_id"] - 1 for each in written["annotations"]] == owners.tolist()
    xywh = np.array([each["bbox"] for each in written["annotations"]])
    xyxy = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
    np.testing.assert_allclose(xyxy, simulated.objects.xyxy[:, kept].T, atol=1e-2)


def test_an_image_is_decoded_once_and_one_that_fits_a_tile_is_copied(coco, tmp_path, monkeypatch):
    decoded, decode = [], tiles.decode_image
    monkeypatch.setattr(
        tiles, "decode_image", lambda f, *a: decoded.append(f.name) or decode(f, *a)
    )
    anchorscope.export(coco.open(), tmp_path / "a.zip", recipe(32), tiled=True)
    anchorscope.export(coco.open(), tmp_path / "b.zip", tiled=True)  # of the input's 800 px
    assert sorted(decoded) == ["a.png", "b.png", "c.png", "d.png"]
    with ZipFile(tmp_path / "b.zip") as archive:
        assert archive.read("val2017/a_0_0_200_160.png") == (coco.images / "a.png").read_bytes()
        assert b"The tiles are 800 px" in archive.read("NOTES.txt")


def test_the_command_and_the_route_take_the_recipes_tiles(coco, tmp_path):
    words = ["export", str(coco.root), "--tiled", "--set", "tiling.size=120", "--out"]
    with pytest.raises(SystemExit, match="0"):
        main([*words, str(tmp_path / "a.json")])
    assert len(json.loads((tmp_path / "a.json").read_text())["images"]) == 16
    data = coco.open()
    with TestClient(create_app([data]), base_url="http://127.0.0.1") as client:
        answer = client.get(f"/api/datasets/{data.name}/export/zip?tiles=1&set=tiling.size=120")
    with ZipFile(io.BytesIO(answer.content)) as archive:
        assert sum(name.endswith(".png") for name in archive.namelist()) == 16


def test_what_cannot_be_tiled_is_refused(coco, demo, tmp_path, monkeypatch):
    def refusal(data, name, **tiling):
        with pytest.raises(AnchorscopeError) as caught:
            anchorscope.export(data, tmp_path / name, recipe(**tiling), tiled=True)
        assert not (tmp_path / name).exists()
        return str(caught.value)

    assert "tiled is for .json or .zip" in refusal(coco.open(), "a.csv")
    assert "has no boxes" in refusal(anchorscope.open(demo / "demo-digits"), "a.zip")
    assert "No tile holds" in refusal(coco.open().where("id=4"), "a.zip", keep_empty=False)
    (coco.images / "b.png").write_bytes(b"no image")
    assert "b.png is not an image" in refusal(coco.open(), "a.zip")
    monkeypatch.setattr(tiles, "MAX_TILES", 15)
    assert "would be 16, and the limit is 15" in refusal(coco.open(), "a.zip")


@settings(max_examples=40)
@given(st.lists(st.floats(5, 90), min_size=5, max_size=16), st.integers(-30, 70))
def test_a_clipped_polygon_covers_the_pixels_of_the_cropped_mask(radii, centre):
    turns = np.exp(2j * np.pi * np.arange(len(radii)) / len(radii))
    star = (radii * turns + complex(centre, 10)).view(float).reshape(-1, 2)

    def pixels(points):
        rle = coco_mask.frPyObjects([((np.array(points) + 130) * 4).ravel().tolist()], 800, 800)
        return coco_mask.decode(rle)[520:680, 520:720, 0]

    wanted, clipped = pixels(star), clip_polygon(star.tolist(), 50, 40)
    assert all(0 <= x <= 50 and 0 <= y <= 40 for x, y in clipped)
    assert (wanted != (pixels(clipped) if clipped else 0)).sum() < 120  # of 32,000


def test_a_polygon_that_passes_around_a_corner_leaves_no_spike():
    hook = [(2, 2), (2, -5), (15, -5), (15, 8), (20, 8), (20, -9), (1, -9), (1, 2)]
    assert sorted(clip_polygon(hook, 10, 10)) == [(1, 0), (1, 2), (2, 0), (2, 2)]
