"""Every suggested fix works, as a user would apply it."""

import numpy as np
import pytest
from hypothesis import given, settings

import anchorscope
from anchorscope.anchors.recipes import format_changes, parse_changes
from tests.anchors.images import assign, images

FASTER = "torchvision-faster-rcnn"


def plain_iou(a, b, extra):
    """Written apart from the product's own. `extra` is 1 for sides that include their end."""
    shared = np.prod(
        np.clip(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]) + extra[0], 0, None)
    )
    return shared / (np.prod(a[2:] - a[:2] + extra[1]) + np.prod(b[2:] - b[:2] + extra[1]) - shared)


@pytest.mark.parametrize("examples", [3, pytest.param(20, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("preset", anchorscope.presets())
def test_each_fix_makes_its_object_matched(preset, examples):
    settings(max_examples=examples)(given(images())(lambda gt: check_fixes(preset, gt)))()


def check_fixes(preset, gt):
    size, boxes = gt
    before = assign(preset, *boxes, size=size)
    for name, verdict in before.verdicts.items():
        found = before.explain(name)
        assert (found.cause is None) == (verdict == "matched")
        assert (found.rival is not None) == (found.cause == "rival")
        for fix in found.fixes:
            changes = parse_changes(format_changes(fix.changes))  # as it travels in a link
            after = assign(preset, *boxes, size=size, changes=changes)
            assert after.verdicts[name] == "matched", fix

            recipe, box = after.assignment.recipe, after.assignment.loaded.boxes[int(name)]
            if hasattr(recipe.matching, "high"):
                extra = {"continuous": (0, 0), "inclusive": (1, 1)}.get(recipe.iou.pixels, (0, 1))
                own = after.assignment.grid.boxes(
                    np.array([a for a, o in after.positives if o == name])
                )
                assert (
                    max(plain_iou(box, anchor, extra) for anchor in own)
                    > recipe.matching.high - 1e-5
                )


def test_each_kind_of_fix_is_the_smallest():
    # A 24 px square centred on a grid point needs an anchor of at most 24 / sqrt(0.7) = 28.7 px,
    # or an input of at least sqrt(0.7) × 32 / 24 × 800 = 892, which is tried in steps of 32.
    fixes = assign("detectron2-faster-rcnn", [388, 388, 24, 24]).explain(0).fixes
    assert {fix.kind: fix.changes for fix in fixes} == {
        "size": {"shapes.sizes": [[28], [64], [128], [256], [512]]},
        "input": {"resize.short": 896, "resize.long": 1493},
        "level": {
            "levels.strides": [2, 4, 8, 16, 32, 64],
            "shapes.sizes": [[24], [32], [64], [128], [256], [512]],
        },
    }
    assert str(fixes[0]) == "Change anchor size 32 to 28 at stride 4. IoU 0.73, 1 positive."


def test_grids_that_were_measured_get_no_other_input_size():
    # The box would still lie on the old grids, but the network's own would be larger.
    grids = {"levels.grids_hw": [[side, side] for side in (200, 100, 50, 25, 13)]}
    result = assign("detectron2-faster-rcnn", [388, 388, 24, 24], changes=grids)
    assert [fix.kind for fix in result.explain(0).fixes] == ["size"]


def test_a_thin_object_gets_a_ratio():
    fixes = assign(FASTER, [336, 384, 128, 32]).explain(0).fixes
    [[added, *present]] = next(fix for fix in fixes if fix.kind == "ratio").changes["shapes.ratios"]
    assert (0.25 < added < 0.4, present) == (True, [0.5, 1, 2])


def test_a_fix_says_whom_it_harms():
    [fix, *_] = assign(FASTER, [395, 395, 10, 10], [184, 184, 32, 32]).explain(0).fixes
    assert "1 other no longer matched" in fix.effect

    # MMDetection gives no fallback under IoU 0.3, where the 20 px box ends with 10 px anchors.
    [fix, *_] = assign("mmdet-faster-rcnn", [396, 396, 8, 8], [190, 190, 20, 20]).explain(0).fixes
    assert "1 other left with no anchor" in fix.effect


@pytest.mark.parametrize("preset", anchorscope.presets())
@pytest.mark.exhaustive
def test_size_input_and_ratio_fixes_can_be_set_in_the_framework(preset):
    result = assign(preset, [397, 397, 6, 5], [100, 100, 200, 20], [300, 600, 45, 45])
    for fix in (fix for name in "012" for fix in result.explain(name).fixes):
        notes = anchorscope.snippet(anchorscope.recipe(preset, fix.changes)).unhonoured
        assert fix.kind in ("level", "combined") or not any("cannot be set" in n for n in notes), (
            fix
        )


def test_nothing_is_offered_that_cannot_work():
    assert assign(FASTER, [384, 384, 32, 32], [384, 384, 32, 32]).explain(1).fixes == []


@pytest.mark.parametrize(
    "preset", [FASTER, "py-faster-rcnn", "torchvision-ssd300", "mmdet-retinanet"]
)
@pytest.mark.exhaustive
def test_nearly_every_object_that_is_not_matched_gets_a_fix(scenes, preset):
    data = scenes.where("crowd=false&sort=random")
    objects = data.objects["id"].to_pylist()[:40]
    found = [anchorscope.explain(data, each, preset) for each in objects]
    short = [each for each in found if each.verdict != "matched"]
    assert len(short) >= 3
    assert sum(bool(each.fixes) for each in short) >= 0.8 * len(short)
