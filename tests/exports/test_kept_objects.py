"""A subset or a sample leaves no object of its categories unlabelled, unless it is asked to."""

import json
import pickle
import zipfile

import pytest
from fastapi.testclient import TestClient
from pycocotools.coco import COCO

import anchorscope
from anchorscope.web.application import create_app
from tests.formats.sidecar_samples import objects, reopened, write
from tests.samples import rectangle

CHOICES = {
    "": {},
    "--all-objects": {"all_objects": True},
    "--only-matching": {"only_matching": True},
}
# Image 1 has the small dog 11, the large dog 13 and the cat 12.
SMALL_DOGS = {"": [11, 13], "--all-objects": [11, 12, 13], "--only-matching": [11]}


@pytest.fixture
def dogs(coco):
    coco.document["annotations"].append(rectangle(13, 1, 7, 0, 50, 100, 100))
    return coco.open()


def numbers(document):
    return sorted(each["id"] for each in json.loads(document)["annotations"])


@pytest.mark.parametrize("choice", CHOICES)
@pytest.mark.parametrize("filters", [["category=dog&size=small"], ["category=dog", "size=small"]])
def test_every_way_out_keeps_the_same_objects(dogs, tmp_path, choice, filters):
    options, wanted = CHOICES[choice], SMALL_DOGS[choice]
    for query in filters:
        dogs = dogs.where(query)
    [file] = anchorscope.export(dogs, tmp_path / "a.json", **options)
    assert numbers(file.read_text()) == wanted
    with zipfile.ZipFile(anchorscope.export(dogs, tmp_path / "a.zip", **options)[0]) as archive:
        assert numbers(archive.read("annotations/instances_val2017.json")) == wanted
    assert sorted(each["id"] for each in dogs.records.annotations(**options)) == wanted
    for samples in (dogs.samples(**options), pickle.loads(pickle.dumps(dogs.samples(**options)))):
        assert len(samples[0][1]["boxes"]) == len(wanted)
    assert next(dogs.detection_batches(short=160, **options)).boxes.shape[1] == len(wanted)
    assert len(dogs[0][1]["boxes"]) == len(pickle.loads(pickle.dumps(dogs))[0][1]["boxes"]) == 2


def test_http_counts_and_sends_each_choice(dogs):
    client = TestClient(create_app([dogs]), "http://localhost")

    def get(route):
        return client.get(f"/api/datasets/pets/export/{route}category=dog&size=small")

    assert get("subset/objects?").json() == {"categories": 2, "all": 3, "matching": 1}
    for choice, options in CHOICES.items():
        asked = "".join(f"{name}=true&" for name in options)
        assert numbers(get(f"json?{asked}").content) == SMALL_DOGS[choice]
    assert "not for both" in get("json?all_objects=true&only_matching=true&").text


def test_without_a_category_every_object_is_kept_and_a_table_lists_the_matches(coco, tmp_path):
    small = coco.open().where("size=small")
    assert sorted(COCO(anchorscope.export(small, tmp_path / "a.json")[0]).anns) == [
        11,
        12,
        21,
        22,
        23,
    ]
    assert len(anchorscope.export(small, tmp_path / "a.csv")[0].read_text().splitlines()) == 1 + 2


def test_kept_objects_do_not_change_the_order_of_the_images(coco, tmp_path):
    # By their small objects the two images tie. By all of them, image 1 would come last.
    coco.annotation(21)["area"] = 20_000
    data = coco.open().where("size=small&sort=-area")
    assert [target["id"] for _, target in pickle.loads(pickle.dumps(data))] == ["1", "2"]
    assert list(COCO(anchorscope.export(data, tmp_path / "a.json")[0]).imgs) == [1, 2]


def test_a_yolo_subset_keeps_the_large_dog(tmp_path):
    labels = "0 .5 .5 .1 .1\n0 .5 .5 .9 .9\n1 .5 .5 .1 .1\n"
    files = {"images/a.jpg": None, "labels/a.txt": labels, "classes.txt": "dog\ncat"}
    data = anchorscope.open(write(tmp_path / "pets", files))
    again = reopened(data.where("category=dog&size=small"), tmp_path)
    assert objects(again) == objects(data)[:2]


def test_small_people_come_with_the_other_people(scenes_json, tmp_path):
    data = anchorscope.open(scenes_json).where("category=person&size=small")
    anchorscope.export(data, tmp_path / "a.json")
    source = COCO(scenes_json)
    small = source.loadAnns(source.getAnnIds(catIds=[1], areaRng=[0, 32**2]))
    images = list({each["image_id"] for each in small})
    assert set(COCO(tmp_path / "a.json").anns) == set(source.getAnnIds(images, catIds=[1]))
