"""The audit equals the dense assignment, which the oracles and torchvision vouch for."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import anchorscope
from anchorscope.anchors.audit.chunks import Chunk, Layout
from anchorscope.anchors.audit.compiling import load_kernel
from anchorscope.anchors.audit.runs import run_audit
from anchorscope.anchors.ground_truth import GroundTruth, GroundTruthBatch
from anchorscope.anchors.input_transform import TransformBatch
from anchorscope.anchors.loader import six_digits
from tests.anchors.audit.cases import RULES, awkward_image, recipes
from tests.anchors.audit.reference import audited_rows, dense_rows
from tests.anchors.images import image_with


@pytest.fixture(autouse=True, scope="module")
def _kernel():
    load_kernel()  # or else these small audits would take the dense path


def check(images, recipe):
    fields = "boxes_xywh", "areas", "crowd", "ignore", "categories"
    together = GroundTruthBatch(
        np.array([gt.size_wh for gt in images]),
        np.array([len(gt.areas) for gt in images]),
        *(np.concatenate([getattr(gt, field) for gt in images]) for field in fields),
    )
    transforms, rows = TransformBatch.distinct(recipe.resize, together.sizes_wh)
    chunk = Chunk.load(together, transforms, rows, recipe)
    layout = Layout.of(recipe, transforms.padded_wh)
    expected = [row for gt in images for row in dense_rows(gt, recipe)]
    assert audited_rows(chunk.audit(recipe, layout)) == expected
    matched = [row[0] == "matched" for row in expected if row[0] != "dropped"]
    assert chunk.targets.matched(recipe, layout).tolist() == matched
    with patch("anchorscope.anchors.audit.chunks.is_compiled", bool):
        assert audited_rows(chunk.audit(recipe, layout)) == expected


@pytest.mark.parametrize("examples", [30, pytest.param(1500, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("rule", RULES)
def test_any_recipe_on_awkward_images(rule, examples):
    @settings(max_examples=examples * (4 if rule == "thresholds" else 1))
    @given(recipes(rule), st.integers(0, 2**32))
    def holds(recipe, seed):
        rng = np.random.default_rng(seed)
        check([awkward_image(rng) for _ in range(3)], recipe)

    holds()


@pytest.mark.parametrize("name", anchorscope.presets())
def test_each_preset_on_awkward_images(name):
    rng = np.random.default_rng(4)
    check([awkward_image(rng) for _ in range(12)], anchorscope.recipe(name))


@pytest.mark.parametrize(
    "name", ["mmdet-retinanet", "py-faster-rcnn", "mmdet-atss", "torchvision-fcos"]
)
def test_a_crowded_image(name):
    rng = np.random.default_rng(5)
    boxes = np.hstack([4 * rng.integers(0, 30, (80, 2)), 8 * rng.integers(1, 8, (80, 2))])
    recipe = anchorscope.recipe(name, {"resize.short": 320, "resize.long": 320})
    check([image_with((160, 160), boxes)], recipe)


@pytest.mark.parametrize("name", anchorscope.presets())
def test_the_demo(scenes, name):
    """Each preset takes other images."""
    check_images(scenes.index, name, slice(anchorscope.presets().index(name), None, 14))


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", anchorscope.presets())
def test_real_coco_boxes(shared, name):
    check_images(anchorscope.open(shared / "coco-boxes").index, name, slice(None))


def check_images(index, name, part):
    recipe = anchorscope.recipe(name)
    rows = audited_rows(run_audit(index, recipe).per_object)
    for item in range(len(index.items))[part]:
        own = [rows[row] for row in index.objects_of(item)]
        assert own == dense_rows(GroundTruth.of_item(index, item), recipe), index.item_id(item)


@given(st.lists(st.floats() | st.integers(0, 128_000).map(lambda n: n * 0.005 / 640)))
@example([0.1234375, 0.9999995, 999999.5, 1e-5, 0.1, 0.0, 1e-300])
def test_six_digits_equals_writing_and_reading(values):
    with np.errstate(all="ignore"):
        rounded = six_digits(np.array(values))
    np.testing.assert_array_equal(rounded, [float(f"{value:g}") for value in values])
