"""A tile of an image with hundreds of small objects, which come as specks."""

import json

import pytest
from PIL import Image, ImageColor
from playwright.sync_api import expect

import anchorscope
from anchorscope.browse.tiles import tiles
from anchorscope.core.selection import select
from anchorscope.render.colours import OUTCOMES
from tests.samples import GREY, write_boxes

# Cells of 40 px on an image of 1000: dots fill the left 12 columns, and spots the right 13.
CELLS = [
    ("dot" if column < 12 else "spot", [40 * column + 4, 40 * row + 4, 32, 32])
    for column in range(25)
    for row in range(26)
]
CELLS[0] = "spot", CELLS[0][1]
CELLS.append(("dot", [0, 1040, 32, 32]))
CELLS.append(("dot", [40, 1040, 32, 32]))  # 313 dots, and 339 spots
WHOLE = [("rare", [400, 1100, 20, 20]), ("dot", [600, 1050, 100, 100])]
SIZE_WH = 1000, 1200


@pytest.fixture
def crowded(tmp_path):
    """Its run finds the spots, and misses all else."""
    folder = write_boxes(tmp_path / "crowded", [CELLS + WHOLE], SIZE_WH)
    Image.new("RGB", SIZE_WH, GREY).save(folder / "1.jpg", "PNG")
    found = [
        {"image_id": 1, "category_id": 0, "bbox": box, "score": 0.9}
        for name, box in CELLS
        if name == "spot"
    ]
    (tmp_path / "run.json").write_text(json.dumps(found))
    return folder


def test_only_the_large_and_the_few_that_pass_a_filter_stay_whole(crowded):
    data = anchorscope.open(crowded)
    [tile] = tiles(select(data.workspace), "images", 0, 1)
    assert [shape.box for shape in tile.shapes] == [[600, 1050, 100, 100]]
    assert [len(own.boxes) // 4 for own in tile.specks] == [339, 313, 1]
    rare = tile.specks[2]
    assert [rare.step * each for each in rare.boxes] == pytest.approx([400, 1100, 20, 20], abs=0.6)

    [tile] = tiles(data.where("category=rare").selection, "images", 0, 1)
    assert [shape.passes_filter for shape in tile.shapes] == [True, False]
    assert [own.passes_filter for own in tile.specks] == [False, False]


def test_specks_have_their_categorys_colour_and_fade_outside_the_filter(show, crowded):
    tab = show(anchorscope.open(crowded), "tile=480&opacity=1&category=dot")
    tile = tab.row()
    scale = tile.shape[0] / SIZE_WH[1]
    dot, spot = (tile[round(500 * scale), round(x * scale)] for x in (100, 900))
    assert tuple(dot) == tab.colour("dot")
    faint = [0.25 * own + 0.75 * grey for own, grey in zip(tab.colour("spot"), GREY, strict=True)]
    assert spot == pytest.approx(faint, abs=2)


def test_specks_show_their_outcomes(show, crowded):
    data = anchorscope.open(crowded, predictions=crowded.parent / "run.json")
    [tile] = tiles(data.selection, "images", 0, 1)
    assert (tile.predicted.predictions, tile.predicted.missed) == ([], ["654"])

    pixels = show(data, "tile=480", device_scale_factor=3).row().astype(int)
    edge = round(480 * pixels.shape[0] / SIZE_WH[1])
    band = pixels[edge // 4 : edge]
    halves = band[:, : edge - 50], band[:, edge + 50 :]
    for outcome, expected in ("missed", [True, False]), ("true-positive", [False, True]):
        colour = ImageColor.getrgb(OUTCOMES[outcome])
        assert [(abs(half - colour).max(axis=2) < 20).any() for half in halves] == expected


def test_an_edit_of_a_tile_reaches_the_specks_that_pass_the_filter(show, crowded):
    tab = show(anchorscope.open(crowded), "category=spot")
    tab.page.locator(".grid").click(position={"x": 30, "y": 30}, modifiers=["ControlOrMeta"])
    tab.click("Relabel", exact=False)
    tab.page.keyboard.type("rare")
    tab.press("Enter")
    expect(tab.page.locator("dialog[open]")).to_contain_text("339 objects")
