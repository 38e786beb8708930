"""Keypoints and captions, beside the instances, inside them and alone."""

import json
import math

import pytest

import anchorscope
from anchorscope import DatasetError
from anchorscope.browse.overview import describe, notices
from tests.coco_samples import CAPTIONS, DOG, POINTS, add_captions, add_keypoints, poses
from tests.samples import codes, ids

UNLABELLED = [0] * 9


def flat(data, number):
    return data.keypoints(number).ravel().tolist()


def inside(coco, keypoints, category=DOG):
    coco.document["categories"][0] = category
    coco.annotation(11)["keypoints"] = POINTS[11]
    coco.annotation(21)["keypoints"] = keypoints
    return coco.open()


def joined(coco, keypoints):
    first, second = poses(coco)
    add_keypoints(coco, [first | {"keypoints": keypoints}, second])
    return coco.open()


def test_companions_join_and_are_never_summed(coco):
    before = describe(coco.open().workspace)
    assert (before.has_keypoints, before.has_captions) == (False, False)
    add_keypoints(coco), add_captions(coco)
    data = anchorscope.open(coco.root)  # the instances are unchanged, so the cache must notice

    view = describe(data.workspace)
    assert (view.items, view.objects, view.notices, codes(data)) == (4, 6, [], [])
    assert view.has_keypoints
    assert view.has_captions
    assert (view.categories[0].keypoints, view.categories[0].skeleton) == (
        DOG["keypoints"],
        [[0, 1], [0, 2]],
    )
    assert {number: flat(data, number) for number in POINTS} == POINTS
    assert data.keypoints(12).shape == (0, 3)
    texts = [text for _, text in CAPTIONS]
    assert data.items["captions"].to_pylist() == [[texts[1]], [texts[0], texts[2]], [], []]
    assert ids(data.where("search=TWO PETS").items) == ["1"]


def test_without_instances_the_keypoints_and_then_the_captions_are_the_dataset(coco):
    file, _ = add_keypoints(coco), add_captions(coco)
    coco.file.unlink()
    data = anchorscope.open(coco.root)
    assert (ids(data.objects), flat(data, 21), notices(data.workspace)) == (
        ["11", "21"],
        POINTS[21],
        [],
    )
    assert data.index.has_captions
    file.unlink()
    data = anchorscope.open(coco.root)
    assert (ids(data.where("search=car").items), len(data.objects), codes(data)) == (["2"], 0, [])


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ({"image_id": 1}, ["keypoints-disagree"]),
        ({"bbox": [10, 10, 120, 90]}, ["keypoints-disagree"]),
        ({"category_id": 3}, ["keypoints-disagree"]),
        ({"id": 22}, ["keypoints-disagree"]),
        ({"id": 99}, ["unjoined-keypoints"]),
        ({"id": None}, ["unjoined-keypoints"]),
    ],
)
def test_keypoints_are_never_given_to_another_object(coco, change, found):
    first, second = poses(coco)
    add_keypoints(coco, [first | change, second])
    data = coco.open()
    assert (codes(data), flat(data, 21), flat(data, 11)) == (found, UNLABELLED, POINTS[11])
    assert data.objects["pose_record"].null_count == 5
    assert data.findings["file"][0].as_py() == "annotations/person_keypoints_val2017.json"


def test_a_repeated_id_pairs_nothing(coco):
    add_keypoints(coco, [*poses(coco), poses(coco)[0]])
    data = coco.open()
    assert (codes(data), flat(data, 21)) == (["unjoined-keypoints"], UNLABELLED)


@pytest.mark.parametrize("write", [inside, joined])
@pytest.mark.parametrize(
    ("keypoints", "cause"),
    [
        ([1, 2, 2], "hold 3 numbers, and the category's 3 points take 9"),
        ([1, 2, 3, 4, 5, 6, 7], "hold 7 numbers"),
        ([math.nan, *UNLABELLED[1:]], "finite numbers"),
        (["x", *UNLABELLED[1:]], "finite numbers"),
        ([[1, 2, 2]] * 3, "flat list"),
    ],
)
def test_unsound_keypoints_are_that_objects_finding(coco, write, keypoints, cause):
    data = write(coco, keypoints)
    [finding] = data.findings.to_pylist()
    assert (finding["code"], finding["severity"], finding["object"]) == (
        "invalid-keypoints",
        "error",
        "21",
    )
    assert flat(data, 11) == POINTS[11]
    with pytest.raises(DatasetError, match=cause):
        data.keypoints(21)


def test_quoted_numbers_are_read_and_an_odd_visibility_is_a_warning(coco):
    data = inside(coco, list(map(str, POINTS[21])))
    assert (flat(data, 21), codes(data)) == (POINTS[21], [])
    data = inside(coco, [5, 6, 0.9, *UNLABELLED[3:]])
    assert (flat(data, 21)[:3], data.findings["severity"].to_pylist()) == ([5, 6, 0.9], ["warning"])


def test_points_without_names_are_numbered(coco):
    data = inside(coco, [], {"id": 7, "name": "dog"})
    assert (data.index.keypoint_names[0], codes(data)) == (["1", "2", "3"], [])
    assert (flat(data, 11), flat(data, 21)) == (POINTS[11], UNLABELLED)


@pytest.mark.parametrize(
    ("skeleton", "drawn"),
    [
        ([[0, 1], [0, 2]], [[0, 1], [0, 2]]),
        ([[0, 1], [2, 3]], []),
        ([[1, 2], [3, 4]], [[0, 1]]),
        ([1, 2], []),
    ],
)
def test_a_skeleton_that_does_not_count_from_one_is_reported(coco, skeleton, drawn):
    data = inside(coco, POINTS[21], DOG | {"skeleton": skeleton})
    assert (data.index.skeletons[0], codes(data)) == (drawn, ["invalid-skeleton"])


def test_splits_share_the_names_of_keypoints_or_are_reported(coco):
    train = coco.file.with_name("instances_train2017.json")
    train.write_text(json.dumps(coco.document))
    add_keypoints(coco)
    data = coco.open()
    assert (flat(data, "val/21"), flat(data, "train/21"), codes(data)) == (
        POINTS[21],
        UNLABELLED,
        [],
    )
    others = [DOG | {"keypoints": ["tail", "paw", "nose"]}]
    train.write_text(json.dumps(coco.document | {"categories": others, "annotations": []}))
    assert codes(coco.open()) == ["keypoint-names-differ"]


def test_bad_captions_spare_the_others(coco):
    add_captions(
        coco,
        {"image_id": 99, "caption": "?"},
        {"image_id": 3, "caption": []},
        {"image_id": 3, "caption": 5},
    )
    data = coco.open()
    assert codes(data) == ["bad-record", "missing-caption", "unjoined-captions"]
    assert list(map(len, data.items["captions"].to_pylist())) == [1, 2, 0, 0]


def test_captions_do_not_join_onto_another_image_with_the_same_id(coco):
    add_captions(
        coco, images=[{"id": 1, "file_name": "x/COCO_a.jpg"}, {"id": 2, "file_name": "z.png"}]
    )
    data = coco.open()
    assert list(map(len, data.items["captions"].to_pylist())) == [1, 0, 0, 0]
    assert codes(data) == ["unjoined-captions"]


@pytest.mark.parametrize("content", [b"", b'{"annotations": [{"id"', b"[]", b"\xff\xfe{"])
def test_a_broken_companion_is_a_finding(coco, content):
    add_keypoints(coco).write_bytes(content), add_captions(coco)
    data = coco.open()
    assert (len(data.objects), data.index.has_captions, codes(data)) == (6, True, ["bad-companion"])
    assert str(coco.root) not in data.findings["message"][0].as_py()


def test_companions_of_an_absent_split_are_named(coco):
    add_captions(coco).rename(coco.file.with_name("captions_train2017.json"))
    data = coco.open()
    assert (len(data), data.index.has_captions) == (4, False)
    assert "captions_train2017.json" in notices(data.workspace)[0]
