"""Names of categories, boxes at the image's edges, and findings with one cause."""

import json

import pytest

import anchorscope
from anchorscope.checks.listings import similar_categories


def dataset(folder, boxes, names=("cat",)):
    """Each box is (category, x, y, w, h), alone in an image of 200×100."""
    images = [
        {"id": k, "file_name": f"{k}.jpg", "width": 200, "height": 100} for k in range(len(boxes))
    ]
    objects = [
        {"id": k, "image_id": k, "category_id": category, "bbox": box}
        for k, (category, *box) in enumerate(boxes)
    ]
    categories = [{"id": k, "name": name} for k, name in enumerate(names)]
    file = folder / "labels.json"
    file.write_text(
        json.dumps({"images": images, "annotations": objects, "categories": categories})
    )
    return anchorscope.open(file)


def found(data, *columns, **options):
    table = anchorscope.check(data, annotations_only=True, **options).select(["code", *columns])
    return [tuple(row.values()) for row in table.to_pylist()]


@pytest.mark.parametrize(
    ("one", "other", "are_one"),
    [
        ("pothole", "Pot_hole", True),
        ("traffic light", "traffic-lights ", True),
        ("type 1", "Type1", True),
        ("a", "A", False),
        ("glass", "glasses", False),
        ("1-2", "12", False),
        ("grade A", "grade A-", False),
        ("speed 1.5", "speed 15", False),
    ],
)
def test_two_names_for_one_class(tmp_path, one, other, are_one):
    data = dataset(tmp_path, [(k, 5, 5, 9, 9) for k in (1, 0, 0, 1, 0)], [one, other])
    assert found(data, "count") == [("similar-category-names", 2)] * are_one
    assert similar_categories(data.index) == ({1: 0} if are_one else {})
    rarer = data.where("finding=similar-category-names").objects["id"].to_pylist()
    assert rarer == ["0", "3"] * are_one


def test_boxes_at_the_edges(tmp_path):
    boxes = [(0, 0, 200, 100), (1, 0, 199, 99), (0, 0, 200, 90), (-0.4, 0, 9, 9), (-0.6, 0, 9, 9)]
    boxes.append((50, 50, 9, 9))  # which cannot be corners
    assert found(dataset(tmp_path, [(0, *box) for box in boxes]), "object") == [
        ("box-outside-image", "4"),
        ("whole-image-box", "0"),
        ("whole-image-box", "1"),
    ]


def test_many_with_one_fault_are_one_finding_with_exact_subjects(tmp_path):
    data = dataset(tmp_path, [(0, 190, 5, 11 + k, 9) for k in range(12)] + [(0, 5, 5, 9, 9)] * 3)
    [(code, count, message)] = found(data, "count", "message")
    assert (code, count, message[:26]) == ("box-outside-image", 12, "12 objects have this fault")
    twelve = [str(k) for k in range(12)]
    assert [own for _, own in found(data, "object", each_subject=True)] == twelve
    assert data.where("finding=box-outside-image").objects["id"].to_pylist() == twelve


def test_a_few_stay_apart(tmp_path):
    data = dataset(tmp_path, [(0, 190, 5, 11 + k, 9) for k in range(9)])
    assert found(data, "count") == [("box-outside-image", 1)] * 9


def test_a_cause_stands_for_its_effects(tmp_path):
    data = dataset(tmp_path, [(0, 150, 10, 160 + k, 30) for k in range(5)] + [(0, 1, 1, 9, 9)])
    assert found(data, "count") == [("boxes-look-like-corners", 5)]
    assert len(data.where("finding=box-outside-image").objects) == 5
