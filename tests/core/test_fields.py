"""What every field gets: negation, and queries that are plain data and compose."""

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import anchorscope
from anchorscope import Query
from anchorscope.saved.flags import add_flags
from tests.samples import GUESSES, CocoFolder, ids, write_results

VALUES = {
    "category": ["dog", "cat,car"],
    "category!": ["dog"],
    "supercategory": ["animal"],
    "without": ["car"],
    "size": ["small", "medium,large"],
    "aspect!": ["square"],
    "crowd": ["false"],
    "objects": ["2.."],
    "id!": ["1"],
    "object_id": ["11,21,31"],
    "outcome": ["missed", "false-positive", "true-positive,background"],
    "truth": ["cat"],
    "score": ["0.5"],
    "verdict": ["matched"],
    "sort": ["-area", "name"],
}
pairs = st.sampled_from([f"{key}={value}" for key, own in VALUES.items() for value in own])
queries = st.lists(pairs, max_size=4, unique_by=lambda pair: pair.partition("=")[0])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fields")
    return CocoFolder(folder / "pets").open(predictions=write_results(folder / "r.json", GUESSES))


def listed(data):
    return [ids(table) for table in (data.items, data.objects, anchorscope.outcomes(data))]


@given(
    queries.filter(lambda own: not {"category", "supercategory"} <= {p.split("=")[0] for p in own})
)
def test_calls_of_where_select_what_one_query_does(data, parts):
    narrowed = data
    for part in parts:
        narrowed = narrowed.where(part)
    assert listed(narrowed) == listed(data.where("&".join(parts)))


def test_a_category_keeps_its_false_positives_in_images_without_it(data):
    assert listed(data.where("category=car").where("outcome=false-positive")) == [["4"], [], ["6"]]


@pytest.mark.parametrize(
    ("first", "second", "objects"),
    [
        ("category=dog,cat", "category=dog,car", "11 21"),
        ("supercategory=animal", "category=cat,car", "12 23"),
        ("category=dog,cat&match=all", "category=cat", "12 23"),
        ("category=car&match=none", "category=dog", "11"),
        ("size=..2500", "size=medium,large", "23"),
        ("outcome=missed,true-positive", "outcome=missed", "12 21 22"),
        ("outcome=missed", "outcome=true-positive", ""),
        ("category!=dog", "category!=cat", "22 31"),
    ],
)
def test_a_key_that_is_given_again_narrows(data, first, second, objects):
    narrowed = data.where(first).where(second)
    assert " ".join(ids(narrowed.objects)) == objects
    assert listed(data.where(str(narrowed.selection.query))) == listed(narrowed)


def test_conditions_about_anchors_stay_under_the_recipe_that_they_were_given(worked):
    rescued = worked.where("verdict=rescued", "torchvision-faster-rcnn")
    assert ids(rescued.where("verdict=matched", "ultralytics-yolo11").objects) == ["3", "4", "5"]


@given(queries, queries)
def test_a_query_is_plain_data(first, second):
    query = Query.parse("&".join(first)) & Query.parse("&".join(second))
    assert Query.parse(str(query)) == query == pickle.loads(pickle.dumps(query))
    assert Query.parse("&".join(reversed(first))) == Query.parse("&".join(first))


@pytest.mark.parametrize(
    ("query", "items", "objects"),
    [
        ("category!=dog,cat", "2 3", "22 31"),
        ("supercategory!=vehicle&size!=large", "1 2", "11 23"),
        ("id!=1,2", "3 4", "31"),
        ("without!=car", "2 3", "21 22 23 31"),
        ("search!=a.png", "2 3 4", "21 22 23 31"),
        ("object_id=12,31", "1 3", "12 31"),
        ("object_id!=11,12", "2 3", "21 22 23 31"),
        ("outcome!=true-positive,false-positive", "1 2", "12 21 22"),
    ],
)
def test_any_filter_can_be_negated(data, query, items, objects):
    assert [" ".join(own) for own in listed(data.where(query))[:2]] == [items, objects]


def test_a_negated_flag_leaves_out_flagged_images_and_objects(coco, own_home):
    data = coco.open()
    add_flags(data.workspace, data.index.objects_of(1)[:1], True, "bad", "")
    add_flags(data.workspace, data.where("id=1").selection.items, False, "bad", "")
    rest = data.where("flag!=bad")
    assert (ids(rest.items), ids(rest.objects)) == (["2", "3", "4"], ["22", "23", "31"])


def test_a_setting_cannot_be_negated():
    with pytest.raises(anchorscope.QueryError, match="'sort!' is not a filter"):
        Query.parse("sort!=area")


def test_a_pickled_dataset_keeps_its_predictions(data):
    narrowed = data.where("category=dog&score=0.65")
    again = pickle.loads(pickle.dumps(narrowed))
    assert anchorscope.evaluate(again) == anchorscope.evaluate(narrowed)
    assert listed(again.where("outcome=false-positive"))[2] == ["1", "2"]
