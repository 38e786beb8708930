import json
import math

import pytest
from pycocotools.coco import COCO

import anchorscope
from tests.samples import write_mnist


def test_records_and_look_ups_equal_pycocotools(scenes_json):
    records, coco = anchorscope.open(scenes_json).records, COCO(scenes_json)
    assert records.info == coco.dataset["info"]
    assert records.licences == coco.dataset["licenses"]
    assert records.categories == coco.dataset["categories"]
    assert records.images() == coco.dataset["images"]
    assert [records.category("tree")] == [records.category(12)] == coco.loadCats(12)

    def by_id(found):
        return {record["id"]: record for record in found}

    assert by_id(records.annotations()) == coco.anns
    assert by_id(records.images("tree")).keys() == set(coco.getImgIds(catIds=12))
    assert by_id(records.annotations("tree")).keys() == set(coco.getAnnIds(catIds=12))
    for image in coco.imgs:
        assert records.image(image) == coco.imgs[image]
        assert records.annotations(image=image) == coco.imgToAnns[image]
        assert records.annotations(1, image) == coco.loadAnns(coco.getAnnIds(image, 1))


def test_records_follow_the_filter_and_are_copies(coco):
    coco.annotation(11)["depth"] = math.nan
    records = coco.open().where("size=small").records
    assert [record["id"] for record in records.annotations(only_matching=True)] == [11, 22]
    assert [record["id"] for record in records.annotations(image=2)] == [21, 22, 23]
    assert [record["id"] for record in records.images("dog")] == [1, 2]
    assert json.dumps(records.annotation(11)) == json.dumps(coco.annotation(11))
    records.licences.clear()
    records.category("dog").clear()
    assert (len(records.licences), records.category("dog")["id"], records.info) == (1, 7, {})


def test_what_cannot_be_looked_up(coco, tmp_path):
    coco.document["categories"].append({"id": 4, "name": "cat"})
    records = coco.open().records
    assert records.category("cat (id 4)") == records.category(4) == {"id": 4, "name": "cat"}
    with pytest.raises(LookupError, match=r"Say 'cat \(id 3\)' or 'cat \(id 4\)'"):
        records.annotations("cat")
    with pytest.raises(LookupError, match="no category 'dgo'"):
        records.category("dgo")
    write_mnist(tmp_path / "digits")
    with pytest.raises(anchorscope.DatasetError, match="no COCO records"):
        _ = anchorscope.open(tmp_path / "digits").records
