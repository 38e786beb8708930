import dataclasses

import numpy as np
import pyarrow.compute as pc
import pytest
from msgspec.structs import replace

import anchorscope
from anchorscope.anchors.fit.fitting import further_changes
from anchorscope.anchors.fit.report import HeldOut, Overall
from anchorscope.anchors.fit.spaces import InputLimit, freedom_of, with_ratios_by_level
from anchorscope.anchors.fit.starts import by_kmeans, cluster_shapes, like_the_boxes
from anchorscope.anchors.recipes import differences, parse_recipe, to_toml
from tests.samples import poles, write_boxes

pytestmark = pytest.mark.usefixtures("short_search")
POINTS = ["torchvision-fcos", "ultralytics-yolo11", "detr"]
SHAPED = [name for name in anchorscope.presets() if anchorscope.recipe(name).matching.uses_shapes]


@pytest.fixture
def data(tmp_path):
    return anchorscope.open(write_boxes(tmp_path / "poles", poles()))


def matched(data, recipe):
    return pc.sum(pc.equal(anchorscope.audit(data, recipe)["verdict"], "matched")).as_py()


def count(data, recipe):
    return len(anchorscope.assign(data, 1, recipe).labels)


def anchor_sides(data, recipe):
    levels = anchorscope.assign(data, 1, recipe).assignment.grid.levels
    return np.vstack([level.base_wh for level in levels])


def test_it_finds_the_poles_and_reports_what_an_audit_of_the_held_out_images_gives(data):
    stock = anchorscope.recipe()
    fit = anchorscope.fit(data, stock, seed=3)
    assert (fit.fitted_images, len(fit.held_out)) == (30, 10)
    held = data.where("id=" + ",".join(fit.held_out))
    for candidate in (fit.present, fit.kmeans, fit.fitted, *fit.further):
        saved = parse_recipe(to_toml(candidate.recipe))
        assert candidate.figures.verdicts["matched"] == matched(held, saved)

    assert fit.improved
    assert fit.present.figures.share("matched") == 0  # 20×100 in 46×90 reaches 0.41
    assert fit.fitted.figures.share("matched") == fit.gain > 0.8
    assert set(differences(fit.recipe, stock)) == {"shapes.sizes", "shapes.ratios"}
    assert count(data, fit.recipe) == count(data, stock)
    assert str(fit.recipe.shapes.ratios[0][-1]) in fit.snippet.text
    assert [each.title for each in fit.further] == ["Input of 992 px", "Adding stride 2"]
    assert fit.further[0].figures.pixels_per_image == 992**2
    assert fit.further[1].figures.anchors_per_image == count(data, stock) + 3 * 400**2


def test_the_seed_decides(data):
    first, again, other = (anchorscope.fit(data, seed=seed) for seed in (1, 1, 2))
    assert first == again
    assert first.held_out != other.held_out


def test_held_out_images_have_no_say(data, tmp_path):
    fit, images = anchorscope.fit(data), poles()
    for item in fit.held_out:
        images[int(item) - 1] = [("pole", [100, 100, 32, 32])] + [("beam", [0, 0, 300, 20])] * 2
    changed = anchorscope.fit(anchorscope.open(write_boxes(tmp_path / "changed", images)))
    assert (changed.fitted.recipe, changed.kmeans.recipe) == (fit.fitted.recipe, fit.kmeans.recipe)


def test_when_nothing_is_better_it_says_so_and_keeps_the_recipe(tmp_path):
    data = anchorscope.open(write_boxes(tmp_path, [[("tile", [384, 384, 32, 32])]] * 12))
    fit = anchorscope.fit(data)
    assert not fit.improved
    assert fit.recipe == anchorscope.recipe()
    assert fit.conclusion.startswith("Nothing beats the present anchors. They match 100.0%")


def test_the_classes_that_lose(tmp_path):
    # One size and one ratio cannot serve both the many poles and the few tiles.
    images = [[*own, ("tile", [704, 704, 32, 32])] for own in poles()]
    changes = {"levels.strides": [4], "shapes.sizes": [[32]], "shapes.ratios": [[1]]}
    data = anchorscope.open(write_boxes(tmp_path, images))
    recipe = anchorscope.recipe("torchvision-retinanet", changes)
    fit = anchorscope.fit(data, recipe)
    assert [vars(each) for each in fit.losers] == [
        {"name": "tile", "objects": 10, "before": 10, "after": 0}
    ]
    only_poles = anchorscope.fit(data.where("category=pole"), recipe)
    assert only_poles.losers == fit.losers
    assert only_poles.conclusion.endswith("the filter leaves out go from 100% to 0%.")
    only_tiles = anchorscope.fit(data.where("category=tile"), recipe)
    assert (only_tiles.improved, only_tiles.present.figures.objects) == (False, 10)


def test_levels_with_uneven_counts_keep_them(data):
    sizes = [[32, 40, 50], [64], [128], [256], [512]]
    recipe = anchorscope.recipe("mmdet-retinanet", {"shapes.sizes": sizes})
    assert count(data, anchorscope.fit(data, recipe).fitted.recipe) == count(data, recipe)


def test_further_changes_suit_the_framework_or_are_named_as_left_out():
    starts, _ = further_changes(anchorscope.recipe("py-faster-rcnn"))
    assert starts[1][1].levels.strides == (8,)
    starts, notes = further_changes(anchorscope.recipe("torchvision-ssd300"))
    assert [title for title, _ in starts] == ["Input of 384 px"]
    assert notes == ["A finer level was not tried. This recipe's levels are fixed."]


@pytest.mark.parametrize("name", SHAPED)
def test_no_vector_gives_a_shape_larger_than_the_input(name, data):
    stock, rng = anchorscope.recipe(name), np.random.default_rng(2)
    if name == "torchvision-ssd300":  # which otherwise clips its shapes itself
        stock = anchorscope.recipe(stock, {"shapes.clip": False})
    side = anchorscope.assign(data, 1, stock).assignment.transform.resized_wh[0]
    area = side * side if "ssd" in name else side * side / 2
    space = freedom_of(stock).space(with_ratios_by_level(stock), InputLimit(side, area))
    for _ in range(6):
        shapes = space.shapes(space.start + rng.normal(0.5, 1, len(space.start)))
        sides = anchor_sides(data, replace(stock, shapes=shapes))
        assert sides.max() <= side
        assert sides.prod(axis=1).max() <= area


def test_no_candidate_has_a_shape_larger_than_the_images(tmp_path):
    # The stock 1149×575 is the best anchor for these boxes, but the input is 800×800.
    data = anchorscope.open(write_boxes(tmp_path, [[("wall", [0, 100, 800, 600])]] * 12))
    fit = anchorscope.fit(data, "mmdet-retinanet")
    candidates = fit.fitted, fit.kmeans, *fit.further
    for candidate, side in zip(candidates, (800, 800, 992, 800), strict=True):
        assert anchor_sides(data, candidate.recipe).max() <= side


@pytest.mark.parametrize("name", SHAPED)
def test_the_framework_can_express_the_shapes_of_kmeans(name):
    stock, rng = anchorscope.recipe(name), np.random.default_rng(3)
    boxes_wh = np.exp(rng.uniform(3, 5.5, (99, 2)))
    clustered = by_kmeans(with_ratios_by_level(stock), boxes_wh, InputLimit(), rng)
    snippet = anchorscope.snippet(clustered)
    assert snippet.unhonoured == []
    assert snippet.text != anchorscope.snippet(stock).text


def test_kmeans_clusters_sizes_and_ratios_apart():
    changes = {"levels.strides": [4, 8], "shapes.sizes": [[32], [64]], "shapes.ratios": [[1, 2]]}
    boxes_wh = np.array([[10, 40], [40, 10], [50, 200], [200, 50]] * 3, float)
    recipe, rng = anchorscope.recipe(changes=changes), np.random.default_rng(0)
    shapes = by_kmeans(recipe, boxes_wh, InputLimit(), rng).shapes
    assert (shapes.sizes, shapes.ratios) == (((20,), (100,)), ((0.25, 4),))


def test_a_few_objects_gained_and_none_lost_is_a_gain(tmp_path):
    # In the input a wire is 2×64, and no stock shape is within a factor of 4 of that.
    images = [[("tile", [100, 100, 60, 60]), ("tile", [300, 300, 70, 50])] for _ in range(40)]
    held_out = anchorscope.fit(
        anchorscope.open(write_boxes(tmp_path / "a", images)), "yolov5"
    ).held_out
    seen = next(number for number in range(40) if str(number + 1) not in held_out)
    images[seen].append(("wire", [500, 500, 2.5, 80]))
    fit = anchorscope.fit(anchorscope.open(write_boxes(tmp_path / "b", images)), "yolov5")
    assert (fit.gain, fit.improved, fit.recipe) == (0, True, fit.fitted.recipe)
    assert fit.conclusion.startswith(
        "Over all images, the fit gains 1 matched object and loses none, "
        "and objects with no anchor go from 1 to 0. On the held-out images alone"
    )

    mixed = dataclasses.replace(fit, overall=Overall(5, 4, 9, 8))
    assert mixed.recipe == fit.present.recipe
    assert mixed.conclusion.startswith("Nothing clearly beats the present anchors.")
    assert "gains 5 matched objects and loses 4" in mixed.conclusion
    assert not dataclasses.replace(fit, gain=-0.01).improved
    assert not dataclasses.replace(fit, overall=Overall(5, 0, 1, 2)).improved


def test_more_shapes_only_when_allowed(data):
    fit = anchorscope.fit(data, max_shapes=4)
    assert 3 * count(data, fit.fitted.recipe) == 4 * count(data, anchorscope.recipe())
    assert count(data, fit.kmeans.recipe) == count(data, fit.fitted.recipe)


@pytest.mark.parametrize("name", SHAPED)
def test_every_vector_gives_shapes_that_the_framework_can_express(name, data):
    stock, rng = anchorscope.recipe(name), np.random.default_rng(1)
    space = freedom_of(stock).space(with_ratios_by_level(stock), InputLimit())
    for _ in range(10):
        varied = replace(
            stock, shapes=space.shapes(space.start + rng.normal(0, 0.7, len(space.start)))
        )
        assert anchorscope.snippet(varied).unhonoured == []
        assert parse_recipe(to_toml(varied)) == varied != stock
    assert count(data, varied) == count(data, stock)

    for start in like_the_boxes(stock, np.exp(rng.uniform(2, 6, (99, 2))), 18, rng):
        space = freedom_of(stock).space(start, InputLimit())
        more = replace(start, shapes=space.shapes(space.start))
        assert count(data, more) > count(data, stock)
        assert all(
            "anchors a cell differs" in note for note in anchorscope.snippet(more).unhonoured
        )


@pytest.mark.parametrize(
    ("arguments", "where", "words"),
    [
        *(({"recipe": name}, "", "no anchor shapes to fit") for name in POINTS),
        ({"max_shapes": 2}, "", "allow from 3 to 32, not 2"),
        ({"max_shapes": 33}, "", "allow from 3 to 32, not 33"),
        ({"seed": -1}, "", "The seed is -1"),
        ({}, "id=1,2,3", "at least 8 images.* and has 3"),
    ],
)
def test_refusals(data, arguments, where, words):
    with pytest.raises(anchorscope.AnchorscopeError, match=words):
        anchorscope.fit(data.where(where), **arguments)


def test_kmeans_finds_two_clusters():
    boxes = np.array([[10, 20], [12, 22], [200, 100], [220, 110]] * 5, float)
    centres = cluster_shapes(boxes, 2, np.random.default_rng(0))
    assert sorted(centres.tolist()) == [[11, 21], [210, 105]]


def test_the_margin_is_two_standard_errors_over_images(data):
    # Of four images with three objects, one gains all: the gains are 1, 0, 0, 0, with s = 0.5.
    nothing = np.zeros(12, bool)
    judge = HeldOut(data.selection, np.arange(4), np.arange(12), None)
    assert judge.gain(nothing, np.arange(12) < 3) == pytest.approx((0.25, 2 * 0.5 / 4**0.5))
