"""COCO files as people really write them."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anchorscope
from anchorscope import DatasetError
from anchorscope.browse.item import record_fields
from tests.samples import codes, ids, rectangle

CLEAN_IDS = ["11", "12", "21", "22", "23", "31"]


def contents(data):
    columns = ["item_id", "category", "bbox", "area"]
    return data.items.select(["id", "width", "height"]), data.objects.select(columns).to_pylist()


def test_objects_are_grouped_by_image_in_file_order(coco):
    data = coco.open()
    assert (ids(data.objects), codes(data)) == (CLEAN_IDS, [])
    assert data.objects["category"].to_pylist() == ["dog", "cat", "dog", "car", "cat", "car"]
    assert data.items["object_count"].to_pylist() == [2, 3, 1, 0]
    assert data.items["licence"].to_pylist() == ["CC0"] * 4


def drop(key, field):
    return lambda document: [entry.pop(field) for entry in document[key]]


def convert(key, field, function):
    return lambda document: [e.update({field: function(e[field])}) for e in document[key]]


@pytest.mark.parametrize(
    "change",
    [
        drop("annotations", "area"),
        drop("annotations", "iscrowd"),
        drop("annotations", "id"),
        drop("annotations", "bbox"),
        drop("annotations", "segmentation"),
        drop("categories", "supercategory"),
        lambda document: document.pop("licenses"),
        convert("images", "width", float),
        convert("images", "width", str),
        convert("annotations", "image_id", float),
        convert("annotations", "iscrowd", bool),
        convert("annotations", "iscrowd", float),
        convert("annotations", "iscrowd", str),
        convert("annotations", "bbox", lambda box: [str(value) for value in box]),
    ],
)
def test_harmless_differences_read_as_the_clean_file(coco, change):
    clean = contents(coco.open())
    change(coco.document)
    data = coco.open()
    assert (contents(data), codes(data)) == (clean, [])
    assert sum(data.objects["crowd"].to_pylist()) == ("iscrowd" in coco.document["annotations"][0])


def test_a_bom_crlf_and_non_ascii_names(coco):
    coco.document["categories"][0]["name"] = "Hündchen 犬"
    text = json.dumps(coco.document, ensure_ascii=False, indent=2).replace("\n", "\r\n")
    coco.file.write_bytes(text.encode("utf-8-sig"))
    data = anchorscope.open(coco.root)
    assert ids(data.where("category=Hündchen 犬").objects) == ["11", "21"]
    assert data.mask(11).sum() == 400


def test_a_file_without_annotations_opens(coco):
    del coco.document["annotations"]
    data = coco.open()
    assert (len(data), len(data.objects), len(data.where("size=small"))) == (4, 0, 0)


def test_a_misspelt_list_of_annotations_is_named(coco):
    coco.document["annotation"] = coco.document.pop("annotations")
    assert 'Rename "annotation"' in coco.open().findings["message"][0].as_py()


def test_splits_that_disagree_on_a_category_id_are_joined_by_name(coco):
    train = {"images": [], "annotations": [], "categories": [{"id": 7, "name": "cat"}]}
    coco.file.with_name("instances_train2017.json").write_text(json.dumps(train))
    data = coco.open()
    assert ids(data.where("category=cat").objects) == ["12", "23"]
    assert codes(data) == ["empty-split", "category-ids-differ"]


@pytest.mark.parametrize("odd", ["cam_07", 2**53 + 1, 2**70])
def test_ids_keep_every_digit(coco, odd):
    coco.document["images"][2]["id"] = odd
    coco.annotation(31).update(image_id=odd, id=odd)
    data = coco.open()
    assert data.where(f"id={odd}").objects["id"].to_pylist() == [str(odd)]
    record = record_fields(data.index, data.objects["record"][-1].as_py())
    assert (record[0].name, record[0].json) == ("id", json.dumps(odd))


@pytest.mark.parametrize("value", [float("nan"), float("inf"), -float("inf")])
def test_a_bare_nan_is_one_records_fault(coco, value):
    coco.document["categories"][0]["name"] = 'a "NaN", NaN, dog'
    coco.annotation(11).update(bbox=[value, 1, 2, 3], segmentation=None)
    data = coco.open()
    assert (ids(data.objects), codes(data)) == (CLEAN_IDS, ["invalid-box"])
    assert data.findings.select(["item", "object"]).to_pylist() == [{"item": "1", "object": "11"}]
    assert data.categories["name"][0].as_py() == 'a "NaN", NaN, dog'


@pytest.mark.parametrize(
    ("change", "found", "left"),
    [
        ({"image_id": 99}, ["unknown-image"], 5),
        ({"image_id": "1"}, ["mixed-id-types"], 6),
        ({"category_id": 99}, ["unknown-category"], 6),
        ({"id": 31}, ["repeated-object-id"], 6),
        ({"bbox": [9, 9, -4, 3]}, ["negative-box"], 6),
        ({"bbox": [9, 9, 4, 0]}, ["empty-box"], 6),
        ({"bbox": [190, 9, 40, 5]}, ["box-outside-image"], 6),
        ({"bbox": [1, 2, 3]}, ["bad-record"], 6),
        ({"bbox": [1, 2, 3], "segmentation": []}, ["bad-record", "invalid-box"], 6),
        ({"area": 0}, ["zero-area"], 6),
        ({"area": "big"}, ["bad-record"], 6),
    ],
)
def test_one_bad_annotation_is_a_finding(coco, change, found, left):
    coco.annotation(11).update(change)
    data = coco.open()
    assert [code for code in codes(data) if not code.startswith("boxes-look")] == found
    assert len(data.objects) == left
    assert data.findings["file"][0].as_py() == "annotations/instances_val2017.json"


def test_a_box_past_the_edge_is_not_clipped(coco):
    coco.annotation(11)["bbox"] = [190, -9, 40, 50]
    assert coco.open().objects["bbox"][0].as_py() == [190, -9, 40, 50]


def test_a_record_that_is_no_object_is_left_out_by_its_place(coco):
    coco.document["annotations"].insert(2, "oops")
    data = coco.open()
    assert ids(data.objects) == CLEAN_IDS
    assert data.findings["message"][0].as_py().startswith("annotations[2] is not a JSON object")


def test_a_repeated_annotation_id_stays_on_its_own_image(coco):
    coco.annotation(31)["id"] = 11
    repeats = [each for each in coco.open().objects.to_pylist() if each["source_id"] == "11"]
    assert [(each["id"], each["item_id"]) for each in repeats] == [("11", "1"), ("11~2", "3")]


@pytest.mark.parametrize(("other", "invented"), [(31, "1/0"), ("1/0", "1/0~2")])
def test_an_annotation_without_an_id_gets_one_that_no_other_has(coco, other, invented):
    coco.annotation(31)["id"] = other
    del coco.annotation(11)["id"]
    assert ids(coco.open().objects) == [
        {"11": invented, "31": str(other)}.get(own, own) for own in CLEAN_IDS
    ]


def test_the_owner_is_never_guessed_between_images_with_one_id(coco):
    coco.document["images"][3]["id"] = 3
    data = coco.open()
    assert (ids(data.items), ids(data.objects)) == (["1", "2", "3", "3~2"], CLEAN_IDS[:-1])
    assert sorted(codes(data)) == ["repeated-image-id", "repeated-image-id", "unknown-image"]


def test_an_image_listed_twice_keeps_its_objects(coco):
    coco.document["images"].append(coco.document["images"][0])
    data = coco.open()
    assert (len(data), ids(data.objects), codes(data)) == (4, CLEAN_IDS, ["repeated-image-id"])


def test_namesake_categories_are_kept_apart(coco):
    coco.document["categories"][0]["name"] = "cat"
    data = coco.open()
    assert data.categories["name"].to_pylist() == ["cat (id 7)", "cat (id 3)", "car"]
    assert ids(data.where("category=cat (id 3)").objects) == ["12", "23"]
    assert len(data.where("category=cat").objects) == 4
    assert set(codes(data)) == {"repeated-category-name"}


@pytest.mark.parametrize(
    ("rewrite", "code"),
    [
        (lambda x, y, w, h: [x, y, x + w, y + h], "boxes-look-like-corners"),
        (lambda x, y, w, h: [x / 200, y / 160, w / 200, h / 160], "boxes-look-normalised"),
    ],
)
def test_another_box_convention_is_named_and_drawn_as_written(coco, rewrite, code):
    convert("annotations", "bbox", lambda box: rewrite(*box))(coco.document)
    data = coco.open()
    assert code in codes(data)
    assert data.objects["bbox"][0].as_py() == rewrite(10, 20, 20, 20)


def test_a_missing_size_is_taken_from_the_image_or_else_the_boxes(coco):
    drop("images", "width")(coco.document)
    (coco.images / "a.png").unlink()
    data = coco.open()
    assert data.index.sizes_wh.tolist() == [[170, 140], [200, 160], [200, 160], [200, 160]]
    assert set(codes(data)) == {"missing-size"}


def test_a_mask_with_nothing_valid_is_an_error_and_no_mask_is_empty(coco):
    coco.annotation(11)["segmentation"] = {"size": [160, 200], "counts": [5]}
    coco.annotation(12)["segmentation"] = []
    data = coco.open()
    with pytest.raises(DatasetError, match=r"object 11: .* sum to 5"):
        data.mask(11)
    assert np.array_equal(data.mask(12), np.zeros((160, 200), bool))


def test_ids_that_splits_reuse_are_qualified(coco):
    train = coco.document | {
        "images": [coco.document["images"][0], coco.document["images"][1] | {"id": 50}],
        "annotations": [rectangle(11, 50, 0, 1, 1, 5, 5)],
        "categories": [{"id": 0, "name": "car"}],
    }
    coco.file.with_name("instances_train2017.json").write_text(json.dumps(train))
    data = coco.open()

    assert ids(data.items) == ["train/1", "50", "val/1", "2", "3", "4"]
    assert ids(data.where("category=car").objects) == ["train/11", "22", "31"]
    assert codes(data) == []
    with pytest.raises(anchorscope.NotFoundError, match="train/1 or val/1"):
        data.image(1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b'{"images": [{"id": 1', "cut off at byte 20"),
        (b'{"images":\n [1,,2]}', r"at byte 15 \(line 2, column 5\)"),
        (b'{"images": ["caf\xe9"]}', "byte 16 is not UTF-8"),
        ('{"images": []}'.encode("utf-16"), "byte 0 is not UTF-8"),
        (b'{"name": "a package"}', "not a COCO annotation file"),
        (b"[]", "not a COCO annotation file"),
        (b'{"images": []}', "lists no image"),
        (b'{"images": [' + b"[" * 100_000 + b"]" * 100_000 + b"]}", "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_broken_as_a_whole_is_refused(coco, content, cause):
    coco.file.write_bytes(content)
    for path in (coco.file, coco.root):
        with pytest.raises(DatasetError, match=f"instances_val2017.json: .*{cause}"):
            anchorscope.open(path)


junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=5) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=6,
)


@given(st.sampled_from(["images", "annotations", "categories"]), st.integers(0, 6), junk)
def test_junk_in_any_field_spares_the_other_records(coco, key, field, value):
    document = json.loads(json.dumps(coco.document))
    record = document[key][0]
    record[list(record)[field % len(record)]] = value
    coco.file.write_text(json.dumps(document))

    data = anchorscope.open(coco.root)
    assert len(data) == 4
    if not (key == "images" and value in (3, "3")):  # which would dispute the image of 31
        assert [50, 10, 30, 140] in data.objects["bbox"].to_pylist()


def test_lvis_frequencies_are_supercategories(coco):
    first, second = coco.document["categories"][:2]
    first |= {"supercategory": None, "frequency": "r"}
    second |= {"supercategory": "animal", "frequency": "f"}
    assert coco.open().categories["supercategory"].to_pylist()[:2] == ["rare", "animal"]
