"""The simulation against the frameworks' recorded output; see `recorded/README.md`."""

import gzip
import json
import re

import pytest

import anchorscope

from .comparison import (
    RECORDED,
    assert_same_samples,
    assert_same_shares,
    assert_same_tiles,
    simulated_by_band,
)
from .scenes import write_scenes

QUICK = r"ultralytics(?!-paste|-polygons)|yolov5\.|.*-ssd|detectron2-lsj|mmdet-yolox\."


def read(name):
    return json.loads(gzip.decompress((RECORDED / f"{name}.json.gz").read_bytes()))


def names(kind):
    return sorted(file.name.removesuffix(".json.gz") for file in RECORDED.glob(f"*.{kind}.json.gz"))


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """Give a recording with its dataset and its recipe."""
    folder = tmp_path_factory.mktemp("scenes")

    def open_recording(name):
        theirs = read(name)
        if not (root := folder / theirs["dataset"]).exists():
            write_scenes(root, theirs["dataset"])
        recipe = anchorscope.recipe(theirs["preset"], theirs["changes"])
        return theirs, anchorscope.open(root), recipe

    return open_recording


@pytest.mark.parametrize("name", names("fixed"))
def test_fixed_draws_give_the_same_boxes(opened, name):
    theirs, data, recipe = opened(name)
    assert_same_samples(data, recipe, theirs["samples"], theirs["pixels"])


@pytest.mark.parametrize(
    "name",
    [
        name if re.match(QUICK, name) else pytest.param(name, marks=pytest.mark.exhaustive)
        for name in names("free")
    ],
)
def test_free_draws_leave_the_same_shares(opened, name):
    theirs, data, recipe = opened(name)
    assert_same_shares(*simulated_by_band(data, recipe, 500), theirs["seen"])


def test_tiles_are_sahis():
    for image in read("sahi")["images"]:
        assert_same_tiles(image)
