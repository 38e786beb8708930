"""The other features on an edited dataset, and the command and the Python functions."""

import json
import pickle
import shutil

import numpy as np
import pytest

import anchorscope
from anchorscope.similarity.embeddings import Embedder
from tests.edits.editing import Editor, contents, edited, source
from tests.models import graphs
from tests.samples import ids, write_mnist


def guess(image, category, box, score=0.9, **more):
    return {"image_id": image, "category_id": category, "bbox": box, "score": score} | more


TRIANGLE = [[10, 10, 50, 10, 10, 50]]
GUESSES = [
    guess(1, 7, [10, 20, 20, 20]),
    guess(2, 3, [10, 10, 120, 100]),  # on the dog 21
    guess(3, 9, [50, 10, 30, 140]),
    guess(4, 7, [10, 10, 40, 40], segmentation=TRIANGLE),
]


def outcomes(data):
    return len(data.where("outcome=true-positive").objects), len(data.predictions)


def test_a_run_follows_its_images_and_categories(coco):
    data = coco.open(predictions=GUESSES)
    assert outcomes(data) == (2, 4)
    anchorscope.edit(data.where("id=1"), remove=True)
    assert outcomes(edited(coco.root, predictions=GUESSES)) == (1, 3)
    anchorscope.edit(data, rename=("dog", "cat"))
    assert ids(edited(coco.root, predictions=GUESSES).where("outcome=true-positive").objects) == [
        "21",
        "31",
    ]


def test_a_prediction_becomes_a_label_with_its_mask(coco):
    page = Editor(coco.root, predictions=GUESSES)
    [new] = page.edit("accept", predictions=[3])["added"]
    assert page.edit("accept", predictions=[3])["changes_nothing"]
    page.edit("accept", predictions=[1], objects=["21"])
    assert page.labels(outcome="true-positive") == {
        "11": "dog",
        "21": "cat",
        "31": "car",
        new: "dog",
    }
    data = edited(coco.root)
    assert data.mask(new)[12, 12]
    assert not data.mask(new)[45, 45]
    assert data.where(f"object_id={new}").objects["area"].to_pylist() == [800]


def test_a_classifier_is_scored_against_the_edited_labels(tmp_path):
    write_mnist(tmp_path)
    scores = np.tile([0.1, 0.2, 0.7], (6, 1))  # the labels are 0, 1, 2, 0, 1, 2
    data = source(tmp_path, predictions=scores)
    first, second, *_ = ids(data.items)
    anchorscope.edit(data.where(f"id={first}"), remove=True)
    anchorscope.edit(data.where(f"id={second}"), accept=True)
    run = edited(tmp_path, predictions=scores).workspace.run
    assert run.wrong.tolist() == [False, False, True, True, False]
    assert run.label_probabilities[:3] == pytest.approx([0.7, 0.7, 0.1])
    anchorscope.edit(data, rename=("1", "2"))
    run = edited(tmp_path, predictions=scores).workspace.run
    assert run.probabilities.shape == (5, 2)
    assert run.wrong.sum() == 1
    assert run.confidences == pytest.approx(0.9)


def test_a_model_predicts_for_the_edited_categories(tmp_path):
    root = graphs.write_scene(tmp_path / "scene", (graphs.SCENE, graphs.SCENE))
    model = graphs.yolo(tmp_path / "best.onnx")
    before = source(root, model=model)
    verdicts = anchorscope.audit(before.where(f"id={ids(before.items)[1]}"))["verdict"]
    anchorscope.edit(before.where(f"id={ids(before.items)[0]}"), remove=True)
    anchorscope.edit(before, rename=(before.index.category_names[0], "other"))
    data = edited(root, model=model)
    assert 2 * len(data.predictions) == len(before.predictions) > 0
    assert anchorscope.audit(data)["verdict"].to_pylist() == verdicts.to_pylist()


def test_attributes_stay_with_their_objects(coco):
    coco.annotation(22)["wet"] = True
    weather = {"image_id": [1, 2, 3], "weather": ["sun", "rain", "fog"]}
    anchorscope.edit(coco.open().where("id=1"), remove=True)
    anchorscope.edit(source(coco.root).where("id=2"), add=("dog", [0, 0, 9, 9]))
    data = edited(coco.root, attributes=weather)
    assert data.column("attr.weather").to_pylist() == ["rain", "fog", None]
    assert data.column("attr.wet").to_pylist() == [None, True, None, None, None]
    assert data.column("edited").to_pylist() == [None, None, None, "added", None]


def test_flags_stay_with_their_objects(coco):
    page = Editor(coco.root)
    page.flag("moved", item=2, object=21)
    page.flag("removed", item=1, object=11)
    page.edit("box", objects=["21"], box=[0, 0, 9, 9])
    page.edit("box", objects=["22"], box=[9, 9, 9, 9])
    page.edit("move", items=["2"], to="holdout")
    [new] = page.edit("add", items=["3"], category="dog", box=[0, 0, 9, 9])["added"]
    removal = page.edit("remove", items=["1"])
    page.flag("later", item=2, object=22)
    page.flag("added", item=3, object=new)
    notes = {("2", "21"): "moved", ("2", "22"): "later", ("3", new): "added"}
    assert page.work == ([], notes, [])
    page.undo(removal)
    assert page.notes == notes | {("1", "11"): "removed"}
    assert ids(source(coco.root).where("flag=check").objects) == ["11", "21", "22"]


def test_the_map_stays_and_nothing_is_embedded_again(demo, tmp_path, monkeypatch):
    scenes_copy = shutil.copytree(demo / "demo-scenes", tmp_path / "scenes")
    before = source(scenes_copy)
    places, first = anchorscope.project(before), ids(before.items)[0]
    anchorscope.edit(before.where(f"id={first}"), remove=True)
    monkeypatch.setattr(Embedder, "vectors", None)
    data = edited(scenes_copy)
    np.testing.assert_array_equal(anchorscope.project(data), places[-len(data) :])
    assert len(data.where(f"like={ids(data.items)[0]}&sort=-similarity")) == len(data) < len(before)


def test_every_screen_answers(demo, tmp_path):
    root = shutil.copytree(demo / "demo-drone", tmp_path / "drone")
    data, page = source(root), Editor(root, predictions=root / "predictions.json")
    first, second, *_ = ids(data.items)
    names = data.index.category_names
    page.edit("remove", items=[first])
    page.edit("merge", category=names[0], to=names[1])
    page.edit("move", items=[second], to="holdout")
    page.edit("relabel", {"size": "small"}, category="tiny")
    [new] = page.edit("add", items=[second], category="new", box=[5, 5, 60, 60])["added"]
    for path in (
        "selection",
        "stats",
        "audit",
        "predictions",
        "attributes",
        "findings/suspects",
        "map/marks",
        "simulation",
    ):
        page.get(path, epochs=1)
    page.get("item", item=second, object=new)
    assert page.client.get("render.png", params={"item": second}).status_code == 200
    assert page.get("stats") != page.get("stats", original=1)
    assert "--edited" in page.get("commands")["shell"]
    assert "--edited" not in page.get("commands", original=1)["shell"]


def test_a_pickle_keeps_the_edits_that_it_had(coco):
    anchorscope.edit(coco.open().where("id=1"), remove=True)
    data = edited(coco.root, predictions=GUESSES).where("category=dog")
    packed = pickle.dumps(data)
    anchorscope.undo(data)
    again = pickle.loads(packed)
    assert contents(again) == contents(data)
    assert ids(again.objects) == ["21"]
    assert outcomes(again) == outcomes(data)
    assert again[0][1]["boxes"].tolist() == [[10, 10, 130, 110]]


def test_python_reads_the_source_and_says_so(coco):
    anchorscope.edit(coco.open().where("category=dog"), relabel="cat", author="Ada")
    with pytest.warns(UserWarning, match="without its 1 edit. Give edited=True"):
        data = anchorscope.open(coco.root)
    assert len(data.where("category=dog").objects) == 2
    [entry] = anchorscope.list_edits(data).to_pylist()
    assert (entry["author"], entry["summary"]) == ("Ada", "Relabel 2 objects as cat")
    with pytest.raises(anchorscope.EditError, match="Give one edit"):
        anchorscope.edit(data, clip=True, remove=True)


def test_the_command(coco, run):
    page = Editor(coco.root)
    assert (
        "Dry run: Remove 2 objects."
        in run("edit", coco.root, "--where", "category=car", "--remove", "--dry-run")[1]
    )
    first = json.loads(
        run("edit", coco.root, "--where", "category=car", "--relabel", "van", "--json")[1]
    )
    assert "Remove 1 image" in run("edit", coco.root, "--where", "objects=0", "--remove")[1]
    run("edit", coco.root, "--where", "category=van", "--move-to", "test")
    assert page.labels(split="test", category="van").keys() == {"22", "31"}

    for command in ("info", "check"):
        assert "without its 3 edits. Give --edited" in run(command, coco.root)[2]
    _, out, err = run("info", coco.root, "--edited", "--json")
    assert (json.loads(out)["splits"], err) == ({"val": 1, "test": 2}, "")

    assert "Move 2 images to test" in run("edit", coco.root, "--undo")[1]
    run("edit", coco.root, "--undo", "--id", first["id"])
    assert "1 edit in force, and 2 undone." in run("edit", coco.root, "--list")[1]
    assert "Relabel 2 objects as van" in run("edit", coco.root, "--redo")[1]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "Give one of"),
        (["--remove"], "with --where"),
        (["--undo"], "no edit to undo"),
        (["--undo", "--dry-run"], "neither"),
        (["--fix", "empty-box", "--where", "split=val"], "whole dataset"),
        (["--remove", "--where", "flag!=good"], "images or objects"),
    ],
)
def test_the_command_refuses(coco, run, words, said):
    status, _, err = run("edit", coco.root, *words)
    assert status == 2
    assert said in err


def test_a_link_outlasts_a_rename_and_is_told_of_a_merge(coco):
    data = coco.open()
    dogs = ids(data.where("category=dog").objects)
    anchorscope.edit(data, rename=("dog", "hound"))
    assert ids(edited(coco.root).where("category=dog").objects) == dogs
    anchorscope.edit(data, rename=("hound", "cat"))
    with pytest.raises(anchorscope.QueryError, match=r"merged dog into cat\. Give without=cat"):
        edited(coco.root).where("without=dog")
