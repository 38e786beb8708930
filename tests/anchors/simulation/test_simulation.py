"""The simulation's counts. The transforms themselves are tested in `tests/anchors/augmentation`."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anchorscope
from anchorscope.anchors.simulation import runs
from anchorscope.anchors.simulation.report import simulation_view
from anchorscope.api.datasets import under
from tests.samples import poles, write_boxes

PLAIN = {"augmentation.kind": "pipeline", "augmentation.transforms": [], "augmentation.batch": 1}
PLAIN |= {"augmentation.batch_resize": [], "augmentation.close_mosaic": 0}
STILL = {"augmentation.mosaic": 0, "augmentation.scale": 0, "augmentation.translate": 0}
LOSSES = ["cropped_out", "tiled_out", "shrunk", "too_thin", "no_anchor"]


@pytest.fixture
def boxes(tmp_path):
    """Open images of 640×640, which the YOLO presets do not resize, from lists of boxes."""

    def write(*images, size=(640, 640)):
        listed = [[("thing", box) for box in own] for own in images]
        return anchorscope.open(write_boxes(tmp_path / "boxes", listed, size))

    return write


def yolo(changes):
    return anchorscope.recipe("ultralytics-yolo11", changes)


def columns(table, *names):
    return list(zip(*(table[name].to_pylist() for name in names), strict=True))


def test_each_loss_has_its_cause(boxes):
    data = boxes([[100, 100, 64, 64], [10, 10, 1.5, 30], [10, 300, 400, 3], [0, 0, 0, 5]])
    table = anchorscope.simulate(data, yolo(STILL | {"augmentation.fliplr": 0}), epochs=3)
    assert columns(table, "id", "offered", "seen", "matched", "training", "loss") == [
        ("1", 3, 3, 3, "mostly-matched", None),
        ("2", 3, 0, 0, "never-seen", "shrunk"),  # a side of at most 2 px
        ("3", 3, 0, 0, "never-seen", "too-thin"),  # over 100 to 1
        ("4", 3, 0, 0, "dropped", None),
    ]
    # Points lie at 4 + 8k, 8 + 16k and 16 + 32k. Between 100 and 164 are 7, 4 and 2 of them.
    assert table["positives"].to_pylist() == [7**2 + 4**2 + 2**2, None, None, None]


def test_an_object_that_no_anchor_suits_is_seen_but_not_matched(boxes):
    # YOLOv5's anchors are at least 13 px high, and 3 px is under a quarter of that.
    table = anchorscope.simulate(boxes([[50, 50, 40, 3]]), anchorscope.recipe("yolov5", STILL), 4)
    assert columns(table, "seen", "matched", "no_anchor", "training", "loss") == [
        (4, 0, 4, "seldom-matched", "no-anchor")
    ]


def test_mosaic_offers_an_image_four_times_until_it_closes(scenes):
    recipe = yolo({"augmentation.epochs": 5, "augmentation.close_mosaic": 2})
    for epochs, offered in ((3, 3 * 4), (5, 3 * 4 + 2), (7, 5 * 4 + 2)):
        assert set(anchorscope.simulate(scenes, recipe, epochs)["offered"].to_pylist()) == {offered}


def test_a_filter_of_small_boxes_follows_the_drawn_scale(boxes):
    # A side of 2.5 px passes 2 px at a scale over 0.8. Scales are uniform from 0.5 to 1.5.
    data = boxes(*[[[319, 319, 2.5, 2.5]]] * 50)
    table = anchorscope.simulate(data, yolo({"augmentation.mosaic": 0}), epochs=60)
    assert np.mean(table["seen"]) / 60 == pytest.approx(0.7, abs=0.025)


@pytest.mark.parametrize("name", [own for own in anchorscope.presets() if "obb" not in own])
def test_without_augmentation_it_is_the_audit(scenes, name):
    recipe = anchorscope.recipe(name, PLAIN)
    audit, table = anchorscope.audit(scenes, recipe), anchorscope.simulate(scenes, recipe, 2)
    verdicts = np.array(audit["verdict"].to_pylist())
    assert np.array_equal(table["seen"], 2 * (verdicts != "dropped"))
    assert np.array_equal(table["matched"], 2 * (verdicts == "matched"))
    assert np.array_equal(table["positives"].fill_null(0), audit["positives"])


def test_the_audit_ignores_augmentation_and_tiles(scenes):
    changed = yolo({"augmentation.scale": 0.9, "tiling.size": 128})
    assert anchorscope.audit(scenes, changed) == anchorscope.audit(scenes, yolo({}))


def test_the_seed_decides_the_result_on_any_number_of_cores(demo, monkeypatch):
    monkeypatch.setattr(runs, "_CHUNK_OBJECTS", 100)
    tables = []
    for cores, seed in ((1, 3), (7, 3), (7, 4)):
        monkeypatch.setattr(runs, "CORES", cores)
        monkeypatch.setattr(runs, "all_cores", lambda cores=cores: ThreadPoolExecutor(cores))
        data = anchorscope.open(demo / "demo-scenes")
        tables.append(anchorscope.simulate(data, "yolov5", epochs=4, seed=seed))
    assert tables[0] == tables[1] != tables[2]


def test_a_filter_only_chooses_the_rows(scenes):
    whole = {row["id"]: row for row in anchorscope.simulate(scenes, "yolov5", 2).to_pylist()}
    small = scenes.where("size=small&sort=-area")
    expected = [whole[each] for each in small.objects["id"].to_pylist()]
    assert anchorscope.simulate(small, "yolov5", 2).to_pylist() == expected


def test_results_are_filters(scenes):
    recipe = anchorscope.recipe("yolov5", {"resize.short": 160, "resize.long": 160})
    rows = anchorscope.simulate(scenes, recipe, epochs=3, seed=5).to_pylist()
    for query, test in {
        "training=never-seen": lambda row: not row["seen"] and row["training"] != "dropped",
        "seen=2..4": lambda row: 2 <= row["seen"] <= 4,
        "no_anchor=1..": lambda row: row["seen"] > row["matched"],
        "loss!=shrunk": lambda row: row["loss"] != "shrunk",
    }.items():
        found = scenes.where(f"{query}&epochs=3&simulation_seed=5", recipe=recipe).objects
        assert found["id"].to_pylist() == [row["id"] for row in rows if test(row)] != []


@settings(max_examples=15)
@given(
    name=st.sampled_from(["ultralytics-yolo11", "yolov5"]),
    changes=st.fixed_dictionaries(
        {},
        optional={
            f"augmentation.{name}": st.floats(0, most)
            for name, most in {"mosaic": 1, "mixup": 1, "scale": 1, "degrees": 180}.items()
        }
        | {"augmentation.rect": st.booleans(), "tiling.size": st.integers(200, 400)},
    ),
    seed=st.integers(0, 2**32 - 1),
)
def test_every_offer_is_accounted_for(scenes, name, changes, seed):
    table = anchorscope.simulate(scenes, anchorscope.recipe(name, changes), 1, seed)
    kept = np.array(table["training"].to_pylist()) != "dropped"
    ends = sum(np.array(table[each]) for each in ["matched", *LOSSES])
    assert np.array_equal(ends[kept], np.array(table["offered"])[kept])
    assert np.array_equal(table["seen"], np.add(table["matched"], table["no_anchor"]))


def test_tiles_keep_cut_and_lose_objects(boxes):
    # Tiles of 320 px with no overlap meet at x = 320 and y = 320.
    data = boxes([[10, 10, 1.5, 1.5], [304, 10, 40, 40], [300, 300, 40, 40]])
    tiling = {"tiling.size": 320, "tiling.overlap": 0, "tiling.min_visible": 0.5}
    recipe = yolo(STILL | tiling)
    table = anchorscope.simulate(data, recipe, epochs=1, by="tiled")
    assert columns(table, "tiled", "offered", "seen", "tiled_out", "loss", "input_side") == [
        ("whole", 1, 1, 0, None, 3),
        ("cut", 2, 1, 1, None, 80),  # 0.4 of it on one tile, and 0.6 on the next
        ("lost", 4, 0, 4, "tiled-out", 80),
    ]
    for change, ids in {"gained": ["1"], "lost": ["3"]}.items():
        found = data.where(f"training_change={change}", recipe=recipe, versus=yolo(STILL))
        assert found.objects["id"].to_pylist() == ids


def test_memory_does_not_grow_with_epochs(scenes):
    def peak(epochs):
        tracemalloc.start()
        anchorscope.simulate(scenes, "ultralytics-yolo11", epochs, seed=77)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(60 * runs.CORES) < 3 * peak(8 * runs.CORES)


def test_intervals_cover_the_long_run_mean(scenes):
    def seen(epochs, seed):
        data = scenes.where(f"epochs={epochs}&simulation_seed={seed}")
        return simulation_view(under(data, yolo({"augmentation.close_mosaic": 0}))).seen

    mean, estimates = seen(400, 1000).value, [seen(2, seed) for seed in range(60)]
    assert sum(abs(each.value - mean) <= each.margin for each in estimates) >= 51
    spread = 1.96 * np.std([each.value for each in estimates])
    assert np.mean([each.margin for each in estimates]) == pytest.approx(spread, rel=0.3)


def test_an_estimate_is_scaled_up_from_some_images(tmp_path):
    images = [[("dot", [9, 9, 1, 1]), ("box", [99, 99, 80, 80])]] * 400
    data = anchorscope.open(write_boxes(tmp_path, images, (640, 640)))
    view = simulation_view(under(data, yolo(STILL)), estimate=120)
    assert (view.estimated_from, view.objects, view.training["never-seen"]) == (60, 800, 400)
    assert (view.costs.samples, view.costs.anchors) == (400, 400 * (80**2 + 40**2 + 20**2))
    assert "50" in view.headline


def test_a_transform_that_is_not_modelled_is_named(worked):
    with pytest.warns(UserWarning, match="not modelled: Albu"):
        anchorscope.simulate(worked, yolo({"augmentation.not_modelled": ["Albu"]}), 1)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [({"epochs": 0}, "epochs"), ({"epochs": 10**6}, "epochs"), ({"seed": -1}, "seed")],
)
def test_a_senseless_schedule_is_refused(worked, arguments, named):
    with pytest.raises(anchorscope.QueryError, match=named):
        anchorscope.simulate(worked, "yolov5", **arguments)


@pytest.mark.parametrize("name", ["ultralytics-yolo11", "torchvision-ssd300", "mmdet-atss"])
@pytest.mark.parametrize("images", [[[]], [[[0, 0, 0, 0]]]])
def test_nothing_to_train_on(boxes, name, images):
    data = boxes(*images)
    assert anchorscope.simulate(data, name)["seen"].to_pylist() == [0] * len(images[0])
    assert "no object" in simulation_view(under(data, name)).headline


@pytest.mark.usefixtures("short_search")
def test_a_fit_follows_the_sizes_that_augmentation_gives(tmp_path):
    # Poles of 20×100 px are always shrunk to a tenth or less, where no stock anchor suits them.
    data = anchorscope.open(write_boxes(tmp_path, poles(), (640, 640)))
    changes = STILL | {"augmentation.scale": [0.05, 0.1], "augmentation.min_side": 0}
    recipe = anchorscope.recipe("yolov5", changes)
    fitted = anchorscope.fit(data, recipe, augmented=True).recipe
    before, after = (np.mean(anchorscope.simulate(data, r)["matched"]) for r in (recipe, fitted))
    assert (before, after) == (0, 10)
    assert not anchorscope.fit(data, recipe).improved


def test_a_large_box_that_the_mosaic_cuts_to_a_sliver_is_cropped_out_and_not_shrunk(boxes):
    grid = [[x, y, 30, 30] for x in range(0, 600, 37) for y in range(0, 600, 37)]
    data = boxes(*[grid] * 4)
    table = anchorscope.simulate(data, yolo({}), 20)
    assert sum(table["cropped_out"].to_pylist()) > 0
    assert sum(table["shrunk"].to_pylist()) + sum(table["too_thin"].to_pylist()) == 0
