"""Two runs, against cases worked by hand, COCOeval on resampled files, and tidecv."""

import json
import pickle

import numpy as np
import pytest
from pycocotools import mask as coco_mask

import anchorscope
from anchorscope.core.query import Query
from anchorscope.errors import DatasetError, QueryError
from anchorscope.evaluation import bootstrap
from anchorscope.evaluation.bootstrap import Resamples, margins, resampled_aps
from anchorscope.evaluation.report import EvaluationScope
from anchorscope.evaluation.results import named_locations, with_results
from anchorscope.progress import no_progress
from tests.evaluation.runs import random_images, random_run, two_runs
from tests.evaluation.test_predictions import cocoeval
from tests.samples import GUESSES, LATER_GUESSES, ids, write_boxes, write_results


@pytest.fixture
def pets(coco, tmp_path):
    files = {"old": GUESSES, "new": LATER_GUESSES}
    runs = {name: write_results(tmp_path / f"{name}.json", own) for name, own in files.items()}
    return coco.open(predictions=runs)


def test_what_is_fixed_broken_and_new(pets):
    result = anchorscope.compare_runs(pets)
    assert (result.baseline, result.run) == ("old", "new")
    assert (result.fixed, result.broken, result.new_false_positives) == (2, 1, 1)
    assert result.false_positives == (4, 2)
    assert result.headline == "There are too few images to tell new from old"
    dog, car = result.categories["dog"], result.categories["car"]
    assert (dog.fixed, dog.broken, car.broken, car.new_false_positives) == (1, 0, 1, 0)
    back = anchorscope.compare_runs(pets.with_run("old", baseline="new"))
    assert (back.fixed, back.broken, back.new_false_positives) == (1, 2, 3)
    assert back.map.change == -result.map.change


@pytest.mark.parametrize(
    ("query", "objects", "predictions"),
    [
        ("outcome=fixed", ["12", "21"], ["1", "2"]),
        ("outcome=broken", ["31"], []),
        ("outcome=fixed,broken&category=cat,car", ["12", "31"], ["1"]),
        ("outcome=true-positive&outcome!=fixed", ["11"], ["0"]),
        ("outcome=broken,new-false-positive", ["31"], ["4"]),
        ("outcome=new-false-positive", None, ["4"]),
        ("outcome=false-positive&outcome!=new-false-positive", None, ["3"]),
        # The baseline's own try at that place scores 0.45, so it no longer counts.
        ("outcome=new-false-positive&score=0.5", None, ["4", "3"]),
        ("outcome=fixed&iou=0.2", ["12"], ["1"]),  # the baseline's quarter of dog 21 now finds it
    ],
)
def test_changes_are_filters(pets, query, objects, predictions):
    narrowed = pets.where(query)
    assert objects is None or ids(narrowed.objects) == objects
    assert sorted(ids(anchorscope.outcomes(narrowed))) == sorted(predictions)


@pytest.mark.parametrize("seed", range(3))
def test_new_false_positives_are_those_that_pycocotools_pairs_with_none(tmp_path, seed):
    file, runs = two_runs(tmp_path / "data", seed)
    data = anchorscope.open(file, predictions=runs).where("score=0.2")
    old, new = (
        anchorscope.outcomes(data.with_run(name).where("outcome=false-positive")).to_pylist()
        for name in runs
    )
    ious = coco_mask.iou(*([own["bbox"] for own in run] for run in (new, old)), [0] * len(old))
    same = [[all(a[key] == b[key] for key in ("item_id", "category")) for b in old] for a in new]
    repeated = ((ious >= 0.5) & same).any(axis=1)
    expected = [own["id"] for own, is_old in zip(new, repeated, strict=True) if not is_old]
    assert ids(anchorscope.outcomes(data.where("outcome=new-false-positive"))) == expected
    assert 0 < len(expected) < len(new)


def test_one_run_has_no_changes(coco, tmp_path):
    data = coco.open(predictions=write_results(tmp_path / "r.json", GUESSES))
    with pytest.raises(QueryError, match="needs two runs"):
        data.where("outcome=fixed")


def test_runs_are_named_and_pickled(pets, tmp_path):
    copy = pickle.loads(pickle.dumps(pets.with_run("old", baseline="new")))
    assert (list(copy.runs), anchorscope.compare_runs(copy).run) == (["old", "new"], "old")
    with pytest.raises(QueryError, match="no run named 'neww'"):
        pets.with_run("neww")

    workspace = pets.workspace.without_runs()
    for folder in ("a/val", "b/val", "b/val", "lr=1"):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        workspace = with_results(workspace, write_results(tmp_path / folder / "r.json", GUESSES))
    names = [run.name for run in workspace.runs]
    assert names == ["a/val/r.json", "b/val/r.json", "b/val/r.json (2)", "lr=1/r.json"]
    assert len({run.key for run in workspace.runs}) == 4

    texts = [f"{tmp_path}/lr=1/r.json", "https://host/r.json?a=b", "new=x=y.json"]
    assert named_locations(texts) == [(None, texts[0]), (None, texts[1]), ("new", "x=y.json")]
    with pytest.raises(DatasetError, match="Two runs are named 'a'"):
        named_locations(["a=1.json", "a=2.json"])


def resampled(document, results, weights):
    """The annotations and the results, with as many copies of each image as its weight."""
    sources = np.repeat([image["id"] for image in document["images"]], weights).tolist()

    def copies(records):
        pairs = ((k, own) for k, source in enumerate(sources, 1) for own in records)
        return [own | {"image_id": k} for k, own in pairs if own["image_id"] == sources[k - 1]]

    annotations = [own | {"id": k} for k, own in enumerate(copies(document["annotations"]), 1)]
    images = [{"id": k} for k in range(1, len(sources) + 1)]
    return document | {"images": images, "annotations": annotations}, copies(results)


def to_resample(file, run):
    """Return the arguments of `resampled_aps`, with the matches of each group by its name."""
    data = anchorscope.open(file, predictions=run)
    scope = EvaluationScope(data.workspace, Query(), no_progress)
    protocol = scope.overlaps.protocol
    return data.index, scope.precision(protocol).matched, protocol, Resamples(scope.images, 40_000)


@pytest.mark.parametrize("seed", range(3))
def test_a_resample_scores_as_cocoeval_does_on_copies_of_the_images(tmp_path, seed):
    file, runs = two_runs(tmp_path / "data", seed, count=12)
    index, groups, protocol, resamples = to_resample(file, runs["new"])
    assert (resamples.by_resample.sum(axis=1) == 12).all()
    ours = [resampled_aps(index, own, protocol, resamples) for own in groups.values()]
    for k, own in enumerate(resamples.by_resample[:2]):
        document, results = resampled(json.loads(file.read_text()), runs["new"], own)
        (tmp_path / "copy.json").write_text(json.dumps(document))
        theirs = cocoeval(tmp_path / "copy.json", results, recThrs=np.arange(101) / 100)
        for size, aps in enumerate(ours):
            expected = theirs.eval["precision"][..., size, -1].mean(axis=(0, 1))
            np.testing.assert_allclose(aps[~np.isnan(aps[:, k]), k], expected[expected >= 0])


@pytest.mark.parametrize("at_once", [1, 200])
def test_resamples_score_the_same_in_batches(tmp_path, monkeypatch, at_once):
    file, runs = two_runs(tmp_path / "data", 0, count=12)
    index, groups, protocol, resamples = to_resample(file, runs["new"])
    together = resampled_aps(index, groups["all"], protocol, resamples)
    assert np.nanstd(together, axis=1).max() > 0
    monkeypatch.setattr(bootstrap, "_AT_ONCE", at_once)
    np.testing.assert_allclose(resampled_aps(index, groups["all"], protocol, resamples), together)


def test_noise_is_seldom_called_progress_and_progress_is(tmp_path):
    """Pairs of runs of one imaginary model differ by chance alone."""
    rng = np.random.default_rng(0)
    images = random_images(rng, 25)
    folder = write_boxes(tmp_path / "data", images)
    runs = {str(k): random_run(rng, images) for k in range(16)}
    data = anchorscope.open(folder, predictions=runs | {"tight": random_run(rng, images, 0.03)})
    by_chance = [
        anchorscope.compare_runs(data.with_run(str(k), baseline=str(k + 1))).map
        for k in range(0, 16, 2)
    ]
    assert sum(own.beyond_noise for own in by_chance) <= 1
    # The intervals are about as wide as the changes really vary.
    spread = np.sqrt(np.mean([own.change**2 for own in by_chance]))
    assert 1 < np.mean([own.high - own.change for own in by_chance]) / spread < 4
    assert anchorscope.compare_runs(data).headline == "tight is better than 0, beyond noise"
    same = anchorscope.compare_runs(
        anchorscope.open(folder, predictions=dict.fromkeys("ab", runs["0"]))
    )
    assert (same.headline, same.map.low, same.map.high) == ("b has the same mAP as a", 0, 0)


def test_groups_change_as_each_runs_own_evaluation_says(tmp_path):
    file, runs = two_runs(tmp_path / "data", 4)
    weather = {"weather": ["rain", "sun"] * 15}
    data = anchorscope.open(file, predictions=runs, attributes=weather)
    result = anchorscope.compare_runs(data, by="attr.weather")
    for name, side in ("old", "before"), ("new", "after"):
        maps = [getattr(own.map, side) for own in (result, *result.sizes.values())]
        assert maps == pytest.approx(cocoeval(file, runs[name]).stats[[0, 3, 4, 5]])
        rain = cocoeval(file, runs[name], imgIds=list(range(1, 31, 2))).stats[0]
        assert getattr(result.by.groups["rain"].map, side) == pytest.approx(rain)
    for groups in result.sizes, result.categories, result.by.groups:
        for count in "fixed", "broken", "new_false_positives":
            assert sum(getattr(own, count) for own in groups.values()) == getattr(result, count)
    sun = anchorscope.compare_runs(data.where("attr.weather=sun")).map
    assert sun.change == pytest.approx(result.by.groups["sun"].map.change)
    assert sun.high - sun.low == pytest.approx(
        result.by.groups["sun"].map.high - result.by.groups["sun"].map.low, rel=0.2
    )
    rain = result.by.groups["rain"]
    assert rain.map.low < rain.map.change < rain.map.high
    assert rain.fixed == len(data.where("attr.weather=rain&outcome=fixed").objects) > 0


def test_runs_for_different_splits_are_not_compared(scenes):
    def run(split):
        name = scenes.where(f"split={split}").items["file_name"][0].as_py()
        category = scenes.categories["name"][0].as_py()
        return [{"file_name": name, "category_name": category, "bbox": [1, 1, 9, 9], "score": 1}]

    data = anchorscope.open(scenes.source.path, predictions={"a": run("train"), "b": run("val")})
    assert data.workspace.baseline is None
    with pytest.raises(QueryError, match="a and b are for different images"):
        anchorscope.compare_runs(data.with_run("b", baseline="a"))


@pytest.mark.parametrize(
    ("iou", "ap", "costs"),
    [  # as tidecv 1.0.1 gives them: Cls, Loc, Both, Dupe, Bkg and Miss
        (0.5, 30.6159, [3.1171, 8.5363, 1.9115, 1.5553, 6.0587, 15.8505]),
        (0.75, 5.9205, [0.2139, 34.505, 0.6512, 0.0, 0.5519, 3.1968]),
    ],
)
def test_errors_cost_what_tide_says(tmp_path, monkeypatch, iou, ap, costs):
    # tidecv's recalls are k / 100, and COCOeval's differ from those in the last bit.
    monkeypatch.setattr("anchorscope.evaluation.protocols.COCO_RECALLS", np.arange(101) / 100)
    file, runs = two_runs(tmp_path / "data", 0)
    data = anchorscope.open(file, predictions=runs["old"])
    ours = anchorscope.evaluate(data.where(f"iou={iou}")).error_costs
    assert [100 * own for own in (ours.map, *ours.costs.values())] == pytest.approx(
        [ap, *costs], abs=1e-4
    )


def test_an_empty_run_loses_everything_to_misses(coco, tmp_path):
    runs = {"old": write_results(tmp_path / "r.json", GUESSES), "none": []}
    data = coco.open(predictions=runs)
    result = anchorscope.compare_runs(data)
    assert (result.map.after, result.fixed, result.broken) == (0, 0, 2)
    assert anchorscope.evaluate(data).error_costs.costs["missed"] == 1


def test_margins_are_students_t_as_scipy_has_it():
    from scipy.stats import t

    images = np.array([4, 5, 10, 30, 5000])
    changes = np.tile([-1.0, 0, 1], (len(images), 1))  # a standard deviation of 1
    expected = t.ppf(0.975, images - 1) * np.sqrt(images / (images - 1))
    np.testing.assert_allclose(margins(changes, images), expected, rtol=2e-3)
