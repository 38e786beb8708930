"""Every fix makes its finding go, and keeps the right things."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import anchorscope
from anchorscope.checks import scan
from anchorscope.edits import plans
from anchorscope.edits.fixes import FIXES
from tests.edits.editing import Editor, edited, source
from tests.formats.sidecar_samples import write
from tests.samples import ids, rectangle

LINE = "0 0.5 0.5 0.2 0.2\n"


def photo(path, seed, side=64):
    coarse = np.random.default_rng(seed).integers(0, 256, (8, 8, 3), np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC).save(path)


@pytest.fixture
def messy(tmp_path):
    """Each image has one fault, which it is named after."""
    root = tmp_path / "messy"
    labels = {
        "train/a": LINE,
        "train/twice": LINE * 3,
        "train/outside": "0 1.05 0.5 0.3 0.2\n",
        "train/edge": "0 0.95 0.5 0.3 0.2\n",
        "train/empty": f"0 0.5 0.5 0 0.2\n{LINE}",
        "train/whole": "0 0.5 0.5 1 1\n",
        "train/negative": "0 0.5 0.5 -0.25 0.25\n",
        "train/misnamed": "1 0.5 0.5 0.2 0.2\n",
        "train/unknown": "7 0.5 0.5 0.2 0.2\n",
        "train/corrupt": LINE,
        "val/b": LINE,
    }
    for seed, name in enumerate(labels):
        photo(root / f"images/{name}.png", seed)
    photo(root / "images/train/a-copy.png", 0)
    photo(root / "images/val/b-larger.png", 10, side=96)
    photo(root / "images/val/leak.png", 1)
    (root / "images/train/corrupt.png").write_bytes(b"no picture")
    labels |= dict.fromkeys(["train/a-copy", "val/b-larger", "val/leak", "train/lonely"], LINE)
    files = {f"labels/{name}.txt": text for name, text in labels.items()}
    yaml = "train: images/train\nval: images/val\nnames: [pothole, Pot_hole, crack]\n"
    return write(root, files | {"data.yaml": yaml})


def kinds(page):
    return {each["code"]: each for each in page.get("findings/kinds", depth="images")["kinds"]}


def press(page, fix, **params):
    return page.call("POST", "edits", json.loads(fix["request"]), **params)


OF_MESSY = {
    "duplicate-object": "Remove 2 duplicates",
    "duplicate-image": "Remove 1 duplicate",
    "near-duplicate-image": "Remove 1 duplicate",
    "leaked-image": "Remove 1 image from val",
    "out-of-range": "Clip 1 box",
    "box-outside-image": "Clip 1 box",
    "empty-box": "Remove 1 empty box",
    "whole-image-box": "Remove 1 whole-image box",
    "negative-box": "Swap the corners of 1 box",
    "similar-category-names": "Merge Pot_hole into pothole",
    "unknown-category": "Remove 1 object of no known class",
    "unused-category": "Remove 1 unused category",
    "corrupt-image": "Remove 1 image with 1 object",
    "label-without-image": "Remove 1 image with 1 object",
}


def test_a_messy_dataset_becomes_clean_without_another_look_at_its_images(messy, monkeypatch):
    page = Editor(messy)
    assert {
        code: own["fix"]["label"] for code, own in kinds(page).items() if own["fix"]
    } == OF_MESSY
    monkeypatch.setattr(scan, "scan_files", None)
    for code, label in OF_MESSY.items():
        fix = kinds(page)[code]["fix"]
        assert press(page, fix, dry_run=1)["summary"] == press(page, fix)["summary"] == label
        assert code not in kinds(page)
    assert kinds(page) == {}  # the trainers' rejections have gone too
    data = edited(messy)
    assert ids(data.where("split=val").items) == ["val/b-larger"]
    assert data.where("id=train/negative").objects["bbox"].to_pylist() == [[24, 24, 16, 16]]
    assert data.index.category_names == ["pothole"]


@pytest.mark.parametrize("code", OF_MESSY)
def test_single_findings_are_fixed_one_by_one(messy, code):
    page = Editor(messy)
    for left in range(kinds(page)[code]["count"], 0, -1):
        assert kinds(page)[code]["count"] == left
        press(page, kinds(page)[code]["exhibits"][0]["fix"])
    assert code not in kinds(page)


def test_a_button_of_an_old_page_fixes_nothing_else(messy):
    page = Editor(messy)
    fix = kinds(page)["duplicate-object"]["exhibits"][0]["fix"]
    press(page, fix)
    assert press(page, fix)["changes_nothing"]


def all_boxes(change):
    def spoil(coco):
        for each in coco.document["annotations"]:
            each.update(bbox=change(*each["bbox"]), segmentation=[])

    return spoil


OF_COCO = {
    "missing-image": lambda coco: (coco.images / "d.png").unlink(),
    "empty-mask": lambda coco: coco.annotation(11).update(segmentation=[[300, 0, 310, 0, 310, 9]]),
    "invalid-box": lambda coco: coco.annotation(11).update(bbox=[1, 2, float("nan"), 4]),
    "box-differs-from-mask": lambda coco: coco.annotation(11).update(bbox=[90, 20, 20, 20]),
    "zero-area": lambda coco: [coco.annotation(own).update(area=0) for own in (11, 21)],
    "boxes-look-like-corners": all_boxes(lambda x, y, w, h: [x, y, x + w, y + h]),
    "boxes-look-normalised": all_boxes(lambda x, y, w, h: [x / 200, y / 160, w / 200, h / 160]),
    "repeated-category-name": lambda coco: coco.document["categories"][2].update(name="cat"),
}


@pytest.mark.parametrize("code", OF_COCO)
def test_a_fix_gives_back_what_was_spoilt(coco, code):
    sound = coco.open().objects.select(["id", "bbox", "area"]).to_pylist()
    OF_COCO[code](coco)
    data = coco.open()
    assert code in anchorscope.check(data)["code"].to_pylist()
    anchorscope.edit(data, fix=code)
    data = edited(coco.root)
    assert code not in anchorscope.check(data)["code"].to_pylist()
    expected = sound[1:] if code == "empty-mask" else sound
    assert ids(data.objects) == [own["id"] for own in expected]
    np.testing.assert_allclose(data.index.boxes_xywh, [own["bbox"] for own in expected])
    np.testing.assert_allclose(data.index.areas, [own["area"] for own in expected])


def test_every_fix_is_tested():
    assert OF_MESSY.keys() | OF_COCO.keys() == FIXES.keys()


def test_a_box_is_not_clipped_for_another_findings_fault(coco):
    OF_COCO["boxes-look-like-corners"](coco)
    result = anchorscope.edit(coco.open(), fix="box-outside-image")
    assert result.changes_nothing
    assert "Another finding explains" in result.notes[0]


def test_too_many_boxes_are_refused(coco, monkeypatch):
    monkeypatch.setattr(plans, "_MAX_BOXES", 5)
    OF_COCO["boxes-look-like-corners"](coco)
    with pytest.raises(anchorscope.EditError, match="6 boxes, and the limit is 5"):
        anchorscope.edit(coco.open(), fix="boxes-look-like-corners")


def test_many_boxes_are_clipped_in_turns(coco, monkeypatch):
    monkeypatch.setattr(plans, "_MAX_BOXES", 2)
    for number in (11, 12, 21):
        coco.annotation(number).update(bbox=[-5, 2, 10, 10], segmentation=[])
    data = coco.open()
    first, second = (anchorscope.edit(data, clip=True) for _ in range(2))
    assert first.notes == ["One edit clips up to 2 boxes. Clip again for the other 1."]
    assert (first.objects, second.objects, second.notes) == (2, 1, [])
    assert edited(coco.root).objects["bbox"].to_pylist().count([0, 2, 5, 10]) == 3


def test_the_duplicate_with_a_mask_stays(coco):
    coco.annotation(11)["segmentation"] = []
    coco.document["annotations"].append(rectangle(13, 1, 7, 10, 20, 20, 20))
    anchorscope.edit(coco.open(), fix="duplicate-object")
    assert ids(edited(coco.root).where("id=1").objects) == ["12", "13"]


def test_copies_whose_labels_differ_are_left_to_the_user(tmp_path):
    root = tmp_path / "classes"
    for name, seed in {"cat/1": 1, "dog/2": 1, "dog/3": 3, "dog/4": 3}.items():
        photo(root / f"{name}.png", seed)
    result = anchorscope.edit(source(root), fix="duplicate-image")
    assert result.notes == ["Where the labels differ, choose by hand: 1 copy."]
    assert edited(root).items["file_name"].to_pylist() == ["cat/1.png", "dog/2.png", "dog/3.png"]


def test_an_image_that_two_lists_name_stays_in_train(tmp_path):
    files = {f"labels/{name}.txt": LINE for name in "abc"}
    files |= {
        "train.txt": "./images/a.png\n./images/b.png\n",
        "val.txt": "./images/b.png\n./images/c.png\n",
    }
    root = write(
        tmp_path / "lists", files | {"data.yaml": "train: train.txt\nval: val.txt\nnames: [x]\n"}
    )
    for seed, name in enumerate("abc"):
        photo(root / f"images/{name}.png", seed)
    assert anchorscope.edit(source(root), fix="leaked-image").summary == "Remove 1 image from val"
    data = edited(root)
    assert (len(data.where("split=train")), len(data.where("split=val"))) == (2, 1)
    assert len(anchorscope.check(data)) == 0


def test_a_changed_image_file_is_noticed_under_edits(messy):
    page = Editor(messy)
    press(page, kinds(page)["duplicate-image"]["fix"])
    assert "duplicate-image" not in kinds(page)
    shutil.copy(messy / "images/train/edge.png", messy / "images/train/whole.png")
    page.client.get("http://localhost/d/messy")
    assert "duplicate-image" in kinds(page)
