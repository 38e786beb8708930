"""Filters and sorts, on the images that `CocoFolder` lists."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import anchorscope
from anchorscope import QueryError
from anchorscope.browse.counts import selection_view
from anchorscope.core.ranges import SIZES, Range, parse_range, range_text
from tests.samples import ids, rectangle, write_mnist


@pytest.mark.parametrize(
    ("query", "items", "objects"),
    [
        ("", "1 2 3 4", "11 12 21 22 23 31"),
        ("category=dog", "1 2", "11 21"),
        ("category=dog&size=small", "1", "11"),
        ("category=dog&category=car", "1 2 3", "11 21 22 31"),
        ("?category=dog, car", "1 2 3", "11 21 22 31"),
        ("category=dog,car&match=all", "2", "21 22"),
        ("category=dog,cat&match=all&size=large", "", ""),
        ("category=dog,cat&match=none", "3 4", "31"),
        ("category=car&without=dog", "3", "31"),
        ("supercategory=animal&category=car&match=all", "2", "21 22 23"),
        ("size=medium,large", "1 2 3", "12 21 23 31"),
        ("size=400..2500", "1 2", "11 22 23"),
        ("aspect=very-tall", "3", "31"),
        ("aspect=..0.25", "2", "22"),
        ("centre_x=0.1", "1", "11"),
        ("centre_x=0.8..&centre_y=..<0.5", "2", "22"),
        ("centre_y=0.375..<0.5", "2", "21"),
        ("image_width=200&image_height=..160", "1 2 3 4", "11 12 21 22 23 31"),
        ("image_width=..<200", "", ""),
        ("image_height=200", "", ""),
        ("category=car&among=category=dog", "2", "22"),
        ("size=small&among=category=dog,cat%26match=all", "1 2", "11 22"),
        ("size=small&among=category=dog,cat%26match=all&crowd=false", "1", "11"),
        ("among=category=dog%26size=large&among=category=cat", "2", "21 22 23"),
        ("crowd=true", "2", "23"),
        ("crowd=no&category=cat", "1", "12"),
        ("objects=0", "4", ""),
        ("objects=2..&category=car", "2", "22"),
        ("split=val&id=3,4", "3 4", "31"),
        ("search=C.PNG", "3", "31"),
        ("search=12", "1", "11 12"),
        ("search=4", "4", ""),
        ("sort=-objects", "2 1 3 4", "21 22 23 11 12 31"),
        ("sort=-name", "4 3 2 1", "31 21 22 23 11 12"),
        ("sort=area", "1 2 3 4", "11 22 23 31 21 12"),
        ("sort=-aspect", "3 1 2 4", "31 11 12 23 21 22"),
        ("sort=-area&category=dog", "2 1", "21 11"),
    ],
)
def test_query(coco, query, items, objects):
    data = coco.open().where(query)
    assert (ids(data.items), ids(data.objects)) == (items.split(), objects.split())
    assert len(data) == len(items.split())


def test_narrowing_twice_holds_on_the_same_object_and_keeps_the_sort(coco):
    data = coco.open().where("category=dog,car&sort=-name").where("size=small")
    assert ids(data.objects) == ["22", "11"]


def test_a_name_with_a_comma_is_one_name(coco):
    coco.document["categories"][2]["name"] = "dog, cat"
    assert ids(coco.open().where("category=dog, cat").objects) == ["22", "31"]


def test_a_plus_sign_needs_no_encoding(coco):
    coco.document["categories"][2]["name"] = "c++"
    assert ids(coco.open().where("category=c++").objects) == ["22", "31"]


def test_size_limits_are_cocos(coco):
    for number, area in ((11, 1023.99), (12, 1024), (21, 9215.99), (22, 9216)):
        coco.annotation(number)["area"] = area
    data = coco.open().where("id=1,2&crowd=false")
    sizes = [ids(data.where(f"size={size}").objects) for size in ("small", "medium", "large")]
    assert sizes == [["11"], ["12", "21"], ["22"]]


def test_labels_filter_images_and_a_seed_fixes_the_shuffle(tmp_path):
    write_mnist(tmp_path, count=60)
    data = anchorscope.open(tmp_path)
    assert ids(data.where("category=2").items) == [f"test/{k}" for k in range(2, 60, 3)]
    assert len(data.where("category=0,2&match=none")) == 20
    assert ids(data.where("search=17").items) == ids(data.where("id=17").items) == ["test/17"]

    first, again, other = (ids(data.where(f"sort=random&seed={s}").items) for s in (1, 1, 2))
    assert first == again != other
    assert sorted(first) == sorted(ids(data.items))
    with pytest.raises(QueryError, match="one label per image"):
        data.where("size=small")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("colour=red", "'colour' is not a filter"),
        ("dog", "'dog' is not a filter"),
        ("category=", "has no value"),
        ("category=dgo", "category=dgo is not in this dataset. Choose from: dog, cat, car"),
        ("split=test", "Choose from: val"),
        ("size=tiny", "small, medium, large"),
        ("objects=5..2", "objects=5..2 is not understood"),
        ("objects=nan", "not understood"),
        ("sort=size", "sort=size is not understood"),
        ("seed=-1", "whole number"),
        ("match=all&match=none", "takes one value"),
        ("among=among=size=small", "among cannot hold 'among'"),
        ("among=category=dgo", "category=dgo is not in this dataset"),
        ("among=size=small&" * 21, "at most 20 times"),
        ("id=1&" * 5001, "at most 5,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(coco, query, cause):
    with pytest.raises(QueryError, match=cause):
        coco.open().where(query)


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=2))
def test_a_range_is_read_as_it_was_written(ends):
    span = Range(*sorted(ends))
    assert parse_range("size", range_text(span, SIZES), SIZES) == span


@pytest.mark.parametrize("text", ["small", "3", "2..5", "0.3..<0.35", "10..", "..<0", "-1..0"])
def test_a_range_is_written_as_people_write_it(text):
    assert range_text(parse_range("size", text, SIZES), SIZES) == text


def test_each_count_leaves_its_own_filter_out(coco):
    data = coco.open()
    view = selection_view(data.where("category=dog&size=small").selection)
    assert view.categories == [1, 0, 1]
    assert view.counts["size"] == {"small": 1, "medium": 0, "large": 1}
    assert view.counts["split"] == {"val": 1}
    assert selection_view(data.where("category=car&match=all").selection).categories == [1, 1, 2]


NAMES = {7: "dog", 3: "cat", 9: "car"}
listed = st.lists(st.tuples(st.integers(1, 4), st.sampled_from(list(NAMES)), st.booleans()))


@given(listed, st.sets(st.sampled_from(list(NAMES)), min_size=1), st.sampled_from(["any", "all"]))
def test_matching_agrees_with_plain_sets(coco, objects, chosen, match):
    coco.document["annotations"] = [
        rectangle(k, image, category, 0, 0, 5 if small else 50, 50)
        for k, (image, category, small) in enumerate(objects)
    ]
    held = {image: {c for i, c, small in objects if i == image and small} for image in range(1, 5)}
    passes = (lambda own: own & chosen) if match == "any" else (lambda own: own >= chosen)

    names = ",".join(NAMES[category] for category in chosen)
    data = coco.open().where(f"category={names}&match={match}&size=small")
    assert ids(data.items) == [str(image) for image, own in held.items() if passes(own)]
