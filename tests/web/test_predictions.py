"""`GUESSES` has each prediction's outcome."""

import pytest

from tests.samples import GUESSES, LATER_GUESSES, write_results


@pytest.fixture
def results(tmp_path):
    return write_results(tmp_path / "results.json", GUESSES)


def test_a_dropped_file_has_a_key_that_outlives_the_server(serve, coco, results):
    client = serve(coco.open())
    assert "needs predictions" in client.get("predictions").json()["detail"]
    kept = client.post(
        "predictions/files?file_name=../a<b>.json", content=results.read_bytes()
    ).json()
    refused = client.post("predictions/files?file_name=bad.json", content=b"[{]")
    assert refused.json()["detail"].startswith("bad.json: this is not valid JSON")

    again = serve(coco.open())
    assert again.get("predictions/files").json() == [{"key": kept["key"], "name": ".._a_b_.json"}]
    assert again.get("predictions", params={"predictions": kept["key"]}).json()["missed"] == 3
    assert again.get("predictions?predictions=../x").status_code == 404
    assert again.get("http://localhost/d/pets?predictions=0123456789ab").status_code == 200
    own = serve(coco.open(predictions=results)).get("http://localhost/api/datasets/pets").json()
    assert own["predictions"]["key"] == kept["key"]


def test_sliders_do_not_evaluate_again(serve, coco, results, monkeypatch):
    client = serve(coco.open(predictions=results))
    first = client.get("predictions").json()
    monkeypatch.delattr("anchorscope.evaluation.report.Ranking")
    monkeypatch.delattr("anchorscope.evaluation.matching.coco_iou")
    moved = client.get("predictions?iou=0.2&score=0.5").json()
    assert (moved["stats"], moved["true_positives"], moved["missed"]) == (first["stats"], 2, 3)


def test_false_positives_are_counted_cropped_and_stepped_through(serve, coco, results):
    client, query = serve(coco.open(predictions=results)), "outcome=false-positive&mode=objects"
    selection = client.get(f"selection?{query}").json()
    assert (selection["false_positives"], selection["categories"]) == (4, [3, 0, 1])
    assert list(selection["counts"]["outcome"].values()) == [2, 3, 4, 1, 1, 1, 1]
    assert selection["counts"]["size"] == {"small": 1, "medium": 2, "large": 1}
    tiles = client.get(f"tiles?{query}").json()
    assert [tile["prediction"] for tile in tiles] == ["1", "2", "3", "6"]
    assert (tiles[1]["title"], tiles[3]["window"]) == (
        "0.70 · wrong class · on a cat",
        [95, 95, 50, 50],
    )
    place = client.get(f"place?{query}&item=1&object=12&prediction=2").json()
    assert (place["position"], place["next"]) == (
        1,
        {"item": "2", "object": "21", "prediction": "3", "box": None},
    )
    assert client.get("thumbnail?item=4&prediction=0").status_code == 404


def test_nms_says_which_box_suppressed_which(serve, coco, tmp_path):
    """The third box is over the threshold only with the second, which is gone by then."""
    row = [
        (1, kind, [x, 20, 20, 20], 1 - x / 100) for kind, x in [(7, 10), (7, 15), (7, 20), (3, 21)]
    ]
    client = serve(coco.open(predictions=write_results(tmp_path / "row.json", row)))

    def suppressed(query):
        return client.get(f"predictions/overlaps?item=1&{query}").json()["suppressed"]

    assert suppressed("nms=0.5") == {"1": {"by": "0", "iou": 0.6}}
    assert suppressed("nms=0.6") == {}
    assert suppressed("nms=0.5&nms_across=true")["3"] == {"by": "2", "iou": pytest.approx(19 / 21)}
    ious = client.get("predictions/overlaps?item=1&score=0.82").json()
    assert (ious["objects"], ious["ious"]) == (["11", "12"], [[1, 0], [0.6, 0]])


def test_a_rewritten_results_file_is_offered_for_reload(serve, coco, results):
    client = serve(coco.open(predictions=results))
    write_results(results, GUESSES[:1])
    assert client.get("status").json()["changed"]
    assert client.post("reload").json()["predictions"]["count"] == 1
    assert not client.get("status").json()["changed"]


def test_a_tie_is_answered_with_its_choices_and_the_choice_is_kept(serve, coco, tmp_path):
    content = write_results(tmp_path / "r.json", [(4, 1, [5, 5, 20, 20], 0.9)]).read_bytes()
    client = serve(coco.open())
    tie = client.post("predictions/files", content=content)
    assert (tie.status_code, tie.json()["choices"]["from-0"][:8]) == (409, "1 is cat")
    keys = [
        client.post(f"predictions/files?classes={name}", content=content).json()["key"]
        for name in ("from-0", "from-1")
    ]
    again = serve(coco.open())
    for key, name in zip(keys, ("cat", "dog"), strict=True):
        categories = again.get(f"predictions?predictions={key}").json()["categories"]
        assert [each["name"] for each in categories if each["false_positives"]] == [name]
    assert client.post("predictions/files?classes=../x", content=content).status_code == 400


def test_recall_has_verdicts_only_under_a_named_recipe(serve, coco, results):
    client = serve(coco.open(predictions=results))
    asked = ("", "recipe=torchvision-faster-rcnn", "set=matching.high=0.6")
    answers = [client.get(f"predictions/recall?{each}").json()["small"] for each in asked]
    assert [bool(each["by_verdict"]) for each in answers] == [False, True, True]


def test_a_link_chooses_the_run_and_its_baseline(serve, coco, results, tmp_path):
    later = write_results(tmp_path / "later.json", LATER_GUESSES)
    client = serve(coco.open(predictions={"old": results, "new": later}))
    runs = client.get("http://localhost/api/datasets/pets").json()["runs"]
    old, new = (own["key"] for own in runs)
    assert client.get("predictions/comparison").json()["fixed"] == 2
    swapped = client.get(f"predictions/comparison?predictions={old}&baseline={new}").json()
    assert (swapped["run"], swapped["fixed"], swapped["broken"]) == ("old", 1, 2)
    assert "needs two runs" in client.get("predictions/comparison?baseline=none").json()["detail"]
    assert client.get("predictions/comparison?baseline=0123456789ab").status_code == 404

    counts = client.get("selection?outcome=fixed").json()["counts"]["outcome"]
    assert [counts[key] for key in ("fixed", "broken", "new-false-positive")] == [2, 1, 1]
    predicted = client.get("item?item=3").json()["predicted"]
    assert (predicted["missed"], predicted["baseline"]["missed"]) == (["31"], [])
