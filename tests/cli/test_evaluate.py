import json

import pytest

from tests.samples import GUESSES, LATER_GUESSES, write_results


def test_masks_on_real_data(run, shared, expected):
    file = "coco-results/results/instances_val2014_fakesegm_results.json"
    status, out, err = run(
        "evaluate", shared / "coco-results", "--predictions", shared / file, "--masks", "--json"
    )
    result = json.loads(out)
    assert (status, err) == (0, "")
    assert result["stats"] == pytest.approx(expected[file]["cocoeval_stats"], abs=1e-6)
    assert result["true_positives"] + result["missed"] == 249 - 2  # but for the crowds
    assert (
        sum(size["overall"]["found"] for size in result["recall"].values())
        == result["true_positives"]
    )


def test_the_report_and_the_filter(run, coco, tmp_path):
    results = write_results(tmp_path / "results.json", [*GUESSES, (9, 7, [1, 1, 2, 2], 1)])
    status, out, err = run("evaluate", coco.root, "--predictions", results, "--score", "0.5")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0
    assert {"true positives 1", "false positives 3", "missed 4", "cat as dog 1"} <= set(lines)
    assert "1 prediction of 8 left out" in err

    _, out, _ = run(
        "info", coco.root, "--predictions", results, "--where", "outcome=missed", "--json"
    )
    assert json.loads(out)["categories"] == {"dog": 1, "cat": 1, "car": 1}
    for words in (["--iou", "50"], ["--masks"], ["--where", "split=train"]):
        assert run("evaluate", coco.root, "--predictions", results, *words)[0] == 2


def test_verdicts_are_printed_only_under_a_given_recipe(run, coco, tmp_path):
    words = "evaluate", coco.root, "--predictions", write_results(tmp_path / "r.json", GUESSES)
    plain, under_recipe = run(*words)[1], run(*words, "--recipe", "mmdet-retinanet")[1]
    assert "COCO protocol" in plain
    assert ("Verdict" in plain, "Verdict" in under_recipe) == (False, True)


def test_recall_under_a_rule_that_names_candidates_does_not_say_matched(run, coco, tmp_path):
    results = write_results(tmp_path / "r.json", GUESSES)
    _, out, _ = run("evaluate", coco.root, "--predictions", results, "--recipe", "detr")
    assert "\nhas candidates " in out
    assert "All have candidates under this recipe" in out
    assert "matched" not in out


def test_classes_settles_a_tie(run, coco, tmp_path):
    """The dataset lists dog, cat and car."""
    results = write_results(tmp_path / "r.json", [(4, 1, [5, 5, 20, 20], 0.9)])
    status, _, err = run("evaluate", coco.root, "--predictions", results)
    assert status == 2
    assert "--classes from-0 (1 is cat" in err
    assert "--classes sorted-from-0 (1 is dog" in err
    _, out, _ = run("evaluate", coco.root, "--predictions", results, "--classes", "from-1")
    assert "Classes are read as class indices from 1 (1 is dog)." in out


def test_several_runs(run, coco, tmp_path):
    old = write_results(tmp_path / "old.json", GUESSES)
    new = write_results(tmp_path / "new.json", LATER_GUESSES)
    words = "evaluate", coco.root, "--predictions", old, "--predictions", f"same={old}"
    words += "--predictions", f"new={new}"
    status, out, _ = run(*words, "--json")
    result = json.loads(out)
    assert (status, result["fixed"], result["broken"]) == (0, 2, 1)
    assert list(result["runs"]) == ["old.json", "same", "new"]
    assert [(own["run"], own["fixed"]) for own in result["others"]] == [("same", 0)]
    alone = json.loads(run("evaluate", coco.root, "--predictions", new, "--json")[1])
    assert result["runs"]["new"] == alone

    out = run(*words, "--by", "aspect")[1]
    assert "2 objects fixed, 1 broken, and 1 new false positive." in out
    assert "1 object" in run("info", *words[1:], "--where", "outcome=broken")[1]
