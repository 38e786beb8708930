"""Results files that do not fit their dataset."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anchorscope
from tests.samples import GUESSES, write_results

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def evaluate(coco, tmp_path):
    def evaluate(change=lambda results: results, **options):
        file = write_results(tmp_path / "results.json", GUESSES)
        file.write_text(json.dumps(change(json.loads(file.read_text()))), **options)
        return anchorscope.evaluate(coco.open(predictions=file))

    return evaluate


def each(**changes):
    return lambda results: [r | {key: new(r[key]) for key, new in changes.items()} for r in results]


def said(result):
    return {finding.code: finding.message for finding in result.findings}


def test_other_spellings_give_the_same(evaluate):
    clean = evaluate()
    assert evaluate(encoding="utf-8-sig") == clean
    assert evaluate(lambda results: {"annotations": results}) == clean
    assert evaluate(each(image_id=str, category_id=float, score=str)) == clean
    assert evaluate(each(category_id={7: "dog", 3: "cat", 9: "car"}.get)) == clean
    assert evaluate(each(image_id=lambda k: "_abcd"[k])) == clean


def test_results_in_memory(coco, evaluate):
    listed = [
        {"image_id": np.int64(k), "category_id": kind, "bbox": np.array(box), "score": score}
        for k, kind, box, score in GUESSES
    ]
    assert anchorscope.evaluate(coco.open(predictions=listed)) == evaluate()


def test_no_predictions(evaluate):
    result = evaluate(lambda results: [])
    assert (result.stats[0], result.missed, list(said(result))) == (0, 5, ["no-predictions"])


def test_bad_records_are_counted_and_the_rest_is_used(evaluate):
    def spoil(results):
        first = results[0]
        bad = [{"image_id": 99}, {"category_id": 4}, {"bbox": [1, 2, 3]}, {"score": float("nan")}]
        return [*results, *(first | change for change in bad), {"image_id": 1}, 5]

    with pytest.warns(UserWarning, match="left out|cannot be read") as warned:
        result = evaluate(spoil)
    assert len(warned) == 4
    assert result.stats == evaluate().stats
    assert {
        code: message.split(" left")[0].split(" cannot")[0]
        for code, message in said(result).items()
    } == {
        "bad-prediction": "2 records of 13",
        "prediction-on-unknown-image": "1 prediction of 11",
        "prediction-of-unknown-category": "1 prediction of 11",
        "invalid-prediction": "2 predictions",
    }


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (each(image_id=lambda k: k + 10), r"7 predictions of 7 left out.*\(11, 12, 13, 14\)"),
        (lambda results: [{"image_id": 1, "category_id": 7, "bbox": [1, 1, 2, 2]}], "`score`"),
        (lambda results: {"images": []}, "not a COCO results file"),
    ],
)
def test_a_file_with_nothing_usable_is_refused(evaluate, change, words):
    with pytest.raises(anchorscope.DatasetError, match=f"results.json: .*{words}"):
        evaluate(change)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (each(score=lambda score: 100 * score), "scores-out-of-range"),
        (each(category_id={7: 9, 3: 7, 9: 3}.get), "categories-look-shifted"),
        (each(bbox=lambda box: [value / 200 for value in box]), "boxes-look-normalised"),
        (each(bbox=lambda b: [b[0], b[1], b[0] + b[2], b[1] + b[3]]), "boxes-look-like-corners"),
        (each(bbox=lambda box: [0, 0, 5, 5]), "nothing-matches"),
        (lambda results: results[:1], "few-images-predicted"),
    ],
)
def test_a_low_score_is_never_silent(evaluate, change, code):
    assert code in said(evaluate(change))


def test_splits_that_share_ids_need_a_word_in_the_name(coco, tmp_path):
    coco.file.with_name("instances_train2017.json").write_text(json.dumps(coco.document))
    with pytest.raises(anchorscope.DatasetError, match=r"several splits \(train, val\)"):
        coco.open(predictions=write_results(tmp_path / "results.json", GUESSES))
    data = coco.open(predictions=write_results(tmp_path / "results_val.json", GUESSES))
    assert data.where("outcome=true-positive").items["id"].to_pylist() == ["val/1", "val/3"]


values = st.recursive(
    st.none() | st.floats() | st.integers(-2, 10) | st.sampled_from(["", "1", "dog", 2**70]),
    lambda inner: (
        st.lists(inner, max_size=6) | st.dictionaries(st.sampled_from(["size", "counts"]), inner)
    ),
    max_leaves=8,
)
fields = st.sampled_from(["image_id", "category_id", "score", "bbox", "segmentation"])


@given(st.lists(st.dictionaries(fields, values, max_size=2), min_size=7, max_size=7), st.booleans())
def test_damage_ends_in_findings_or_a_refusal(coco, tmp_path, changes, masks):
    file = write_results(tmp_path / "results.json", GUESSES)
    results = [r | change for r, change in zip(json.loads(file.read_text()), changes, strict=True)]
    file.write_text(json.dumps(results))
    try:
        result = anchorscope.evaluate(anchorscope.open(coco.root, predictions=file), masks=masks)
    except anchorscope.AnchorscopeError as error:
        result = error
    assert (
        "results.json" in str(result)
        if isinstance(result, Exception)
        else result.true_positives + result.missed == 5
    )
