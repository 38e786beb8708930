"""Edited recipes against the installed torchvision, anchor for anchor."""

import pytest

from anchorscope.anchors.recipes import edit
from conformance.cases import PRESETS, build_model, edited_recipe, images
from conformance.comparison import assert_same_assignment


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("name", PRESETS)
def test_edited_recipe_equals_torchvision(name, seed):
    recipe = edited_recipe(name, seed)
    model = build_model(recipe)
    for gt in images(seed):
        assert_same_assignment(recipe, model, *gt)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("name", PRESETS[:3])
def test_unscaled_lattice_with_exact_ties_equals_torchvision(name, seed):
    size_wh, boxes = list(images(seed))[3]
    sides = {"resize.short": min(size_wh), "resize.long": max(size_wh)}
    recipe = edit(edited_recipe(name, seed), sides)
    stock = [[stride * (1 if "fcos" in name else 4)] for stride in recipe.levels.strides]
    recipe = edit(recipe, {"shapes.sizes": stock, "shapes.ratios": [[1]]})
    if "fcos" not in name:
        recipe = edit(recipe, {"matching.low": 0.25, "matching.high": 0.5})
    assert_same_assignment(recipe, build_model(recipe), size_wh, boxes)
