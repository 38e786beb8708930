"""The simulation against each framework's own training loader."""

from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import anchorscope
from conformance.augmentation.cases import CASES, epochs_of, fixed_samples, record, seen_by_band
from conformance.augmentation.loaders import mmdet, ultralytics
from tests.anchors.augmentation.comparison import (
    TOLERANCE,
    assert_same_samples,
    assert_same_shares,
    simulated_by_band,
)
from tests.anchors.augmentation.scenes import write_scenes

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("name", CASES)
def test_fixed_draws_give_the_same_boxes(tmp_path, name):
    case = CASES[name]
    data = anchorscope.open(write_scenes(tmp_path, case.dataset))
    loader = case.loader(tmp_path, fixed=True)
    samples = fixed_samples(loader, 96)
    results = {"dataset": case.dataset, "pixels": case.pixels, "samples": samples[:24]}
    record(f"{name}.fixed", loader.recipe, **results)
    assert_same_samples(data, loader.recipe, samples, case.pixels)


@pytest.mark.parametrize("name", CASES)
def test_free_draws_leave_the_same_shares(tmp_path, name):
    case = CASES[name]
    data = anchorscope.open(write_scenes(tmp_path, case.dataset))
    loader = case.loader(tmp_path, fixed=False)
    offered, ours = simulated_by_band(data, loader.recipe, 2000)
    theirs, epochs = seen_by_band(loader, offered)
    results = {"dataset": case.dataset, "epochs": epochs, "seen": theirs.round(3).tolist()}
    record(f"{name}.free", loader.recipe, **results)
    assert_same_shares(offered, ours, theirs)


def test_bitmap_masks_leave_the_same_shares_of_boxes_from_4_px(tmp_path):
    """MMDetection takes these boxes from rasterised masks, and we take them from the polygons."""
    data = anchorscope.open(write_scenes(tmp_path, "coco-polygons"))
    loader = mmdet(
        tmp_path, False, CASES["mmdet-lsj-polygons"].loader.keywords["config"], None, True
    )
    offered, ours = simulated_by_band(data, loader.recipe, 2000)
    theirs, _ = seen_by_band(loader, offered)
    print(((ours - theirs) / offered).round(3))
    assert np.abs((ours - theirs) / offered)[6:].max() < TOLERANCE
