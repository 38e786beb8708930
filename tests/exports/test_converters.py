"""What real data brings to the converters. Expected lines and elements are worked by hand."""

import json
import os
import warnings
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

import anchorscope
from anchorscope.core.selection import select
from anchorscope.errors import AnchorscopeError, OutputError
from anchorscope.exports.convert import shapes
from anchorscope.exports.convert import yolo as yolo_converter
from anchorscope.workspace import Workspace
from tests.coco_samples import add_captions, add_keypoints, add_panoptic
from tests.formats.sidecar_samples import splits, write
from tests.samples import rectangle, write_mnist

pytestmark = pytest.mark.usefixtures("own_home")


@pytest.fixture
def convert(tmp_path):
    """Export to a folder; return that with the text of the notes."""

    def convert(data, name="out", **options):
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            [folder] = anchorscope.export(data, tmp_path / name, **options)
        return folder, "\n".join(str(each.message) for each in said)

    return convert


def lines(folder, name):
    return (folder / f"labels/val/{name}.txt").read_text().splitlines()


def test_yolo_boxes_are_clipped_and_what_is_lost_is_counted(coco, convert):
    coco.document["annotations"] += [
        rectangle(41, 3, 7, 180, -40, 40, 80, ignore=1, quality="low"),
        rectangle(42, 3, 7, 300, 10, 10, 10),
    ]
    out, notes = convert(coco.open(), format="yolo", task="detect")
    assert yaml.safe_load((out / "data.yaml").read_text())["names"] == {
        0: "cat",
        1: "dog",
        2: "car",
    }
    assert lines(out, "b") == ["1 0.35 0.375 0.6 0.625", "2 0.8 0.15625 0.2 0.0625"]
    assert lines(out, "c") == ["2 0.325 0.5 0.15 0.875", "1 0.95 0.125 0.1 0.25"]
    assert lines(out, "d") == []
    for said in (
        "one object: 1 crowd",
        "no area in the image: 1 object",
        "edge of the image: 1 object",
        "masks of 6 objects",
        "ordinary: 1 object",
        "1 attribute: quality",
        "4 image licences or 2 supercategories",
    ):
        assert said in notes
    assert (out / "NOTES.txt").read_text() == f"{notes}\n"


def test_the_task_is_what_most_objects_have(coco, convert):
    add_keypoints(coco)
    data = coco.open()
    out, _ = convert(data, format="yolo")
    assert lines(out, "a")[0] == "1 0.05 0.125 0.15 0.125 0.15 0.25 0.05 0.25"
    out, notes = convert(data.where("category=dog"), "dogs", format="yolo")
    assert lines(out, "b") == ["0 0.35 0.375 0.6 0.625 0.15 0.1875 2 0.55 0.1875 1 0 0 0"]
    assert yaml.safe_load((out / "data.yaml").read_text())["kpt_shape"] == [3, 3]
    assert "flip_idx" in notes


@pytest.mark.parametrize(
    ("names", "places"),
    [
        (["nose", "Left Eye", "Right Eye"], [0, 2, 1]),
        (["l_paw", "tail", "r_paw"], [2, 1, 0]),
        (["0", "1"], []),
    ],
)
def test_keypoints_are_flipped_by_their_names(names, places):
    assert yolo_converter._flipped(names) == places


@given(arrays(np.bool_, (7, 9)).filter(np.any))
def test_any_mask_becomes_one_polygon_with_the_same_pixels_and_area(pixels):
    points = shapes.join(list(shapes.trace(pixels)))
    drawn = coco_mask.decode(coco_mask.frPyObjects([points.ravel().tolist()], 7, 9))[..., 0]
    np.testing.assert_array_equal(drawn, pixels)
    x, y = points.T
    assert (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2 == pixels.sum()


def test_panoptic_segments_become_polygons_and_rle(coco, convert):
    add_panoptic(coco)
    coco.file.unlink()
    data = anchorscope.open(coco.root)
    out, notes = convert(data, format="yolo")
    assert lines(out, "b") == ["1 0.05 0.125 0.2 0.125 0.2 0.25 0.05 0.25"]
    assert "pixels into one polygon: 3 masks" in notes
    written = COCO(convert(data, "as-coco", format="coco")[0] / "annotations/instances_val.json")
    assert sorted(written.annToMask(each).sum() for each in written.anns.values()) == [
        600,
        600,
        3500,
    ]


def test_voc_has_whole_pixels_jpegs_and_attributes(coco, convert):
    coco.annotation(23).update(bbox=[140.4, 99.6, 80, 50], weather="<wet>", truncated=True)
    out, notes = convert(coco.open(), format="voc")
    crowd = ElementTree.parse(out / "Annotations/b.xml").findall("object")[2]
    assert [each.text for each in crowd.find("bndbox")] == ["141", "101", "200", "150"]
    assert (crowd.findtext("difficult"), crowd.findtext("truncated")) == ("1", "1")
    assert (out / "JPEGImages/b.jpg").read_bytes().startswith(b"\xff\xd8")
    assert (out / "ImageSets/Main/val.txt").read_text() == "a\nb\nc\nd\n"
    assert "Saved anew as JPEG, for the trainer to read: 4 images" in notes
    assert len(anchorscope.open(out).where("attr.weather=<wet>").objects) == 1


def test_edited_coco_keeps_its_other_keys_and_has_its_edits(coco, convert, tmp_path):
    coco.document |= {"info": {"version": "7"}, "project": "pets"}
    coco.document["categories"][0]["synset"] = "dog.n.01"
    coco.annotation(11)["quality"] = "low"
    add_captions(coco)
    (table := tmp_path / "weather.csv").write_text("file_name,weather\na.png,rain\n")
    anchorscope.edit(coco.open(), rename=("dog", "hound"), author="Al")
    anchorscope.edit(anchorscope.open(coco.root, edited=True).where("id=3"), remove="images")
    data = anchorscope.open(coco.root, edited=True, attributes=table)
    out, _ = convert(data)
    written = COCO(out / "annotations/instances_val.json")
    for key in ("info", "project", "licenses"):
        assert written.dataset[key] == coco.document[key]
    assert written.cats[7] == coco.document["categories"][0] | {"name": "hound"}
    assert written.anns[11] == coco.annotation(11)
    assert written.imgs[1] == coco.document["images"][0] | {"attributes": {"weather": "rain"}}
    assert len(COCO(out / "annotations/captions_val.json").anns) == 3
    edits = json.loads((out / "edits.json").read_text())
    assert (edits["edits"][0]["author"], len(edits["edits"])) == ("Al", 2)
    assert edits["edited_images"] == {"removed": ["3"]}
    file, _ = convert(data, "a.json")
    assert json.loads(file.read_text())["edits"] == edits["edits"]
    assert sorted(COCO(file).imgs) == [1, 2, 4]


@pytest.mark.parametrize("declared", [(200, 160), (160, 200)], ids=["stored", "upright"])
def test_a_turned_photo_is_saved_as_its_boxes_see_it(coco, convert, declared):
    stored, exif = Image.new("RGB", (200, 160)), Image.Exif()
    stored.paste("white", (0, 0, 50, 50))
    exif[0x112] = 6
    stored.save(coco.images / "a.jpg", exif=exif)
    coco.document["images"][0] |= {
        "file_name": "a.jpg",
        "width": declared[0],
        "height": declared[1],
    }
    out, notes = convert(coco.open(), format="coco", link=True)
    image = Image.open(out / "val/a.jpg")
    assert image.size == ImageOps.exif_transpose(image).size == declared
    assert image.getpixel((10 if declared == (200, 160) else 150, 10)) == (255, 255, 255)
    assert "EXIF rotation, which only some trainers apply: 1 image" in notes
    assert (out / "val/b.png").samefile(coco.images / "b.png")


def test_images_that_are_missing_damaged_or_of_another_type(coco, convert):
    (coco.images / "a.png").unlink()
    (coco.images / "b.png").write_bytes(b"no image")
    Image.new("RGB", (200, 160)).save(coco.images / "c.png", "GIF")
    out, notes = convert(coco.open(), format="yolo")
    assert sorted(file.name for file in out.glob("*/val/*")) == ["c.png", "c.txt", "d.png", "d.txt"]
    assert (out / "images/val/c.png").read_bytes().startswith(b"\x89PNG")
    assert "missing: 1 image (1)" in notes
    assert "damaged: 1 image (2)" in notes
    for file in coco.images.iterdir():
        file.unlink()
    out, notes = convert(coco.open(), "labels", format="yolo")
    assert (len(lines(out, "a")), "only the annotations" in notes) == (2, True)


def test_a_jpeg_that_a_trainer_would_repair_is_copied_and_not_linked(coco, convert):
    for name, tail in (("a.png", b"\0\0"), ("b.png", b"")):
        Image.new("RGB", (200, 160)).save(coco.images / name, "JPEG")
        (coco.images / name).write_bytes((coco.images / name).read_bytes() + tail)
    out, _ = convert(coco.open(), link=True)
    linked = [(out / "val2017" / name).samefile(coco.images / name) for name in ("a.png", "b.png")]
    assert linked == [False, True]


def test_links_are_symbolic_where_they_cannot_be_hard(coco, convert, monkeypatch):
    def other_disk(*_):
        raise OSError(18, "Invalid cross-device link")

    monkeypatch.setattr("pathlib.Path.hardlink_to", other_disk)
    out, notes = convert(coco.open(), link=True)
    assert (out / "val2017/a.png").readlink() == coco.images / "a.png"
    assert "4 images are symbolic" in notes


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (["train", "valid"], {"train": "images/train", "val": "images/val"}),
        (["trainval", "minival"], {"train": "images/trainval", "val": "images/minival"}),
        (["download"], {"train": "images/download", "val": "images/download", "download": None}),
    ],
)
def test_splits_get_the_names_that_ultralytics_expects(coco, convert, names, keys):
    for name in names:
        coco.file.with_name(f"instances_{name}.json").write_text(coco.file.read_text())
    coco.file.unlink()
    out, _ = convert(anchorscope.open(coco.root, images=coco.images), format="yolo")
    settings = yaml.safe_load((out / "data.yaml").read_text())
    assert {key: settings.get(key) for key in [*keys, "path"]} == keys | {"path": None}


def test_overlapping_splits_stay_where_the_format_has_lists(tmp_path, convert):
    xml = "<annotation><size><width>200</width><height>100</height></size></annotation>"
    files = {f"JPEGImages/{n}.jpg": None for n in "ab"} | {
        f"Annotations/{n}.xml": xml for n in "ab"
    }
    lists = {"train": "a", "val": "b", "trainval": "a\nb"}
    files |= {f"ImageSets/Main/{name}.txt": text for name, text in lists.items()}
    data = anchorscope.open(write(tmp_path / "pets", files))
    assert splits(anchorscope.open(convert(data, format="voc")[0])) == splits(data)
    out, notes = convert(data, "as-coco", format="coco")
    assert splits(anchorscope.open(out)) == {"train": 1, "val": 1}
    assert "trainval loses 2 images" in notes


def test_packed_images_become_class_folders(tmp_path, convert):
    write_mnist(tmp_path / "digits")
    data = anchorscope.open(tmp_path / "digits")
    out, _ = convert(data, format="folders")
    for row, item in enumerate(data.items.to_pylist()):
        [file] = (out / "test" / item["category"]).glob(f"*{row}.png")
        np.testing.assert_array_equal(Image.open(file), data.index.pixels[row])
    with pytest.raises(OutputError, match="Choose the format folders"):
        convert(data, "boxes", format="yolo")


def test_a_source_without_a_writer_leaves_as_coco(coco, convert):
    workspace = coco.open().workspace
    source = replace(workspace.source, format="labelme", as_folder=None, as_json=None)
    index = replace(workspace.index, format="labelme")
    data = anchorscope.Dataset(select(Workspace.of(source, index)))
    out, notes = convert(data)
    assert anchorscope.open(out).objects["bbox"] == data.objects["bbox"]
    assert "nearest to labelme" in notes
    assert len(COCO(convert(data, "a.json")[0]).anns) == 6
    assert len(convert(data, "a.csv")[0].read_text().splitlines()) == 7


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("a.json", {"format": "yolo"}, "holds only COCO"),
        ("a.csv", {"format": "yolo"}, "is for .json or .zip or a folder"),
        ("a.zip", {"link": True}, "is for a folder"),
        ("a.tar.gz", {"format": "yolo"}, "names no kind"),
        ("out", {"format": "yolov8"}, "yolo"),
        ("out", {"format": "folders"}, "class folders cannot hold"),
        ("out", {"format": "voc", "task": "pose"}, "for the format yolo"),
        ("out", {"format": "yolo", "task": "pose"}, "no keypoints"),
        ("out", {"val": 20}, "between 0 and 1"),
        ("out", {"seed": 1}, "Give val"),
    ],
)
def test_options_that_do_not_fit_are_refused(coco, convert, tmp_path, name, options, said):
    with pytest.raises(AnchorscopeError, match=said):
        convert(coco.open(), name, **options)
    assert not (tmp_path / name).exists()


def test_a_folder_is_never_written_into_the_source_or_over_anything(coco, convert, tmp_path):
    data = coco.open()
    (tmp_path / "link").symlink_to(coco.images)
    for place in (coco.root, coco.root / "new/yolo", tmp_path / "link/yolo"):
        with pytest.raises(OutputError, match=r"dataset's folder|exists"):
            convert(data, place, format="yolo")
    (tmp_path / "out").mkdir()
    convert(data, format="yolo")
    with pytest.raises(OutputError, match="never replaces"):
        convert(data, format="voc")


def test_nothing_is_written_before_the_notes_or_after_a_failure(
    coco, convert, tmp_path, monkeypatch
):
    def disk_full(*_):
        raise OSError(28, os.strerror(28))

    data = coco.open()
    (parent := tmp_path / "exports").mkdir()
    with pytest.raises(UserWarning, match="1 crowd"):  # the tests make warnings errors
        anchorscope.export(data, parent / "a", format="yolo")
    assert "1 crowd" in convert(data, parent / "a", format="yolo", dry_run=True)[1]
    (parent / ".anchorscope-0123456789abcdef").touch()  # as a killed export leaves them
    (parent / ".anchorscope-0123456789abcdef.folder/images").mkdir(parents=True)
    monkeypatch.setattr("shutil.copyfile", disk_full)
    with pytest.raises(OutputError, match="No space left"):
        convert(data, parent / "a", format="yolo")
    assert list(parent.iterdir()) == []
