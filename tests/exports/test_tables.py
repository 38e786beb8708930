import csv
import math

import pytest
from pyarrow import parquet

import anchorscope
from tests.samples import write_mnist


def rows_of(data, file, *recipe, **options):
    anchorscope.export(data, file, *recipe, **options)
    if file.suffix == ".parquet":
        return parquet.read_table(file).to_pylist()
    with file.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def test_an_object_is_one_flat_row(coco, tmp_path):
    assert rows_of(coco.open().where("category=dog&size=small"), tmp_path / "a.parquet") == [
        {
            "id": "11",
            "source_id": "11",
            "item": "1",
            "item_source_id": "1",
            "split": "val",
            "file_name": "a.png",
            "image_width": 200,
            "image_height": 160,
            "category": "dog",
            "supercategory": "animal",
            "x": 10,
            "y": 20,
            "width": 20,
            "height": 20,
            "area": 400,
            "size": "small",
            "crowd": False,
            "ignore": False,
        }
    ]


def test_rows_follow_the_sort(coco, tmp_path):
    rows = rows_of(coco.open().where("category=cat,car&sort=-area"), tmp_path / "a.csv")
    assert [row["id"] for row in rows] == ["12", "31", "23", "22"]


def test_names_stay_text_and_tell_no_local_path(coco, tmp_path):
    coco.document["categories"][0]["name"] = '=SUM(1,"2")\nmore'
    coco.document["images"][0]["file_name"] = "/home/kim/@a.png"
    data = coco.open().where("id=1")
    row = rows_of(data, tmp_path / "a.csv")[0]
    assert (row["category"], row["file_name"]) == ('\'=SUM(1,"2")\nmore', "'@a.png")
    assert rows_of(data, tmp_path / "a.parquet")[0]["category"] == '=SUM(1,"2")\nmore'


def test_a_box_that_is_no_number_leaves_its_cells_empty(coco, tmp_path):
    coco.annotation(11).update(bbox=[math.nan] * 4, area=math.nan, segmentation=[])
    row = rows_of(coco.open().where("id=1"), tmp_path / "a.csv")[0]
    assert [row[key] for key in ("x", "width", "area", "size")] == [""] * 4


def test_the_audit_comes_with_a_recipe_or_a_filter_about_anchors(worked, tmp_path):
    rows = rows_of(worked.where("id=1"), tmp_path / "a.parquet", "torchvision-faster-rcnn")
    assert [row["verdict"] for row in rows] == ["matched", "outbid", "rescued"]
    assert rows[0]["best_iou"] == 1
    [row] = rows_of(worked.where("verdict=outbid"), tmp_path / "a.csv")
    assert (row["id"], row["verdict"]) == ("2", "outbid")


def test_a_row_for_each_image_counts_its_objects_and_verdicts(worked, tmp_path):
    data = worked.where("category=tile")
    rows = rows_of(data, tmp_path / "a.parquet", "torchvision-faster-rcnn", mode="images")
    keys = ("id", "objects", "selected_objects", "matched", "outbid", "rescued", "dropped")
    assert [[row[key] for key in keys] for row in rows] == [
        ["1", 3, 2, 1, 1, 0, 0],
        ["4", 2, 1, 0, 0, 0, 1],
    ]


def test_mnist_has_a_row_for_each_image(tmp_path):
    write_mnist(tmp_path / "mnist")
    rows = rows_of(anchorscope.open(tmp_path / "mnist").where("category=1"), tmp_path / "a.csv")
    assert [(row["id"], row["label"]) for row in rows] == [("test/1", "1"), ("test/4", "1")]


@pytest.mark.parametrize("mode", ["images", "objects"])
def test_an_empty_selection_gives_the_titles_alone(coco, tmp_path, mode):
    with pytest.warns(UserWarning, match="no rows"):
        assert rows_of(coco.open().where("search=nothing"), tmp_path / "a.csv", mode=mode) == []
    assert (tmp_path / "a.csv").read_text().startswith('"id","source_id"')
