"""Exports under a filter on false positives. `GUESSES` says what each prediction is."""

import csv

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import anchorscope
from tests.samples import GUESSES, write_results

RED = (0xFF, 0x5C, 0x6C)


@pytest.fixture
def data(coco, tmp_path):
    return coco.open(predictions=write_results(tmp_path / "found.json", GUESSES)).where("score=0.1")


def rows(data, folder, *columns, **options):
    [file] = anchorscope.export(data, folder / "a.csv", **options)
    return [tuple(map(row.get, columns)) for row in csv.DictReader(file.read_text().splitlines())]


def test_a_table_lists_the_predictions(data, tmp_path):
    false = data.where("outcome=false-positive")
    columns = (
        "id",
        "outcome",
        "score",
        "file_name",
        "category",
        "height",
        "object_category",
        "iou",
    )
    assert rows(false, tmp_path, *columns) == [
        ("1", "duplicate", "0.8", "a.png", "dog", "16", "dog", "0.8"),
        ("2", "wrong-class", "0.7", "a.png", "dog", "110", "cat", "1"),
        ("3", "poor-fit", "0.6", "b.png", "dog", "50", "dog", "0.25"),
        ("6", "background", "0.45", "d.png", "car", "40", "", ""),
    ]
    assert rows(false.where("search=d.png"), tmp_path, "id") == [("6",)]
    counts = rows(false, tmp_path, "id", "false_positives", mode="images")
    assert counts == [("1", "2"), ("2", "1"), ("4", "1")]


def test_a_table_of_several_outcomes_has_them_all(data, tmp_path):
    mixed = data.where("outcome=background,true-positive,missed&category=car")
    assert rows(mixed, tmp_path, "id", "outcome", "object_id", "width") == [
        ("6", "background", "", "40"),
        ("5", "true-positive", "31", "30"),
        ("", "missed", "22", "40"),
    ]


def test_a_subset_has_their_images_with_all_the_ground_truth(data, tmp_path):
    with pytest.warns(UserWarning, match="For the predictions themselves"):
        [file] = anchorscope.export(data.where("outcome=wrong-class"), tmp_path / "a.json")
    assert sorted(COCO(file).anns) == [11, 12]


@pytest.mark.parametrize("options", [{}, {"mode": "objects"}, {"item_id": 4}])
def test_a_png_draws_them(data, tmp_path, options):
    [file] = anchorscope.export(data.where("outcome=background"), tmp_path / "a.png", **options)
    with Image.open(file) as image:
        red = (np.asarray(image) == RED).all(axis=2)
    assert red.sum() > 4 * 40
    if "item_id" in options:
        assert red[120, [100, 140]].all()
