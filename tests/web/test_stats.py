"""The Stats page's JSON: its figures against plain references, and its marks followed."""

import base64
import io
import json
import math
from collections import Counter
from itertools import combinations
from urllib.parse import parse_qs

import msgspec
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import anchorscope
from anchorscope import Query
from anchorscope.core.selection import select
from anchorscope.saved.flags import add_flags
from anchorscope.stats import categories as together
from anchorscope.stats import view as pixels
from anchorscope.stats.view import stats_view
from tests.samples import write_boxes

ODD_BOXES = [
    [
        ("a, b", [math.nan, 1, 2, 3], {"area": math.nan}),
        ("c&d=e+%", [9, 9, -4, 3]),
        ("c&d=e+%", [9, 9, 0, 0]),
        ("a, b", [1e300, -1e300, 1e300, 1e300], {"area": 1.7e308}),
        ("a, b", [790, 790, 20, 20]),  # its centre is the image's very corner
    ],
    [("a, b", [0, 0, 32, 32]), ("c&d=e+%", [0, 0, 96, 96]), ("f", [900, 0, 10, 10])],
    [],
]


def per_category(coco):
    return Counter(coco.cats[each["category_id"]]["name"] for each in coco.anns.values())


def stats(data, query=""):
    return json.loads(msgspec.json.encode(stats_view(data.where(query).selection)))


def marks(value):
    if isinstance(value, dict) and "filter" in value:
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from marks(each)


def counts(entries, key):
    return {entry["name"]: entry[key]["count"] for entry in entries}


def follow_every_mark(data, query):
    """Each must list as many as it counts, and no image from outside the selection."""
    inside = data.where(query).selection
    distinct = {json.dumps(mark): mark for mark in marks(stats(data, query))}.values()
    followed = [mark for mark in distinct if mark["filter"] is not None]
    assert len(followed) > 3
    assert all(mark["count"] == 0 for mark in distinct if mark["filter"] is None)
    for mark in followed:
        changed = (parse_qs(query) | mark["filter"]).items()
        wanted = Query.from_pairs((key, value) for key, values in changed for value in values)
        found = select(inside.workspace, wanted)
        listed = found.object_mask if mark["mode"] == "objects" else found.item_mask
        assert listed.sum() == mark["count"], mark
        assert not (found.item_mask & ~inside.item_mask).any(), mark


@pytest.mark.parametrize(
    "query",
    [
        "",
        "size=100..3000,large&aspect=0.5..<1.3&centre_x=0.12..0.77&centre_y=0.33..&objects=2..11"
        "&image_width=430..&image_height=..481",
        "category=person,car&match=all&size=medium,small",
        "supercategory=structure&category=person&match=all",
        "supercategory=structure&category=person&match=none&without=bus",
        "category=kite,sheep,bus&split=val&crowd=false",
        "supercategory=animal&without=person",
        "category=car,person&match=all&among=category=bus,house%26size=large",
    ],
)
def test_every_mark_leads_to_what_it_counts(scenes, query):
    follow_every_mark(scenes, query)


@pytest.mark.usefixtures("own_home")
def test_the_route_takes_filters_about_flags_and_anchors(worked, serve):
    add_flags(worked.workspace, np.array([0, 2, 3]), False, "check", "")
    client = serve(worked)
    rescued = client.get("stats?verdict=rescued&flag=check").json()
    assert counts(rescued["balance"]["categories"], "objects") == {"dot": 1, "rod": 1}
    for query in ("flag=check", "verdict=rescued,outbid&flag=check&category=tile,dot&match=all"):
        assert client.get(f"stats?{query}").json() == stats(worked, query)
        follow_every_mark(worked, query)
    refused = client.get("stats?centre_x=left")
    assert refused.status_code == 400
    assert "centre_x=left is not understood" in refused.json()["detail"]


@pytest.mark.parametrize(
    "query", ["", "category=bird,sailboat&split=test", "category=bird&match=none"]
)
def test_marks_of_labelled_images(demo, query):
    data = anchorscope.open(demo / "demo-colour")
    follow_every_mark(data, query)


def test_splits_that_overlap(coco):
    data = coco.open()
    members = {"train": [1, 0, 0, 1], "val": [0, 1, 1, 0], "some": [1, 1, 0, 0]}
    vars(data.index)["split_members"] = {k: np.array(own, bool) for k, own in members.items()}
    splits = stats(data)["splits"]
    assert splits["overlap"]
    assert counts(splits["counts"], "objects") == {"train": 2, "val": 4, "some": 5}
    rows = [(row["name"], [m["count"] for m in row["counts"]]) for row in splits["categories"]]
    assert rows == [("car", [0, 2, 1]), ("dog", [1, 1, 2]), ("cat", [1, 1, 2])]
    assert counts(stats(data, "split=some")["splits"]["counts"], "images")["val"] == 1
    for query in ("split=some", "split=some&category=dog,cat&match=all"):
        follow_every_mark(data, query)


@pytest.mark.parametrize("query", ["split=trainval", "split=train,test&category=WBC,RBC&match=all"])
def test_marks_of_vocs_splits(shared, query):
    data = anchorscope.open(shared / "exports/pascal-voc")
    assert stats(data, query)["splits"]["overlap"]
    follow_every_mark(data, query)


def test_objects_agree_with_pycocotools(scenes, scenes_json):
    coco, got = COCO(scenes_json), stats(scenes, "split=train")
    objects, images = list(coco.anns.values()), list(coco.imgs.values())
    holding = {c["name"]: set(coco.catToImgs[c["id"]]) for c in coco.cats.values()}

    balance = got["balance"]
    assert counts(balance["categories"], "objects") == per_category(coco)
    assert counts(balance["categories"], "images") == {k: len(v) for k, v in holding.items() if v}
    assert balance["unused"] == [name for name, own in holding.items() if not own]
    (first, most), *_, (_, fewest) = per_category(coco).most_common()
    assert balance["categories"][0]["name"] == first
    assert balance["ratio"] == pytest.approx(most / fewest)

    boxes = got["boxes"]
    by_area, _ = np.histogram([each["area"] for each in objects], [0, 32**2, 96**2, math.inf])
    assert [boxes["size_classes"][k]["count"] for k in ("small", "medium", "large")] == [*by_area]
    for name, values in {
        "per_image": [len(coco.imgToAnns[image["id"]]) for image in images],
        "areas": [each["area"] for each in objects],
        "aspects": [each["bbox"][3] / each["bbox"][2] for each in objects],
    }.items():
        starts = [float(text.split("..")[0] or 0) for text in boxes[name]["ranges"]]
        wanted, _ = np.histogram(values, [*starts, math.inf])
        assert [mark["count"] for mark in boxes[name]["bins"]] == wanted.tolist()
        assert boxes[name]["median"] == pytest.approx(np.median(values))

    cells = np.zeros((20, 20), int)
    for each in objects:
        (x, y, w, h), image = each["bbox"], coco.imgs[each["image_id"]]
        cells[int(20 * (y + h / 2) / image["height"]), int(20 * (x + w / 2) / image["width"])] += 1
    assert [[mark["count"] for mark in row] for row in boxes["centres"]["cells"]] == cells.tolist()

    sizes = Counter((image["width"], image["height"]) for image in images)
    listed = [
        ((s["width"], s["height"]), s["images"]["count"]) for s in got["image_sizes"]["commonest"]
    ]
    assert got["image_sizes"]["distinct"] == len(sizes)
    assert listed == sorted(sizes.items(), key=lambda entry: (-entry[1], entry[0]))[:6]
    assert got["image_sizes"]["spread"] is None  # the list holds every size

    names, pairs = got["together"]["names"], got["together"]["pairs"]
    matrix = [[mark["count"] for mark in row] for row in got["together"]["matrix"]]
    assert matrix == [[len(holding[a] & holding[b]) for b in names] for a in names]
    both = sorted((len(a & b) for a, b in combinations(holding.values(), 2)), reverse=True)
    assert [pair["images"]["count"] for pair in pairs] == both[:50]
    a, b = (holding[name] for name in pairs[0]["names"])
    assert pairs[0]["lift"] == pytest.approx(len(a & b) * 48 / (len(a) * len(b)))


def test_many_image_sizes_are_spread_over_a_grid(coco):
    sizes = [(100 + 70 * k, 900 - 50 * k) for k in (0, 1, 2, 3, 4, 5, 6, 7, 7, 7, 2)]
    coco.document["images"] = [
        {"id": k, "file_name": f"{k}.png", "width": width, "height": height}
        for k, (width, height) in enumerate(sizes, 1)
    ]
    got = stats(data := coco.open())["image_sizes"]
    listed = [(each["width"], each["images"]["count"]) for each in got["commonest"]]
    assert listed == [(590, 3), (240, 2), (100, 1), (170, 1), (310, 1), (380, 1)]
    assert (got["distinct"], sum(mark["count"] for mark in marks(got["spread"]))) == (8, 11)
    follow_every_mark(data, "")


def test_absent_categories_and_then_the_largest_gaps_come_first(tmp_path):
    train = Counter(cat=6, dog=3, cow=1, hen=2)
    val = Counter(cat=1, dog=4, sheep=2, hen=1)
    for split, own in {"train": train, "val": val}.items():
        write_boxes(tmp_path / split, [[(name, [9, 9, 50, 50])] for name in own.elements()])
    data = anchorscope.open(tmp_path)
    gaps = {k: abs(train[k] / train.total() - val[k] / val.total()) for k in train | val}
    rows = stats(data)["splits"]["categories"]
    assert {row["name"]: [m["count"] for m in row["counts"]] for row in rows} == {
        name: [train[name], val[name]] for name in gaps
    }
    assert {row["name"]: row["gap"] for row in rows} == pytest.approx(gaps)
    order = [(row["name"] in train & val, -gaps[row["name"]]) for row in rows]
    assert order == sorted(order)
    sheep = stats(data, "category=sheep")["splits"]["counts"]
    assert counts(sheep, "objects") == {"train": 0, "val": val["sheep"]}


def test_a_category_filter_shows_what_occurs_with_it(coco, monkeypatch):
    def pairs(query):
        got = stats(data, query)["together"]
        return {" ".join(p["names"]): p["images"]["count"] for p in got["pairs"]}, got["left_out"]

    data = coco.open()
    assert pairs("category=dog") == ({"dog cat": 2, "dog car": 1, "cat car": 1}, 0)
    assert pairs("category=dog&size=large") == ({}, 0)
    monkeypatch.setattr(together, "MOST_PAIRED", 2)
    assert pairs("category=dog") == ({"dog cat": 2}, 1)


def test_odd_boxes_are_counted_apart(tmp_path):
    data = anchorscope.open(write_boxes(tmp_path / "odd", ODD_BOXES))
    boxes = stats(data)["boxes"]
    assert [boxes[name]["left_out"] for name in ("areas", "aspects", "centres")] == [1, 3, 3]
    assert boxes["centres"]["cells"][19][19]["count"] == 1
    for query in ("", "category=a, b&category=c%26d=e%2B%25&match=all"):
        follow_every_mark(data, query)


def test_nothing_to_count(tmp_path, demo, coco):
    bare = stats(anchorscope.open(write_boxes(tmp_path / "bare", [[], []])))
    assert bare["balance"] == {"categories": [], "unused": ["thing"], "ratio": None}
    assert bare["boxes"]["per_image"]["bins"][0]["count"] == 2
    assert bare["boxes"]["areas"]["median"] is None
    for data in (coco.open(), anchorscope.open(demo / "demo-colour")):
        empty = stats(data, "search=nowhere")
        assert {mark["count"] for mark in marks(empty)} == {0}
        assert empty["pixels"] is None


@pytest.mark.parametrize(("name", "query"), [("demo-colour", "split=train"), ("demo-digits", "")])
def test_pixels_agree_with_numpy(demo, monkeypatch, name, query):
    monkeypatch.setattr(pixels, "_CHUNK_BYTES", 100_000)
    data = anchorscope.open(demo / name)
    got, rows = stats(data, query), data.where(query).selection.items
    values, labels = data.index.pixels[rows], np.array(data.items["category"].to_pylist())[rows]
    by_channel = values.reshape(-1, 3 if values.ndim == 4 else 1)

    channels, classes = got["pixels"]["channels"], got["pixels"]["classes"]
    np.testing.assert_allclose(channels["means"], by_channel.mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(channels["deviations"], by_channel.std(axis=0), rtol=1e-9)
    assert counts(classes, "images") == Counter(labels)
    assert counts(got["balance"]["categories"], "images") == Counter(labels)
    for each in classes:
        mean = Image.open(io.BytesIO(base64.b64decode(each["png"])))
        np.testing.assert_array_equal(mean, values[labels == each["name"]].mean(axis=0).round())


def test_sums_of_many_bright_pixels_do_not_overflow():
    white, rows = np.full((70_000, 1, 1), 255, np.uint8), np.arange(70_000)
    channels, means = pixels.pixel_means(white, rows, np.zeros_like(rows))
    assert (channels.means, channels.deviations, means[0].item()) == ([255], [0], 255)
