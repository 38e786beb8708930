"""`anchorscope.launch`, through its real socket."""

import asyncio
import io
import json
import logging
import socket
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener
from zipfile import ZipFile

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

import anchorscope
from anchorscope.core.selection import select
from anchorscope.formats.in_memory import open_arrays
from anchorscope.web.launching import view_of

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 5, 6, 3), np.uint8)


def fetch(explorer, route):
    page = urlsplit(explorer.url)
    url = page._replace(path=page.path.replace("/d/", "/api/datasets/", 1) + route).geturl()
    with build_opener(ProxyHandler({})).open(url) as response:
        return json.load(response)


def test_it_serves_from_a_running_loop_again_and_again_and_stops(coco, tmp_path):
    log = logging.FileHandler(tmp_path / "training.log", "w")

    async def notebook():
        narrowed = coco.open().where("category=dog").where("size=small")
        return anchorscope.launch(narrowed, port=0), anchorscope.launch(coco.root, port=0, name="b")

    first, second = asyncio.run(notebook())
    with first, second:
        assert first.url.endswith("/d/pets?category=dog&size=small")
        assert f'<iframe src="{first.url.replace("&", "&amp;")}"' in first._repr_html_()
        assert [category["count"] for category in fetch(first, "")["categories"]] == [2, 2, 2]
        assert (fetch(first, "/selection")["items"], fetch(second, "/selection")["items"]) == (1, 4)
        assert not log.stream.closed
    log.close()
    first.stop()
    assert "stopped" in repr(first)
    socket.create_server(("127.0.0.1", urlsplit(first.url).port)).close()  # the port is free again


@pytest.mark.parametrize(
    ("filters", "query"),
    [
        (["size=100..<500,large&crowd=false"], "size=100..<500&size=large&crowd=false"),
        (["objects=2..&sort=-area", "aspect=..1"], "aspect=..1&objects=2..&sort=-area"),
        (["without=dog", "without=cat"], "without=dog&without=cat"),
        (["among=category%3Ddog", "category=cat"], "category=cat&among=category=dog"),
        (["objects=..2", "objects=1.."], "objects=..2&and=objects=1.."),
    ],
)
def test_filters_become_one_query(coco, filters, query):
    data = coco.open()
    for each in filters:
        data = data.where(each)
    pairs, exact = view_of(data.selection)
    assert ("&".join(map("=".join, pairs)), exact) == (query, True)


def test_a_recipe_goes_with_its_filter_and_an_impossible_one_warns(coco):
    data = coco.open()
    recipe = anchorscope.recipe("fei-cocoapi", {"matching.high": 0.6})
    pairs, _ = view_of(data.where("verdict=matched", recipe).selection)
    assert pairs == [
        ("verdict", "matched"),
        ("recipe", "fei-cocoapi"),
        ("set", "matching.high=0.6"),
    ]
    with pytest.warns(UserWarning, match="filter differs"):
        anchorscope.launch(data.where(f"id={'1,' * 5000}2"), port=0).stop()


def test_a_coco_object_is_shown_as_it_is_now(coco):
    loaded = COCO(coco.file)
    rle = coco_mask.encode(np.ones((160, 200), np.uint8, order="F"))
    added = {"segmentation": rle, "bbox": coco_mask.toBbox(rle), "area": coco_mask.area(rle)}
    loaded.dataset["annotations"].append(
        {"id": 5, "image_id": np.int64(4), "category_id": 7} | added
    )
    with anchorscope.launch(loaded, images=coco.images, port=0) as explorer:
        shown = fetch(explorer, "")
    assert (shown["objects"], sum(shown["findings"].values()), shown["notices"]) == (7, 0, [])


def test_arrays_are_served_and_exported(tmp_path):
    with anchorscope.launch(PIXELS, [2, 0, 2, 2], ["ant", "bee", "cow"], port=0) as explorer:
        shown = fetch(explorer, "")
        assert fetch(explorer, "/status") == {"changed": False}
    assert [(each["name"], each["count"]) for each in shown["categories"]] == [
        ("ant", 1),
        ("bee", 0),
        ("cow", 3),
    ]
    data = anchorscope.Dataset(select(open_arrays(PIXELS, [7, 9, 7, 8], None, None))).where(
        "category=7"
    )
    anchorscope.export(data, tmp_path / "part.zip")
    with ZipFile(tmp_path / "part.zip") as archive:
        written = np.load(io.BytesIO(archive.read("arrays.npz")))
    assert np.array_equal(written["images"], PIXELS[::2])
    assert written["labels"].tolist() == [7, 7]


@pytest.mark.parametrize(
    ("images", "channels", "expected"),
    [
        (PIXELS.transpose(0, 3, 1, 2) / np.float32(255), None, PIXELS),
        (PIXELS.astype(int).tolist(), None, PIXELS),
        (PIXELS[..., 0], None, PIXELS[..., 0]),
        (PIXELS[:, None, :, :, 0], None, PIXELS[..., 0]),
        (PIXELS[..., :1] > 99, None, (PIXELS[..., 0] > 99) * 255),
        (PIXELS[:, :3], "last", PIXELS[:, :3]),
    ],
)
def test_arrays_of_each_layout(images, channels, expected):
    labels = np.array([["b"], ["a"], ["b"], ["c"]])
    data = anchorscope.Dataset(select(open_arrays(images, labels, None, channels)))
    assert np.array_equal([data.image(f"all/{k}") for k in range(4)], expected)
    assert data.items["category"].to_pylist() == ["b", "a", "b", "c"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((PIXELS[:, :3],), "first or last"),
        ((PIXELS[0],), "one colour image or 5 grey"),
        ((PIXELS.reshape(4, -1),), r"shape is \(4, 90\)"),
        ((PIXELS.astype(float),), "floats from 0 to 1"),
        ((PIXELS * np.nan,), "from nan"),
        (([PIXELS[0], PIXELS[1, 1:]],), "one array"),
        ((PIXELS, [1, 2]), "4 images"),
        ((PIXELS, np.eye(4)), "argmax"),
        ((PIXELS, [0.5] * 4), "whole numbers"),
        ((PIXELS, [0, 1, 2, 3], ["a", "b"]), "2 class names"),
        ((PIXELS, [0, 1, 2, 3], "abcd"), "no list"),
        (("pets", [1]), "labels does not go with a path"),
        (({"images": []},), "dict cannot be shown"),
    ],
)
def test_what_is_in_doubt_is_refused(arguments, message):
    with pytest.raises(anchorscope.DatasetError, match=message):
        anchorscope.launch(*arguments, port=0)


def test_joined_attributes_are_served(coco, tmp_path):
    (table := tmp_path / "weather.csv").write_text("file_name,weather\na.png,fog\n")
    data = anchorscope.open(coco.root, attributes=table).where("attr.weather=fog")
    with anchorscope.launch(data, port=0) as explorer:
        assert fetch(explorer, "/selection")["items"] == 1
