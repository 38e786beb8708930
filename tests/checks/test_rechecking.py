"""Findings follow the files, and each of a pair has its finding."""

import io
import json
import re

import numpy as np
import pytest
from PIL import Image

import anchorscope
from anchorscope.checks import report
from anchorscope.errors import QueryError
from tests.coco_samples import add_panoptic
from tests.samples import GREY, rectangle
from tests.web.conftest import serve  # noqa: F401


def errors(data, depth="images"):
    report.revalidate(data.workspace)
    found = report.report_on(data.workspace, depth).of_kinds(["error"])
    return list(zip(found["code"].to_pylist(), found["item"].to_pylist(), strict=True))


@pytest.mark.parametrize("folder", ["", "batch-1"])
def test_photos_that_go_come_back_and_change(coco, folder):
    (coco.images / folder).mkdir(exist_ok=True)
    for file in list(coco.images.glob("*.png")):
        file.rename(coco.images / folder / file.name)
    photo = coco.images / folder / "c.png"
    content = photo.read_bytes()
    photo.unlink()
    data = coco.open(images=coco.images)
    assert errors(data) == [("missing-image", "3")]
    photo.write_bytes(b"damaged")
    assert errors(data) == [("corrupt-image", "3")]
    photo.write_bytes(content)  # in place, so its folder's time stays
    assert errors(data) == []
    photo.unlink()
    assert errors(data) == [("missing-image", "3")]


def test_a_panoptic_png_that_goes(coco):
    data = anchorscope.open(file := add_panoptic(coco))
    assert errors(data, "annotations") == []
    (file.with_suffix("") / "b.png").unlink()
    assert errors(data, "annotations") == [("invalid-mask", "2")]


def test_a_load_of_the_page_keeps_the_count_and_repeats_no_work(coco, serve, monkeypatch):  # noqa: F811
    (coco.images / "c.png").unlink()
    client = serve(coco.open())
    counts = client.get("findings/kinds?depth=images").json()["counts"]
    monkeypatch.delattr(report, "scan_images")
    with monkeypatch.context() as patch:
        patch.delattr(report, "files_stamp")
        page = client.get("http://localhost/d/pets").text
    checked = json.loads(re.search(r'id="page"[^>]*>(.*?)</script>', page, re.S)[1])["checked"]
    assert checked == {"depth": "images", "counts": counts}
    assert counts["error"] == 1
    assert client.get("selection?finding=missing-image").json()["items"] == 1


def test_an_absent_kind_selects_nothing_and_a_misspelt_one_is_refused(coco):
    data = coco.open()
    assert len(data.where("finding=empty-box,missing-image")) == 0
    with pytest.raises(QueryError, match="Did you mean 'empty-box'"):
        data.where("finding=emty-box")


def test_the_earlier_of_a_pair_has_the_finding_too(coco):
    coco.document["annotations"].append(rectangle(13, 1, 7, 10, 20, 20, 19))
    data = coco.open()
    report.report_on(data.workspace, "images")
    found = report.findings_of_item(data.workspace, 0).select(["object", "other_item", "message"])
    remedy = "at an IoU of 0.95. If they are one object, remove one of them."
    assert [tuple(row.values()) for row in found.to_pylist()] == [
        ("13", "1", f"This dog lies on object 11 (dog), {remedy}"),
        ("11", "1", f"This dog lies on object 13 (dog), {remedy}"),
        (None, "2", "This image is repeated as b.png, and 2 more. Keep one of them."),
    ]


@pytest.mark.parametrize(
    ("box", "marked"),
    [
        ([900, 70, 20, 20], (190, 80)),  # an arrowhead at the right edge
        ([-1e5, -1e5, 2e5 + 200, 2e5], (100, 10)),  # one on each edge
        ([100, 80, 0, 0], (107, 80)),  # a ring
    ],
)
def test_a_png_marks_boxes_outside_and_of_no_size(coco, serve, box, marked):  # noqa: F811
    coco.document["annotations"] = [rectangle(1, 1, 9, *box, segmentation=None)]
    png = serve(coco.open()).get("render.png?item=1&layers=boxes").content
    image = Image.open(io.BytesIO(png))
    assert image.getpixel(marked) != GREY
    assert 50 < (np.array(image) != GREY).any(axis=2).sum() < 1000
