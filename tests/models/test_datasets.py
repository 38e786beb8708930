"""A model over a dataset. `graphs.SCENE` says what becomes of each object."""

import json
import pickle

import numpy as np
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import anchorscope
from anchorscope.anchors.audit.analysis import audit_of
from anchorscope.anchors.audit.report import audit_view
from anchorscope.anchors.generator import place_anchors
from anchorscope.anchors.input_transform import transform_for
from anchorscope.anchors.why.causes import diagnose
from tests.models.graphs import POINTS, SCENE, WEAK, graph, save, scene_rows, write_scene


def ids(data, query):
    return data.where(query).objects["id"].to_pylist()


def test_the_audit_has_the_real_verdicts(data):
    audit = anchorscope.audit(data).to_pydict()
    assert audit["verdict"] == ["matched", "outbid", "unreachable", "matched"]
    assert audit["cause"] == [None, "rival", "no-overlap", None]
    assert audit["positives"] == [2, 0, 0, 1]
    assert audit["target_score"] == pytest.approx([1, 0, 0, WEAK], 1e-3)
    assert anchorscope.assign(data, 1).positives == [(9, "1"), (10, "1"), (41, "4")]
    assert anchorscope.explain(data, 2).rival == "1"


def test_they_are_filters(data):
    assert ids(data, "weak_target=true") == ["4"]
    assert ids(data, "target_score=0.01..&sort=target_score") == ["4", "1"]
    assert (ids(data, "uses=0"), ids(data, "uses=2")) == (["1", "4"], [])
    assert ids(data, "outcome=missed") == ["3", "4"]


def test_the_report_leads_with_what_hardly_trains(data):
    view = audit_view(data.selection)
    assert view.headline == (
        "2 objects (50.0%) get no positive. 1 object (25.0%) has positives but a target score "
        "under 0.05, so it hardly trains."
    )
    assert (view.model, view.candidates_only, view.notes) == ("best.onnx", False, [])
    assert view.target_scores["0..<0.05"]["matched"] == view.weak_targets == 1


@pytest.mark.parametrize(
    ("recipe", "reason"),
    [("ultralytics-yolo11", "only inputs of 64×64"), ("detr", "It has anchor points")],
)
def test_a_recipe_that_the_model_cannot_take_has_candidates_and_says_so(data, recipe, reason):
    view = audit_view(data.where("", recipe).selection)
    assert (view.candidates_only, view.model, view.verdicts["matched"]) == (True, None, 4)
    assert reason in view.notes[0]
    assert reason in anchorscope.assign(data, 1, recipe).warnings[0]


def test_two_checkpoints(folder, best, later):
    data = anchorscope.open(folder, model=[best, later])
    assert ids(data, "change=gained") == ids(data, "reassigned=true") == ["3"]
    assert ids(data, "was=unreachable") == ["3"]
    found = [
        set(ids(anchorscope.open(folder, model=own), "outcome=true-positive"))
        for own in (best, later)
    ]
    assert set(ids(data, "outcome=fixed")) == found[1] - found[0]
    assert anchorscope.compare_runs(data).broken == len(found[0] - found[1])
    assert data.column("target_change").to_pylist() == pytest.approx([0, 0, 1, 1 - WEAK], abs=1e-4)
    with pytest.raises(anchorscope.QueryError, match="--model twice"):
        anchorscope.open(folder, model=best).where("reassigned=true")


def test_a_stopped_pass_goes_on_where_it_was(tmp_path, best, inputs):
    folder = write_scene(tmp_path / "many", [SCENE] * 6)

    def stop_half_way(step, done):
        if done >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        audit_of(anchorscope.open(folder, model=best).workspace, stop_half_way)
    assert len(inputs) == 3
    data = anchorscope.open(folder, model=best)
    assert anchorscope.audit(data)["positives"].to_pylist() == [2, 0, 0, 1] * 6
    assert anchorscope.evaluate(data).true_positives == 12
    assert len(inputs) == 6


def test_only_what_has_changed_is_run_again(tmp_path, best, inputs):
    folder = write_scene(tmp_path / "many", [SCENE] * 3)
    anchorscope.audit(anchorscope.open(folder, model=best))
    Image.new("RGB", (64, 64), "black").save(folder / "2.jpg", "PNG")
    document = json.loads((folder / "instances.json").read_text())
    del document["annotations"][8]
    (folder / "instances.json").write_text(json.dumps(document))
    data = anchorscope.open(folder, model=best)
    assert anchorscope.audit(data)["positives"].to_pylist()[8:] == [2, 0, 1]
    assert set(data.predictions.items) == {0, 2}
    assert len(inputs) == 3 + 2


def test_a_filter_on_the_split_spares_the_others(demo, tmp_path):
    calls = []

    def count(images):
        calls.append(images.shape)
        return np.tile([0, 0, 9, 9], (8400, 1)), np.zeros((8400, 13))

    val = anchorscope.open(demo / "demo-scenes", model=count).where("split=val")
    assert len(anchorscope.audit(val)) == len(val.objects)
    assert calls == [(1, 3, 640, 640)] * 12


def test_an_image_that_cannot_be_read_has_no_verdict_of_the_models(tmp_path, best):
    folder = write_scene(tmp_path / "two", [SCENE] * 2)
    (folder / "2.jpg").write_bytes(b"damaged")
    data = anchorscope.open(folder, model=best)
    assert ids(data, "cause=skipped-image") == ["5", "6", "7", "8"]
    assert "not run on 1 image" in audit_view(data.selection).notes[0]
    assert anchorscope.evaluate(data).missed == 2
    assert anchorscope.assign(data, 2).candidates_only


def test_a_function_is_a_model(folder, data):
    def forward(images):
        rows = scene_rows()
        boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2])
        return boxes, rows[:, 4:] * images.mean()

    recipe = anchorscope.recipe("ultralytics-yolo11", {"resize.short": 64, "resize.long": 64})
    live = anchorscope.open(folder, model=anchorscope.model(forward, recipe, names=["dog", "cat"]))
    assert anchorscope.audit(live) == anchorscope.audit(data)
    assert anchorscope.outcomes(live) == anchorscope.outcomes(data)


def test_a_dataset_with_a_model_can_be_pickled(data):
    pickled = pickle.dumps(data)
    assert b"ReduceMean" not in pickled
    assert anchorscope.audit(pickle.loads(pickled)) == anchorscope.audit(data)


@pytest.mark.parametrize(
    "name", ["ultralytics-yolo11", "ultralytics-yolo26", "yolox", "rtmdet", "detr", "rt-detr"]
)
@settings(max_examples=8)
@given(seed=st.integers(0, 10_000))
def test_the_pass_agrees_with_the_diagnosis_of_each_object(tmp_path_factory, name, seed):
    rng = np.random.default_rng(seed)
    xywh = np.hstack(
        [rng.uniform(0, 40, (25, 2)) * rng.integers(0, 2, (25, 2)), rng.uniform(1, 24, (25, 2))]
    )
    objects = [(f"c{k % 3}", box.round(2).tolist()) for k, box in enumerate(xywh)]
    changes = {"resize.short": 64, "resize.long": 64}
    recipe = anchorscope.recipe(
        name, changes | ({"matching.queries": 20} if "detr" in name else {})
    )
    points = place_anchors(recipe, transform_for(recipe.resize, 64, 64)).points.T
    points = rng.uniform(0, 64, (20, 2)) if "detr" in name else points
    boxes = np.hstack(
        [points - rng.uniform(0, 9, points.shape), points + rng.uniform(1, 9, points.shape)]
    )
    boxes[rng.random(len(boxes)) < 0.5] += 500
    outputs = boxes, rng.random((len(boxes), 3))
    folder = write_scene(tmp_path_factory.mktemp("scene"), [objects])
    data = anchorscope.open(folder, model=anchorscope.model(lambda _: outputs, recipe))

    assignment = anchorscope.assign(data, 1, outputs=outputs).assignment
    expected = [diagnose(assignment, number) for number in range(25)]
    audit = anchorscope.audit(data).to_pydict()
    assert list(zip(audit["verdict"], audit["cause"], strict=True)) == [
        (each.verdict, each.cause) for each in expected
    ]
    assert audit["positives"] == assignment.positive_counts.tolist()


def test_outputs_on_training_samples(tmp_path, best, inputs):
    data = anchorscope.open(write_scene(tmp_path / "four", [SCENE] * 4), model=best)
    plain = anchorscope.simulate(data, epochs=2)
    assert not inputs
    real = anchorscope.simulate(data, epochs=2, outputs=True)
    assert real["seen"] == plain["seen"]
    assert 0 < sum(real["matched"].to_pylist()) < sum(plain["matched"].to_pylist())
    for row in real.to_pylist():
        samples = list(anchorscope.training_samples(data, row["id"], epochs=2))
        boxes = [
            own for each in samples for own in each.objects.to_pylist() if own["id"] == row["id"]
        ]
        assert sum(own["result"] == "matched" for own in boxes) == row["matched"]
    np.testing.assert_allclose(
        inputs[-1]["images"][0].transpose(1, 2, 0) * 255, samples[-1].image, 1e-6
    )


def test_commands(run, folder, best, later, tmp_path):
    status, out, err = run("audit", folder, "--model", best, "--model", later)
    assert status == 0
    assert "best.onnx: Ultralytics YOLO at 64×64, on the CPU" in err
    assert "With the outputs of later.onnx: 1 object (25.0%) gets no positive." in out
    assert "The positives differ for 1 object" in out
    assert "candidates" not in out
    out = run("explain", folder, "--model", best, "--set", "matching.topk=1", "--object", 1)[1]
    assert "cat 1 in image 1: matched" in out
    assert "has 1 positive." in out
    assert json.loads(run("evaluate", folder, "--model", best, "--json")[1])["true_positives"] == 2
    simulated = json.loads(run("simulate", folder, "--model", best, "--epochs", 2, "--json")[1])
    assert not simulated["candidates_only"]
    for name in ("objects.csv", "page.html", "sheet.png"):
        assert run("export", folder, "--model", best, "--out", tmp_path / name)[0] == 0
    assert pyarrow.csv.read_csv(tmp_path / "objects.csv")["positives"].to_pylist() == [2, 0, 0, 1]
    status, _, err = run("audit", folder, "--model", "best.pt")
    assert (status, "yolo export" in err) == (2, True)


def test_a_model_of_a_fixed_size_refuses_multi_scale_samples(folder, tmp_path):
    model = save(tmp_path / "yolox.onnx", graph({"output": np.zeros((POINTS, 7))}))
    data = anchorscope.open(folder, model=model)
    recipe = anchorscope.model(model).recipe
    varied, fixed = (
        anchorscope.recipe(recipe, {"augmentation.batch_resize": own}) for own in ([960, 1280], [])
    )
    with pytest.raises(anchorscope.ModelError, match=r"only inputs of 64×64.*batch_resize"):
        anchorscope.simulate(data, varied, outputs=True)
    assert sum(anchorscope.simulate(data, fixed, outputs=True)["matched"].to_pylist()) > 0


@pytest.mark.parametrize(
    ("box", "doubt"), [([0.1, 0.1, 0.6, 0.6], "normalised"), ([400, 300, 80, 60], "cx, cy, w, h")]
)
def test_boxes_that_are_not_decoded_get_a_warning(folder, box, doubt):
    data = anchorscope.open(folder)
    outputs = [box] * 100, [[0.5] * len(data.categories)] * 100
    with pytest.warns(UserWarning, match=doubt):
        anchorscope.assign(data, 1, "detr", outputs=outputs)
