"""The assigners that use a model's outputs: recorded results, cases worked by hand, and errors."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anchorscope
from anchorscope.anchors.assigners import ranking
from anchorscope.anchors.assignment import assign_image
from anchorscope.anchors.recipes import edit, preset
from anchorscope.anchors.result import AssignmentResult
from anchorscope.errors import AnchorscopeError
from tests.anchors.ranking.scenes import RECIPES, ground_truth, outputs_of, pairs_of, scene

YOLO11 = preset("ultralytics-yolo11")


def result_of(assignment):
    names = [f"object {number}" for number in range(len(assignment.loaded.boxes))]
    return AssignmentResult(assignment, [name[7:] for name in names], names)


@pytest.mark.parametrize("name", RECIPES)
def test_pairs_and_target_scores_are_the_frameworks_recorded_ones(name):
    with np.load(Path(__file__).parent / "recorded" / f"{name}.npz") as recorded:
        seeds = [int(key[5:]) for key in recorded if key.startswith("pairs")]
        assert len(seeds) >= 12
        for seed in seeds:
            assignment = scene(RECIPES[name], seed)
            assert pairs_of(assignment) == recorded[f"pairs{seed}"].tolist()
            targets = recorded[f"targets{seed}"]
            np.testing.assert_allclose(assignment.match.target_scores, targets, atol=1e-3)


@pytest.mark.parametrize("name", RECIPES)
def test_the_result_does_not_depend_on_how_many_pairs_are_taken_at_once(name, monkeypatch):
    whole = pairs_of(scene(RECIPES[name], 3))
    monkeypatch.setattr(ranking, "_PAIRS_AT_ONCE", 100)
    assert pairs_of(scene(RECIPES[name], 3)) == whole


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.sampled_from(list(RECIPES)), st.integers(0, 10_000))
def test_the_ranking_agrees_with_the_assignment(name, seed):
    result = result_of(scene(RECIPES[name], seed, count=6))
    assert len({anchor for anchor, _ in result.positives}) == len(result.positives)
    for object_id in result.object_ids:
        why = result.explain(object_id, fixes=False)
        if why.verdict == "dropped":
            continue
        rows = why.ranking.candidates
        held = [row for row in rows if row.owner == object_id]
        assert {(row.anchor, object_id) for row in held} == {
            pair for pair in result.positives if pair[1] == object_id
        }
        assert why.target_score == max([row.target_score for row in held], default=0)
        picked = [row.picked for row in rows]
        assert picked == sorted(picked, reverse=True)  # the cut is one line in the list
        assert (why.verdict == "matched") == bool(held)


def predicting(box_xyxy, *boxes_xywh, score=0.25, recipe=YOLO11):
    """Assign objects under a model that predicts one box at every point."""
    outputs = outputs_of(np.tile(box_xyxy, (8400, 1)), np.full((8400, 1), score))
    return result_of(assign_image(ground_truth(boxes_xywh), recipe, outputs))


def test_alignment_is_the_root_of_the_score_times_the_sixth_power_of_the_ciou():
    # Squares with one centre: the CIoU is the IoU, 32² / 64².
    why = predicting([304, 304, 336, 336], [288, 288, 64, 64]).explain(0)
    best = why.ranking.candidates[0]
    assert (best.overlap, best.value) == pytest.approx((0.25, 0.5 * 0.25**6))
    assert (why.ranking.count, why.positives) == (64 + 16 + 4, 10)
    assert why.target_score == pytest.approx(0.25, abs=1e-4)
    assert "picks the 10 points of highest alignment, and has 10 positives" in why.text


def test_an_object_with_a_tiny_alignment_is_matched_but_hardly_trains():
    # The CIoU is 0.01, so the alignment is 5e-13, against the 1e-9 that is added to it.
    why = predicting([160, 160, 480, 480], [304, 304, 32, 32]).explain(0)
    assert (why.verdict, why.target_score) == ("matched", pytest.approx(5e-6, rel=0.01))
    assert "hardly trains" in why.warnings[0]


def test_an_object_that_no_prediction_overlaps_has_no_positive():
    why = predicting([0, 0, 9, 9], [288, 288, 64, 64]).explain(0)
    assert (why.verdict, why.cause, why.fixes) == ("unreachable", "no-overlap", [])


def test_a_point_goes_to_the_object_that_is_predicted_better():
    result = predicting([288, 288, 352, 352], [289, 289, 62, 62], [288, 288, 64, 64])
    why = result.explain(0)
    assert (why.verdict, why.cause, why.rival) == ("outbid", "rival", "1")
    assert {row.owner for row in why.ranking.candidates if row.picked} == {"1"}
    assert "loses 10 to other objects" in why.text


def test_simota_takes_as_many_points_as_its_ten_best_ious_sum_to():
    result = predicting([304, 304, 336, 336], [288, 288, 64, 64], recipe=preset("yolox"))
    assert result.target_scores.tolist() == [0.25, 0.25]


def test_more_objects_than_queries_is_said_without_a_model():
    recipe = edit(preset("detr"), {"matching.queries": 2})
    result = result_of(assign_image(ground_truth([[k, 0, 9, 9] for k in range(3)]), recipe))
    assert list(result.verdicts.values()) == ["matched", "matched", "outbid"]
    assert "3 objects and the model only 2 queries" in result.warnings[0]
    assert [fix.changes for fix in result.explain(2).fixes] == [{"matching.queries": 100}]


def test_yolox_loads_only_the_first_120_objects():
    boxes = [[0, 0, 1, 9]] + [[k, 0, 9, 9] for k in range(121)]
    assert assign_image(ground_truth(boxes), preset("yolox")).kept.tolist() == [*range(1, 121)]


@pytest.mark.parametrize(
    ("recipe", "rows", "columns", "value", "said"),
    [
        ("yolox", 8400, 1, 0.5, "a column for each of the dataset's categories"),
        ("yolox", 8400, 0, -3, "sigmoid"),
        ("yolox", 8400, 0, np.nan, "sigmoid"),
        ("yolox", 2100, 0, 0.5, "2,100 outputs, but the recipe has 8,400"),
        ("yolov5", 8400, 0, 0.5, "does not use a model's outputs"),
    ],
)
def test_wrong_outputs_are_refused_with_the_remedy(scenes, recipe, rows, columns, value, said):
    outputs = np.zeros((rows, 4)), np.full((rows, len(scenes.categories) + columns), value)
    with pytest.raises(AnchorscopeError, match=said):
        anchorscope.assign(scenes, scenes.items["id"][0].as_py(), recipe, outputs=outputs)
