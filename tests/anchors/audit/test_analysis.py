"""The audit as a table, as filters, and beside other recipes, on `WORKED`."""

import pytest

import anchorscope
from anchorscope.anchors.audit.analysis import parse_sizes
from tests.samples import ids, write_boxes, write_mnist

MMDET = "mmdet-faster-rcnn"


def test_the_table(worked):
    table = anchorscope.audit(worked, "torchvision-faster-rcnn").to_pydict()
    assert list(table) == ["id", "verdict", "cause", "best_iou", "positives"]
    assert table["id"] == list("1234567")
    assert table["verdict"] == ["matched", "outbid", *["rescued"] * 3, "dropped", "dropped"]
    causes = ["rival", "too-small", "too-large", "aspect-ratio", "crowd", "skipped-image"]
    assert table["cause"] == [None, *causes]
    assert table["best_iou"][:5] == pytest.approx([1, 1, 64 / 1012, 512**2 / 800**2, 368 / 1668])
    assert table["best_iou"][5:] == [None, None]
    # Its own anchor, and the four that are 4 px away: 28 × 32 / (36 × 32) = 0.78.
    assert [table["positives"][k] for k in (0, 1, 5, 6)] == [5, 0, 0, 0]


@pytest.mark.parametrize("name", [MMDET, "yolov5", "py-faster-rcnn"])
def test_each_row_is_what_explain_says(worked, name):
    for row in anchorscope.audit(worked, name).to_pylist():
        item = worked.objects["item_id"][int(row["id"]) - 1].as_py()
        why = anchorscope.assign(worked, item, name).explain(row["id"], fixes=False)
        assert [why.object, why.verdict, why.cause, why.best_iou, why.positives] == [*row.values()]


def test_a_rival_that_the_filter_leaves_out_still_competes(tmp_path):
    box = [384, 384, 32, 32]
    data = anchorscope.open(write_boxes(tmp_path, [[("cat", box), ("dog", box)]]))
    assert anchorscope.audit(data.where("category=dog"))["verdict"].to_pylist() == ["outbid"]


def test_no_objects(tmp_path):
    assert len(anchorscope.audit(anchorscope.open(write_boxes(tmp_path, [[], []])))) == 0


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("verdict=rescued", "345"),
        ("verdict=Outbid,dropped", "267"),
        ("cause=too small&cause=too_large", "34"),
        ("verdict=rescued&size=small", "3"),
        ("best_iou=0.2..<1", "45"),
        ("best_iou=1", "12"),
        ("positives=0", "267"),
        ("positives=5&category=tile", "1"),
        ("uses=4", "4"),
        ("uses=0:1", "1"),
        ("input_width=100..&input_height=..<9", "5"),
        ("sort=best_iou", "3541267"),
        ("sort=-best_iou", "1245367"),
        ("sort=-verdict", "6723451"),
        ("sort=cause&verdict=matched,rescued", "3451"),
        ("sort=positives&category=tile", "261"),
    ],
)
def test_filters_and_sorts(worked, query, wanted):
    assert ids(worked.where(query).objects) == list(wanted)


def test_images_rank_by_their_most_extreme_object(worked):
    assert ids(worked.where("verdict=rescued&sort=-best_iou").items) == ["2", "4", "1"]


def test_a_narrowed_dataset_keeps_its_recipe(worked):
    # MMDetection's fallback needs an IoU of 0.3, and its loader keeps the sliver.
    narrowed = worked.where("verdict=unreachable", recipe=MMDET)
    assert ids(narrowed.objects) == list("357")
    assert ids(narrowed.where("verdict=unreachable&category=dot").objects) == list("37")
    assert set(anchorscope.audit(narrowed)["verdict"].to_pylist()) == {"unreachable"}
    assert anchorscope.explain(narrowed, 3).verdict == "unreachable"


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("verdict=missed", "Choose from: matched, rescued"),
        ("cause=tiny", "too-small"),
        ("was=missed", "was=missed"),
        ("change=better", "gained, lost"),
        ("best_iou=high", "a range such as"),
        ("uses=5", "a level from 0 to 4"),
        ("uses=0:3", "such as 4:2"),
        ("change=lost", "Give one as versus"),
        ("varies=true", "Give one as sweep"),
    ],
)
def test_a_filter_that_cannot_be_answered(worked, query, words):
    with pytest.raises(anchorscope.QueryError, match=words):
        worked.where(query)


def test_labels_have_no_anchors(tmp_path):
    write_mnist(tmp_path)
    digits = anchorscope.open(tmp_path)
    for attempt in (anchorscope.audit, anchorscope.fit, lambda data: data.where("sort=verdict")):
        with pytest.raises(anchorscope.DatasetError, match="only labels"):
            attempt(digits)


def test_compare(worked):
    # With sizes of 8 in place of 32, the dot is an anchor, and the twin tiles fit none.
    sizes = {"shapes.sizes": [[8], [64], [128], [256], [512]]}
    stock, finer = anchorscope.recipe(), anchorscope.recipe(changes=sizes)
    compared = anchorscope.compare(worked, finer, versus=stock)
    assert (compared.gained, compared.lost) == (1, 1)
    assert {name: vars(own) for name, own in compared.categories.items()} == {
        "tile": {"gained": 0, "lost": 1},
        "dot": {"gained": 1, "lost": 0},
    }
    assert compared.moves["rescued"] | {"matched": 1, "rescued": 2} == compared.moves["rescued"]
    # 200² + 100² + 50² + 25² + 13² cells, with 3 shapes each.
    assert compared.versus.anchors_per_image == 159_882
    assert compared.versus.mean_best_iou == pytest.approx((2 + 64 / 1012 + 0.4096 + 368 / 1668) / 5)
    for query, wanted in {"change=gained": "3", "change=lost": "1", "was=outbid": "2"}.items():
        assert ids(worked.where(query, finer, versus=stock).objects) == list(wanted)


def test_sweep(worked):
    # At 512 the wall is the largest anchor, and a tile of 20 px fits none.
    swept = anchorscope.sweep(worked, "torchvision-faster-rcnn", [800, 512])
    assert [(row.size, row.gained, row.lost) for row in swept.sizes] == [(512, 1, 1), (800, 0, 0)]
    assert swept.sizes[0].changes == {"resize.short": 512, "resize.long": 1333}
    assert (swept.varies, swept.always_matched) == (2, 0)
    assert swept.categories == {"tile": [1, 3], "wall": [1, 1]}
    assert ids(worked.where("varies=true", sweep="512,800").objects) == ["1", "4"]
    square = anchorscope.sweep(worked, "yolov5", "320").sizes[0]
    assert square.changes == {"resize.short": 320, "resize.long": 320}


def test_grids_that_were_measured_are_not_swept_to_another_size(worked):
    recipe = anchorscope.recipe("py-faster-rcnn", {"levels.grids_hw": [[38, 38]]})
    assert anchorscope.sweep(worked, recipe, [600]).varies == 0
    with pytest.raises(anchorscope.RecipeError, match=r"cannot include 900 px.*levels.grids_hw"):
        anchorscope.sweep(worked, recipe, [600, 900])


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("640..800", (640, 672, 704, 736, 768, 800)),
        ("640..700:50", (640, 690, 700)),
        ("800, 640,640", (640, 800)),
    ],
)
def test_sizes(text, sizes):
    assert parse_sizes(text) == sizes


@pytest.mark.parametrize("text", ["", "800..640", "640..800:0", "big", "1..9000:1", "640-800", "0"])
def test_sizes_that_are_refused(text):
    with pytest.raises(anchorscope.QueryError, match="sweep"):
        parse_sizes(text)
