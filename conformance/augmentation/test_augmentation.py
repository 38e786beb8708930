"""The simulation against each framework's own training loader."""

import pytest

import anchorscope
from conformance.augmentation.cases import CASES, fixed_samples, record, seen_by_band
from tests.anchors.augmentation.comparison import (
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
