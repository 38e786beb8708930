"""The ranking of labels that are probably wrong."""

import json
import shutil

import numpy as np
import pytest

import anchorscope
from anchorscope.cli import main
from tests.label_faults import BOX, with_faults
from tests.samples import ids, idx_bytes, write_mnist, write_results


def listed(data, *columns):
    table = anchorscope.label_issues(data).select(columns)
    return [tuple(row.values()) for row in table.to_pylist()]


@pytest.fixture
def faulty(tmp_path):
    return with_faults(tmp_path)


def test_one_fault_of_each_kind(faulty):
    assert sorted(listed(faulty, "item_id", "object_id", "kind", "suggested", "bbox")) == [
        ("0", "0", "wrong-class", "cow", BOX),
        ("1", None, "missing-label", "horse", BOX),
        ("2", "2", "bad-box", "cow", BOX),
        ("3", "99", "spurious-label", None, None),
    ]
    assert dict(listed(faulty, "item_id", "evidence"))["0"] == (
        "Labelled horse; the model says cow (0.99)."
    )
    scores = listed(faulty, "score")
    assert scores == sorted(scores, reverse=True)


def test_filters_and_the_sort(faulty):
    ranking = [item for (item,) in listed(faulty, "item_id")]
    assert ids(faulty.where("label_issue=any&sort=-label_score").items) == ranking
    assert ids(faulty.where("sort=-label_score").items)[:4] == ranking
    assert ids(faulty.where("label_issue=spurious-label,bad-box").objects) == ["2", "99"]
    missing = anchorscope.outcomes(faulty.where("outcome=false-positive&label_score=0.5.."))
    assert missing.select(["item_id", "bbox"]).to_pylist() == [{"item_id": "1", "bbox": BOX}]
    assert listed(faulty.where("label_issue=missing-label"), "kind") == [("missing-label",)]
    assert sorted(listed(faulty.where("category=cow"), "item_id")) == [("2",), ("3",)]
    with pytest.raises(anchorscope.QueryError, match="bad-box"):
        faulty.where("label_issue=bad-bax")


def test_the_command_lists_suspects_and_check_does_not(faulty, tmp_path, capsys):
    arguments = [str(tmp_path / "labels.json"), "--predictions", str(tmp_path / "run.json")]
    with pytest.raises(SystemExit, match="0"):
        main(["label-issues", *arguments, "--json"])
    assert json.loads(capsys.readouterr().out)["suspects"] == (
        anchorscope.label_issues(faulty).to_pylist()
    )
    assert len(anchorscope.check(faulty)) == 0


@pytest.mark.parametrize("guesses", [[], [(0, 1, [0, 0, 0, 0], 0.5)]])
def test_a_run_that_finds_nothing_accuses_nothing(faulty, tmp_path, guesses):
    run = write_results(tmp_path / "poor.json", guesses)
    assert listed(anchorscope.open(tmp_path / "labels.json", predictions=run), "kind") == []


def test_a_classifier_ranks_the_least_likely_label_first(tmp_path):
    write_mnist(tmp_path)  # labelled 0, 1, 2, 0, 1, 2
    probabilities = np.eye(3)[[0, 1, 2, 0, 1, 2]]
    probabilities[1], probabilities[5] = [0.6, 0.3, 0.1], [0.09, 0.9, 0.01]
    np.save(file := tmp_path / "run.npy", probabilities)
    data = anchorscope.open(tmp_path, predictions=file)
    assert listed(data, "item_id", "object_id", "score", "evidence") == [
        ("test/5", None, pytest.approx(0.99), "Labelled 2; the model says 1 (0.90)."),
        ("test/1", None, pytest.approx(0.7), "Labelled 1; the model says 0 (0.60)."),
    ]
    assert ids(data.where("label_issue=wrong-class&sort=-label_score").items) == [
        "test/5",
        "test/1",
    ]

    np.save(file := tmp_path / "labels.npy", probabilities.argmax(1))
    alone = dict(listed(anchorscope.open(tmp_path, predictions=file), "item_id", "evidence"))
    assert alone["test/5"] == "Labelled 2; the model says 1."


def test_neighbours_find_changed_digits(shared, tmp_path):
    labels = anchorscope.open(shared / "mnist").index.item_categories.astype(np.uint8)
    random = np.random.default_rng(500)
    changed = random.choice(len(labels), 200, replace=False)
    labels[changed] = (labels[changed] + random.integers(1, 10, 200)) % 10
    shutil.copy(shared / "mnist" / "t10k-images-idx3-ubyte.gz", tmp_path)
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(idx_bytes(labels))
    first = listed(anchorscope.open(tmp_path), "item_id")[:200]
    assert len({(f"test/{row}",) for row in changed}.intersection(first)) >= 160


def test_neighbours_that_cannot_see_the_classes_accuse_nothing(shared):
    table = anchorscope.label_issues(anchorscope.open(shared / "cifar10"))
    assert len(table) == 0
    assert b"do not tell the categories apart" in table.schema.metadata[b"method"]
