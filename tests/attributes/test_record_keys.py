"""Extra keys of records as filters, sorts, facets, captions and columns. Worked by hand."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anchorscope
from anchorscope.attributes import records
from anchorscope.attributes.facets import attributes_view
from anchorscope.attributes.fields import attributes_of
from anchorscope.browse.counts import selection_view
from anchorscope.browse.overview import describe
from anchorscope.browse.tiles import tiles
from anchorscope.core.ranges import bins_of, in_ranges, parse_range
from anchorscope.errors import QueryError
from tests.attributes.weather import write_coco
from tests.samples import ids


def facets(data):
    return {each.name: each for each in attributes_view(data.selection).facets}


def test_names_and_types(data):
    columns = {name: data.column(name).to_pylist() for name in attributes_of(data.workspace)}
    assert columns == {
        "attr.occluded": [True, False, False, True, None],
        "attr.rotation": [0, 12.5, None, None, None],
        "attr.source": ["b", None, None, None, None],
        "attr.weather": ["rain", "sun, low", "rain", None],
        "attr.camera.iso": [100, 800, None, 3200],
        "attr.tags": ["night; city", "city", None, None],
        "attr.image.source": ["a", None, None, None],
        "attr.grade": [None, "3", "high", "true"],
    }


@pytest.mark.parametrize(
    ("query", "images", "objects"),
    [
        ("attr.weather=rain", "1 3", "101 102 104 105"),
        ("attr.weather=sun, low", "2", "103"),
        ("attr.weather=rain,(none)", "1 3 4", "101 102 104 105"),
        ("attr.weather!=rain", "2 4", "103"),
        ("attr.occluded=Yes", "1 3", "101 104"),
        ("attr.occluded!=true&category=car", "2 3", "103 105"),
        ("attr.camera.iso=500..", "2 4", "103"),
        ("attr.camera.iso=(none)", "3", "104 105"),
        ("attr.tags=city&attr.tags!=night", "2", "103"),
        ("attr.tags=(none)", "3 4", "104 105"),
        ("attr.grade=3", "2", "103"),
        ("sort=-attr.camera.iso", "4 2 1 3", "103 101 102 104 105"),
        ("sort=-attr.weather", "2 1 3 4", "103 101 102 104 105"),
        ("sort=-attr.rotation", "1 2 3 4", "102 101 103 104 105"),
    ],
)
def test_filters_and_sorts(data, query, images, objects):
    found = data.where(query)
    assert (ids(found.items), ids(found.objects)) == (images.split(), objects.split())


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("attr.wether=rain", "attr.wether is not in this dataset.*attr.weather"),
        ("attr.weather=snow", "Choose from: rain"),
        ("attr.rotation=steep", "Give a number, or a range"),
        ("sort=attr.license", "not in this dataset"),
    ],
)
def test_a_mistake_is_named(data, query, message):
    with pytest.raises(QueryError, match=message):
        data.where(query)


def test_numbers_among_texts_keep_their_order_and_ranges(tmp_path):
    images = [{"grade": own} for own in ("high", 10, 2.5, None, "9")]
    data = anchorscope.open(write_coco(tmp_path / "mixed.json", images, []))
    assert ids(data.where("sort=attr.grade").items) == ["3", "5", "2", "1", "4"]
    assert ids(data.where("attr.grade=5..,high").items) == ["1", "2", "5"]


def test_a_facet_leaves_its_own_filter_out(data):
    found = facets(data.where("attr.weather!=rain"))
    weather, occluded = found["attr.weather"], found["attr.occluded"]
    assert (weather.values, weather.counts, weather.missing) == (["rain", "sun, low"], [2, 1], 1)
    assert (occluded.values, occluded.counts) == (["false", "true"], [1, 0])
    assert selection_view(data.where("size!=medium").selection).counts["size"]["medium"] == 5


def test_many_values_give_short_facets_that_open_what_they_count(tmp_path):
    images = [{"hash": f"h{k % 2990}", "blur": k / 7} for k in range(3000)]
    data = anchorscope.open(write_coco(tmp_path / "many.json", images, []))
    hashes, blur = facets(data).values()
    assert (hashes.counts, hashes.unlisted) == ([2] * 10 + [1] * 2, 2978)
    assert (blur.is_histogram, blur.values[:2], sum(blur.counts)) == (
        True,
        ["..<50", "50..<100"],
        3000,
    )
    for facet in (hashes, blur):
        assert [len(data.where(f"{facet.name}={own}")) for own in facet.values] == facet.counts


@given(st.lists(st.floats() | st.integers(-50, 50), max_size=60))
def test_each_number_is_in_the_bin_whose_label_finds_it(numbers):
    values = np.array(numbers, np.float64)
    codes, labels = bins_of(values)
    assert len(labels) <= 15
    assert (codes[np.isfinite(values)] >= 0).all()
    for place, label in enumerate(labels):
        assert (in_ranges(values, [parse_range("x", label)]) == (codes == place)).all()


def test_captions(data):
    def captions(mode, name, query="sort=order"):
        return [tile.caption for tile in tiles(data.where(query).selection, mode, 0, 9, name)]

    assert captions("images", "attr.weather") == ["rain", "sun, low", "rain", "no value"]
    assert captions("images", "attr.occluded") == ["false, true", "false", "true", "no value"]
    assert captions("images", "attr.occluded", "category=bus") == ["false", "true"]
    assert captions("objects", "attr.camera.iso") == ["100", "100", "800", "no value", "no value"]
    assert captions("images", "objects") == ["2", "1", "2", "0"]


def test_exported_columns(data, tmp_path):
    def rows(mode):
        [file] = anchorscope.export(data.where("id=1"), tmp_path / f"{mode}.csv", mode=mode)
        return list(csv.DictReader(file.read_text("utf-8-sig").splitlines()))

    objects, [image] = rows("objects"), rows("images")
    assert [(own["attr.weather"], own["attr.rotation"]) for own in objects] == [
        ("rain", "0"),
        ("rain", "12.5"),
    ]
    assert image["attr.tags"] == "night; city"
    assert "attr.occluded" not in image


def test_records_are_read_only_when_asked_for_and_only_once(tmp_path, monkeypatch):
    images = [{"rare": "yes"} if k == 2501 else {} for k in range(3000)]
    file = write_coco(tmp_path / "plain.json", images, [])
    with monkeypatch.context() as patch:
        patch.setattr(records, "_read", None)
        data = anchorscope.open(file)
        assert not describe(data.workspace).has_attributes
        assert selection_view(data.selection).items == 3000
    assert ids(data.where("attr.rare=yes").items) == ["2502"]
    monkeypatch.setattr(records, "_read", None)
    assert ids(anchorscope.open(file).where("attr.rare=yes").items) == ["2502"]


def test_voc_tags(tmp_path):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    cvat = "<attributes><attribute><name>colour</name><value>red</value></attribute></attributes>"
    (tmp_path / "Annotations").mkdir()
    (tmp_path / "Annotations" / "a.xml").write_text(
        "<annotation><path>/home/me/a.jpg</path><size><width>9</width><height>9</height></size>"
        f"<object><name>dog</name><pose>Left</pose><truncated>1</truncated>{box}</object>"
        f"<object><name>dog</name><truncated>0</truncated>{cvat}{box}</object></annotation>"
    )
    data = anchorscope.open(tmp_path)
    assert {name: data.column(name).to_pylist() for name in attributes_of(data.workspace)} == {
        "attr.pose": ["Left", None],
        "attr.truncated": [1, 0],
        "attr.colour": [None, "red"],
    }
    assert len(data.where("attr.truncated=true").objects) == 1


def test_an_attribute_with_another_value_in_every_record(tmp_path):
    images = [{"frame": f"clip-{k:05}"} for k in range(12_000)]
    data = anchorscope.open(write_coco(tmp_path / "frames.json", images, []))
    chosen = data.where("attr.frame=clip-11000")
    assert ids(chosen.items) == ["11001"]
    facet = facets(chosen)["attr.frame"]
    assert facet.values == [*(f"clip-{k:05}" for k in range(12)), "clip-11000"]
    assert facet.unlisted == 12_000 - 13
    with pytest.raises(QueryError, match="Did you mean 'clip-11999'"):
        data.where("attr.frame=clip-11999x")
    with pytest.raises(QueryError, match="There are 12,001, such as clip-00000"):  # with (none)
        data.where("attr.frame=zebra")


@pytest.mark.parametrize("opening", ["first", "from the cache"])
def test_keys_past_the_limit_are_named(tmp_path, opening):
    file = write_coco(tmp_path / "wide.json", [{f"k{k}": k for k in range(202)}], [])
    if opening == "from the cache":
        anchorscope.open(file).where("attr.k0=0")
    data = anchorscope.open(file)
    notice = (
        "The images' records have more than 200 keys of their own. The later ones, such as 'k200'"
    )
    assert len(data.where("attr.k199=199")) == 1
    with pytest.raises(QueryError, match=notice):
        data.where("attr.k201=201")
    with pytest.warns(UserWarning, match=notice):
        anchorscope.export(data, tmp_path / "table.csv", mode="images")
