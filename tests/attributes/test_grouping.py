"""`--by`, against pycocotools and against the filters that list each group."""

import copy
import json
from collections import Counter

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import anchorscope
from anchorscope.anchors.audit.report import audit_view
from anchorscope.cli import main
from anchorscope.errors import QueryError
from tests.attributes.weather import write_coco


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Random boxes that overlap each other, and noisy predictions of them."""
    rng = np.random.default_rng(3)
    images = [{"weather": str(own)} for own in rng.choice(["rain", "sun", "fog"], 30)]
    objects, results = [], []
    for k in range(200):
        image, box = int(rng.integers(1, 31)), rng.uniform([0, 0, 10, 10], [60, 60, 150, 150])
        more = {"occluded": bool(rng.random() < 0.4), "iscrowd": int(rng.random() < 0.05)}
        objects.append((image, {"bbox": box.tolist(), "area": box[2] * box[3], **more}))
        for _ in range(rng.integers(3)):
            guess = (box * rng.uniform(0.85, 1.15, 4)).tolist()
            results.append(
                {"image_id": image, "category_id": 1 + k % 2, "bbox": guess, "score": rng.random()}
            )
    file = write_coco(tmp_path_factory.mktemp("scene") / "instances.json", images, objects)
    return file, results


def cocoeval(file, results, images=None, is_wanted=None):
    """To ignore objects as COCOeval does by size, they are given an area outside every range."""
    truth = COCO(str(file))
    truth.dataset["info"] = {}
    evaluator = COCOeval(truth, truth.loadRes(copy.deepcopy(results)), "bbox")
    if images:
        evaluator.params.imgIds = [k for k, own in truth.imgs.items() if images(own)]
    for own in truth.anns.values():
        if is_wanted and not is_wanted(own):
            own["area"] = -1
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return evaluator.stats


def test_map_by_group_is_cocoevals(scene):
    file, results = scene
    data = anchorscope.open(file, predictions=results)

    def groups(name):
        return anchorscope.evaluate(data, by=name).by.groups

    expected = {
        weather: cocoeval(file, results, images=lambda own, w=weather: own["weather"] == w)
        for weather in ("fog", "rain", "sun")
    } | {
        str(wanted).lower(): cocoeval(
            file, results, is_wanted=lambda own, w=wanted: own["occluded"] == w
        )
        for wanted in (False, True)
    }
    found = groups("attr.weather") | groups("attr.occluded")
    assert list(found) == list(expected)
    for label, stats in expected.items():
        assert list(found[label].figures.values()) == pytest.approx(stats[[0, 1, 2, 8]], abs=1e-9)
    sizes = [own.map for own in groups("size").values()]
    assert sizes == pytest.approx(cocoeval(file, results)[3:6], abs=1e-9)


@pytest.mark.parametrize("name", ["attr.weather", "attr.occluded", "aspect", "objects", "category"])
def test_each_group_counts_what_its_filter_lists(scene, name):
    data = anchorscope.open(scene[0], predictions=scene[1]).where("score=0.3")
    groups = anchorscope.evaluate(data, by=name).by.groups
    tallies = audit_view(data.selection, by=name).by.groups
    assert len(groups) > 1
    assert list(groups) == list(tallies)
    for label, own in groups.items():
        part = data.where(f"{name}={label}")
        assert own.items == len(part)
        assert own.missed == len(part.where("outcome=missed").objects)
        assert own.true_positives == len(part.where("outcome=true-positive").objects)
        assert own.false_positives == len(
            anchorscope.outcomes(part.where("outcome=false-positive"))
        )
        assert +Counter(tallies[label]) == Counter(anchorscope.audit(part)["verdict"].to_pylist())


def test_what_cannot_group_is_refused(data):
    with pytest.raises(QueryError, match="Nothing can be grouped by search"):
        audit_view(data.selection, by="search")
    with pytest.raises(QueryError, match=r"write attr\.weather"):
        audit_view(data.selection, by="weather")


def test_the_commands(file, tmp_path, capsys):
    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in (words[0], file, "--attributes", table, *words[1:])])
        return stop.value.code or 0, *capsys.readouterr()

    table, results = tmp_path / "site.csv", tmp_path / "results.json"
    table.write_text("file_name,site\n002.jpg,north\n009.jpg,south\n")
    guess = {"image_id": 2, "category_id": 1, "bbox": [200, 10, 90, 90], "score": 1}
    results.write_text(json.dumps([guess]))
    status, out, err = run("evaluate", "--predictions", results, "--by", "attr.site")
    lines = {" ".join(line.split()) for line in out.splitlines()}
    assert status == 0
    assert {"north 1 100.0 1 0 0 100% of 1", "(none) 3 0.0 0 0 4 0% of 4"} <= lines
    assert "left out 1 of 2 rows" in err
    groups = json.loads(run("audit", "--by", "attr.site", "--json")[1])["by"]["groups"]
    assert {label: sum(own.values()) for label, own in groups.items()} == {"north": 1, "(none)": 4}
