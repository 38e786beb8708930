"""Keypoint results against pycocotools' COCOeval."""

import json

import numpy as np
import pytest

import anchorscope
from anchorscope.errors import QueryError
from tests.evaluation.test_predictions import cocoeval
from tests.samples import GUESSES, rectangle, write_results


def people(rng):
    """Some have a few points or none, and some are crowds."""
    annotations = []
    for number in range(1, 41):
        box = [*rng.uniform(0, 150, 2), *rng.uniform(20, 200, 2)]
        visible = rng.integers(0, 3, 17) * (rng.random() < 0.7)
        points = np.c_[box[:2] + rng.random((17, 2)) * box[2:], visible] * (visible > 0)[:, None]
        own = {"keypoints": points.ravel().tolist(), "num_keypoints": int((visible > 0).sum())}
        crowd = int(rng.random() < 0.1)
        annotations.append(rectangle(number, number % 8 + 1, 1, *box, iscrowd=crowd, **own))
    images = [{"id": k, "file_name": f"{k}.jpg", "width": 400, "height": 400} for k in range(1, 10)]
    person = {"id": 1, "name": "person", "keypoints": list("abcdefghijklmnopq")}
    return {"images": images, "annotations": annotations, "categories": [person]}


def poses(rng, annotations, tries, with_boxes=False):
    results = []
    for own in annotations:
        truth, box = np.reshape(own["keypoints"], (-1, 3)), own["bbox"]
        for _ in range(rng.integers(0, tries)):
            points = np.where(
                truth[:, 2:] > 0, truth[:, :2], box[:2] + rng.random((17, 2)) * box[2:]
            )
            points += rng.normal(0, rng.uniform(0.01, 0.15) * own["area"] ** 0.5, (17, 2))
            pose = np.c_[points, rng.random(17)].ravel().tolist()
            result = {"image_id": own["image_id"], "category_id": 1, "score": rng.random()}
            results.append(result | {"keypoints": pose} | ({"bbox": box} if with_boxes else {}))
    return results


@pytest.mark.parametrize(("seed", "tries", "with_boxes"), [(0, 4, 0), (1, 4, 1), (2, 14, 0)])
def test_random_poses(tmp_path, seed, tries, with_boxes):
    rng, file = np.random.default_rng(seed), tmp_path / "person_keypoints.json"
    file.write_text(json.dumps(document := people(rng)))
    results = poses(rng, document["annotations"], tries, with_boxes)
    ours = anchorscope.evaluate(anchorscope.open(file, predictions=results), keypoints=with_boxes)
    assert ours.overlap == "keypoints"
    assert ours.stats == pytest.approx(cocoeval(file, results, "keypoints").stats, abs=1e-12)
    assert ("best 20 of a category" in (ours.beside or "")) == (tries > 4)


def test_keypoints_that_are_joined_onto_instances(shared):
    file = shared / "coco-mini/annotations/person_keypoints_val2017.json"
    results = poses(np.random.default_rng(0), json.loads(file.read_text())["annotations"], 4)
    ours = anchorscope.evaluate(anchorscope.open(shared / "coco-mini", predictions=results))
    assert ours.stats == pytest.approx(cocoeval(file, results, "keypoints").stats, abs=1e-12)


def test_keypoints_alone_judge_no_box(tmp_path):
    rng, file = np.random.default_rng(0), tmp_path / "person_keypoints.json"
    file.write_text(json.dumps(document := people(rng)))
    data = anchorscope.open(file, predictions=poses(rng, document["annotations"], 4))
    assert anchorscope.label_issues(data)["kind"].to_pylist() == []


def test_poses_in_yolos_text_files(tmp_path):
    rng, file = np.random.default_rng(0), tmp_path / "data" / "person_keypoints.json"
    file.parent.mkdir()
    file.write_text(json.dumps(document := people(rng)))
    results = poses(rng, document["annotations"], 4, with_boxes=True)
    (tmp_path / "labels").mkdir()
    for own in results:
        x, y, width, height = np.divide(own["bbox"], 400)
        pose = (np.reshape(own["keypoints"], (-1, 3)) / [400, 400, 1]).ravel()
        values = 0, x + width / 2, y + height / 2, width, height, *pose, own["score"]
        with (tmp_path / "labels" / f"{own['image_id']}.txt").open("a") as stream:
            print(*values, file=stream)
    ours = anchorscope.evaluate(
        anchorscope.open(file, predictions=tmp_path / "labels"), keypoints=True
    )
    assert ours.stats == pytest.approx(cocoeval(file, results, "keypoints").stats, abs=1e-3)


def test_keypoints_that_are_lacking(coco, tmp_path):
    data = coco.open(predictions=write_results(tmp_path / "r.json", GUESSES))
    with pytest.raises(QueryError, match="holds no keypoints"):
        anchorscope.evaluate(data, keypoints=True)

    rng, file = np.random.default_rng(0), tmp_path / "person_keypoints.json"
    file.write_text(json.dumps(document := people(rng)))
    results = poses(rng, document["annotations"], 4, with_boxes=True)
    for own, points in zip(results, ([1, 2, 3], "none at all", [None] * 51), strict=False):
        own["keypoints"] = points
    ours = anchorscope.evaluate(anchorscope.open(file, predictions=results), keypoints=True)
    assert ours.findings[0].message.startswith("3 predictions without valid keypoints")
