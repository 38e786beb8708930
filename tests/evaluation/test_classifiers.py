"""A classifier's results: how they are read, and their figures."""

import json
import pickle
import warnings

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

import anchorscope
from anchorscope.errors import DatasetError, QueryError
from anchorscope.exports.commands import commands_for
from tests.cli.conftest import run  # noqa: F401
from tests.formats.classification.containers import write_folders
from tests.samples import write_mnist
from tests.web.conftest import serve  # noqa: F401

# ruff: noqa: F811

FILES = ["cat/1.png", "cat/2.png", "cat/3.png", "dog/4.png", "dog/5.png", "fox/6.png"]
NAMES = ["cat", "dog", "fox"]
P = np.array(
    [
        [0.9, 0.06, 0.04],
        [0.5, 0.3, 0.2],
        [0.1, 0.7, 0.2],  # a cat as a dog, with its label last
        [0.02, 0.95, 0.03],
        [0.55, 0.4, 0.05],  # a dog as a cat
        [0.1, 0.2, 0.7],
    ]
)
GUESSES = ["cat", "cat", "dog", "dog", "cat", "fox"]


@pytest.fixture
def pets(tmp_path):
    return write_folders(tmp_path / "pets", FILES)


def lines(rows, header=None, delimiter=","):
    return "".join(f"{delimiter.join(map(str, row))}\n" for row in [*filter(None, [header]), *rows])


def write(folder, name, content):
    file = folder / name
    if isinstance(content, str):
        file.write_text(content, "utf-8")
    elif name.endswith(".npy"):
        np.save(file, content)
    elif name.endswith(".npz"):
        np.savez(file, **content)
    else:
        parquet.write_table(pa.table(content), file)
    return file


def only_run(data):
    [own] = data.runs.values()
    return own


KEYED = [[file, *row] for file, row in zip(FILES, P, strict=True)][::-1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.npy", P),
        ("big-endian.npy", P.astype(">f4")),
        ("logits.npy", np.log(P) + 3),
        ("log-probabilities.npy", np.log(P)),
        ("percent.npy", 100 * P),
        ("batches-of-one.npy", P[:, None]),
        ("only.npz", {"arr_0": P}),
        ("both.npz", {"features": P[:, :2], "probs": P, "labels": [0, 0, 0, 1, 1, 2]}),
        (
            "named.npz",
            {"logits": np.log(P[::-1, ::-1]), "classes": NAMES[::-1], "paths": FILES[::-1]},
        ),
        ("bare.csv", lines(P)),
        ("trailing.csv", lines(P).replace("\n", ",\n")),
        ("savetxt.txt", lines(P, delimiter=" ")),
        ("pandas.csv", lines([[k, *row] for k, row in enumerate(P)], ["", 0, 1, 2])),
        ("numbered.csv", lines(P, [0, 1, 2])),
        ("prefixed.csv", lines(P[:, ::-1], ["prob_Fox", "prob_Dog", "prob_Cat"])),
        ("keyed.csv", "\ufeff" + lines(KEYED, ["file_name", *NAMES])),
        ("indexed.csv", lines(KEYED, ["", *NAMES])),
        ("titled.csv", "Run 7\r" + lines(KEYED, ["file_name", *NAMES]).replace("\n", "\r")),
        ("unkeyed.csv", "Run 7\nof May,,\n\n" + lines(P, NAMES)),
        ("german.csv", lines(P, NAMES, ";").replace(".", ",")),
        ("lists.parquet", {"image": FILES[::-1], "probabilities": P[::-1].tolist()}),
        ("wide.parquet", {"p2": P[:, 2], "p0": P[:, 0], "p1": P[:, 1], "loss": P[:, 0]}),
    ],
)
def test_every_form_gives_the_same_probabilities(pets, tmp_path, name, content):
    own = only_run(anchorscope.open(pets, predictions=write(tmp_path, name, content)))
    np.testing.assert_allclose(own.probabilities, P, atol=1e-6)
    assert own.findings == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("indices.npy", [0, 0, 1, 1, 0, 2]),
        ("floats.npy", [0.0, 0, 1, 1, 0, 2]),
        ("from-1.npy", [1, 1, 2, 2, 1, 3]),
        ("names.npy", GUESSES),
        ("names.txt", "\n".join(GUESSES)),
        ("indices.txt", "0\n0\n1\n1\n0\n2\n"),
        ("series.csv", "0\n0\n0\n1\n1\n0\n2\n"),
        ("kaggle.csv", lines(zip("654321", GUESSES[::-1], strict=True), ["id", "label"])),
        ("both.csv", lines(zip("000112", "001102", strict=True), ["y_true", "y_pred"])),
    ],
)
def test_labels_alone(pets, tmp_path, name, content):
    data = anchorscope.open(pets, predictions=write(tmp_path, name, content))
    assert anchorscope.outcomes(data)["predicted"].to_pylist() == GUESSES
    result = anchorscope.evaluate(data)
    assert (result.accuracy, result.top_k, result.calibration) == (4 / 6, {}, None)
    assert result.findings == []
    with pytest.raises(QueryError, match="only labels"):
        data.where("confidence=0.5..")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("short.npy", P[:5], "5 rows, which fits no split: .* 6 images"),
        ("turned.npy", P.T, "Transpose"),
        ("wide.npy", np.ones((6, 512)), "512 classes .* dataset's 3"),
        ("cube.npy", np.ones((6, 3, 2)), r"shape \(6, 3, 2\)"),
        ("objects.npy", np.array([{}] * 6), "pickle"),
        ("fractions.npy", P[:, 0], "one fraction for each image"),
        ("nan.npy", P * np.nan, "no prediction can be used"),
        ("empty.npy", P[:0], "no rows"),
        ("text.npz", "PK\x03\x04 cut off", "cannot be read"),
        ("two.npz", {"a": P, "b": P}, "several arrays"),
        ("empty.csv", "", "no rows"),
        ("twice.csv", "file,pred\n1.png,cat\n1.png,dog\n", "several rows are for image cat/1"),
        ("other.csv", "file,a,b\n1.png,x,y\n", r"columns \(a, b\)"),
        ("gap.csv", "cat,dog\n" + "0.5,\n" * 6, "column dog has no numbers"),
        ("boxes.json", "[]", "one label per image"),
    ],
)
def test_refusals_name_the_file_and_the_cause(pets, tmp_path, name, content, message):
    with pytest.raises(DatasetError, match=f"{name}: .*{message}"):
        anchorscope.open(pets, predictions=write(tmp_path, name, content))


def test_excels_line_that_names_the_separator(pets, tmp_path):
    file = write(tmp_path, "hint.csv", "sep=;\npredicted;confidence\n" + "cat;0,5\n" * 6)
    assert anchorscope.evaluate(anchorscope.open(pets, predictions=file)).accuracy == 3 / 6


def test_figures_worked_by_hand(pets):
    result = anchorscope.evaluate(anchorscope.open(pets, predictions=P), by="predicted")
    assert result.top_k == {"1": 4 / 6, "2": 5 / 6}
    assert [(own.precision, own.recall) for own in result.categories] == [
        (2 / 3, 2 / 3),
        (1 / 2, 1 / 2),
        (1, 1),
    ]
    assert result.log_loss == pytest.approx(-np.log(0.9 * 0.5 * 0.1 * 0.95 * 0.4 * 0.7) / 6)
    # Two images each lie in the bins from 0.5, 0.7 and 0.9, of which 1, 1 and 2 are right.
    assert result.calibration.ece == pytest.approx((0.05 + 0.4 + 0.15) / 6)
    assert [tuple(vars(own).values()) for own in result.confusions] == [
        ("cat", "dog", 1),
        ("dog", "cat", 1),
    ]
    assert {key: own.correct for key, own in result.by.groups.items()} == {
        "cat": 2,
        "dog": 1,
        "fox": 1,
    }


def test_mnist_agrees_with_scikit_learn(shared, run):
    """The values are those of scikit-learn's metrics, and statsmodels' Wilson interval."""
    file = shared / "mnist-results" / "probabilities.npy"
    status, out, _ = run("evaluate", shared / "mnist", "--predictions", file, "--json")
    result = json.loads(out)
    assert (status, result["accuracy"], result["top_k"]["2"]) == (0, 0.9913, 0.9988)
    figures = [result[key] for key in ("log_loss", "macro_f1", "balanced_accuracy")]
    assert figures == pytest.approx([0.03028236193, 0.99125771793, 0.99122934162])
    assert result["interval"] == pytest.approx([0.9893, 0.9929], abs=5e-5)


def test_fields_filter_sort_and_export(pets, tmp_path):
    data = anchorscope.open(pets, predictions=P.astype(np.float32))

    def numbers(query):
        return "".join(own[-1] for own in data.where(query).items["id"].to_pylist())

    assert numbers("wrong=true&sort=confidence") == "53"
    assert numbers("predicted=cat&category!=cat") == "5"
    assert numbers("confidence=0.9..") == "14"
    assert numbers("label_rank=3") == "3"
    assert numbers("sort=label_probability") == "352614"
    [file] = anchorscope.export(data, tmp_path / "pets.parquet")
    assert parquet.read_table(file)["wrong"].to_pylist() == [0, 0, 1, 0, 1, 0]
    assert anchorscope.evaluate(anchorscope.open(pets, predictions=file)).accuracy == 4 / 6
    assert len(pickle.loads(pickle.dumps(data)).where("wrong=true")) == 2
    with pytest.raises(QueryError, match="--predictions"):
        anchorscope.open(pets).where("wrong=true")


def test_two_runs(pets, tmp_path, run, serve):
    old, new = write(tmp_path, "old.npy", [1, 1, 1, 1, 1, 2]), write(tmp_path, "new.npy", P)
    both = ["--predictions", f"old={old}", "--predictions", f"new={new}"]
    result = json.loads(run("evaluate", pets, *both, "--json", "--by", "category")[1])
    assert (result["fixed"], result["broken"], result["change"]) == (2, 1, 1 / 6)
    assert [own["accuracy"] for own in result["runs"].values()] == [3 / 6, 4 / 6]
    assert result["runs"]["new"]["by"]["groups"]["dog"]["versus"]["change"] == -0.5
    assert "new is not clearly different from old" in run("evaluate", pets, *both)[1]

    data = anchorscope.open(pets, predictions={"old": old, "new": new})
    assert data.where("outcome=broken").items["id"].to_pylist() == ["dog/5"]
    counts = serve(data).get("selection?outcome!=fixed").json()["counts"]
    assert counts["wrong"] == {"false": 2, "true": 2}
    assert counts["outcome"] == {"fixed": 2, "broken": 1}
    with pytest.raises(QueryError, match="wrong=true"):
        data.where("outcome=missed")


def test_the_paired_interval_agrees_with_a_bootstrap(tmp_path):
    _, labels = write_mnist(tmp_path, count=3000)
    rng = np.random.default_rng(0)
    hard = rng.random(3000)
    was_wrong, is_wrong = hard < 0.3, hard + rng.normal(0, 0.05, 3000) < 0.29
    runs = {"old": (labels + was_wrong) % 3, "new": (labels + is_wrong) % 3}
    versus = anchorscope.evaluate(anchorscope.open(tmp_path, predictions=runs)).versus
    resampled = rng.choice(was_wrong.astype(np.int8) - is_wrong, (2000, 3000)).mean(axis=1)
    assert versus.interval == pytest.approx(np.quantile(resampled, [0.025, 0.975]), abs=7e-4)


def test_rows_find_their_split(tmp_path):
    for prefix in ("train-", "t10k-"):
        _, labels = write_mnist(tmp_path / "even", prefix, count=6)
    with pytest.raises(DatasetError, match="Put the split in the file's name"):
        anchorscope.open(tmp_path / "even", predictions=labels)
    file = write(tmp_path, "x_test.npy", labels)
    assert only_run(anchorscope.open(tmp_path / "even", predictions=file)).items[0] == 6

    write_mnist(tmp_path / "uneven", "train-", count=9)
    write_mnist(tmp_path / "uneven", count=6)
    file = write(tmp_path, "kaggle.csv", lines([*enumerate(labels, 1)][::-1], ["ImageId", "Label"]))
    data = anchorscope.open(tmp_path / "uneven", predictions=file)
    result = anchorscope.evaluate(data)
    assert (result.splits, result.accuracy, len(data.where("wrong=false"))) == (["test"], 1, 6)


@pytest.mark.parametrize("order", [sorted, lambda names: sorted(names, key=int)])
def test_numbered_folders_are_read_in_either_order(tmp_path, order):
    names = sorted(map(str, range(12)))
    root = write_folders(tmp_path, [f"{name}/a.png" for name in names])
    scores = np.array([[float(own == name) for own in order(names)] for name in names])
    assert anchorscope.evaluate(anchorscope.open(root, predictions=scores)).accuracy == 1


def test_rows_are_in_the_order_of_image_folder(tmp_path):
    """torchvision sorts the classes' names, and then each one's files."""
    files = ["cat/B.png", "cat/a10.png", "cat/a2.png", "cat big/a.png", "cat-x/a.png"]
    assert anchorscope.open(write_folders(tmp_path, files)).items["file_name"].to_pylist() == files


@pytest.mark.parametrize("values", [[0.2, 0.6, 0.9], np.log([1 / 4, 3 / 2, 9])])
def test_one_column_for_two_classes(tmp_path, values):
    root = write_folders(tmp_path, ["no/1.png", "no/2.png", "yes/3.png"])
    own = only_run(anchorscope.open(root, predictions=values))
    np.testing.assert_allclose(own.probabilities[:, 1], [0.2, 0.6, 0.9], atol=1e-6)


def test_what_does_not_fit_is_reported(pets, tmp_path):
    def found(path, predictions):
        with warnings.catch_warnings(action="ignore"):
            result = anchorscope.evaluate(anchorscope.open(path, predictions=predictions))
        return result.correct, result.items, [own.code for own in result.findings]

    holed = np.where(P == 0.9, np.nan, P)
    assert found(pets, holed) == (3, 5, ["invalid-prediction", "few-images-predicted"])
    assert found(pets, ["owl", *GUESSES[1:]]) == (3, 6, ["prediction-of-unknown-category"])
    assert found(pets, pa.table({"cat": P[:, 0], "dog": P[:, 1]})) == (3, 6, ["classes-lacking"])
    table = pa.table({"label": GUESSES[::-1], "prediction": GUESSES})
    assert found(pets, table) == (4, 6, ["labels-differ"])
    _, labels = write_mnist(tmp_path / "digits", count=300)
    shuffled = np.random.default_rng(0).permutation(labels)
    assert found(tmp_path / "digits", shuffled)[2] == ["nothing-matches"]


@given(st.lists(st.lists(st.integers(-2, 2), min_size=3, max_size=3), min_size=6, max_size=6))
def test_each_count_is_what_its_filter_lists(pets, logits):
    data = anchorscope.open(pets, predictions=np.array(logits) * 1.5)
    result = anchorscope.evaluate(data)
    ranks = [
        sorted(range(3), key=lambda k: -row[k]).index(label) + 1
        for row, label in zip(logits, [0, 0, 0, 1, 1, 2], strict=True)
    ]
    assert anchorscope.outcomes(data)["label_rank"].to_pylist() == ranks
    assert result.wrong == len(data.where("wrong=true")) == 6 - ranks.count(1)
    for own in result.confusions:
        assert len(data.where(f"category={own.truth}&predicted={own.predicted}")) == own.count
    for own in result.calibration.bins:
        assert len(data.where(f"confidence={own.range}")) == own.items
    assert sum(own.items for own in result.calibration.bins) == 6


def test_logits_in_memory_list_their_mistakes():
    labels = anchorscope.open("demo-colour").index.item_categories
    logits = np.random.default_rng(0).normal(size=(len(labels), 10))
    logits[np.arange(len(labels)), labels] += 3
    test = anchorscope.open("demo-colour", predictions={"mine": logits}).where("split=test")
    mistakes = anchorscope.outcomes(test.where("wrong=true&sort=-confidence"))
    assert len(mistakes) == (logits.argmax(axis=1) != labels)[-500:].sum()


def test_a_view_as_a_command_has_its_run(pets, tmp_path):
    data = anchorscope.open(pets, predictions=write(tmp_path, "run.npy", P))
    for key, value, command in (("wrong", "true", "info"), ("page", "predictions", "evaluate")):
        shell = commands_for(data.workspace, [(key, value)]).shell
        assert shell.startswith(f"anchorscope {command} ")
        assert "run.npy" in shell
