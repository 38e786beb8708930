import io

import numpy as np
import pytest
from PIL import Image, ImageColor

import anchorscope
from tests.samples import GREY, rectangle, write_mnist

GREEN = (43, 255, 136)


def image(client, address):
    response = client.get(address)
    assert response.status_code == 200, response.text
    return Image.open(io.BytesIO(response.content))


def test_a_thumbnail_is_the_whole_image_and_a_crop_is_its_objects(serve, coco):
    source = Image.new("RGB", (200, 160), GREY)
    source.paste((255, 0, 0), (10, 20, 30, 40))
    source.save(coco.images / "a.png")
    client = serve(coco.open())

    assert image(client, "thumbnail?item=1&size=100").size == (100, 80)
    assert image(client, "image?item=1").tobytes() == source.tobytes()
    crop = image(client, "thumbnail?item=1&object=11")
    assert (crop.size, crop.getpixel((12, 12)), crop.getpixel((0, 0))) == (
        (25, 25),
        (255, 0, 0),
        GREY,
    )


def test_a_large_photo_comes_whole_as_an_overview_or_in_true_tiles(serve, coco):
    source = Image.linear_gradient("L").resize((4000, 2250)).convert("RGB")
    source.putpixel((3600, 2100), (255, 0, 0))
    source.save(coco.images / "a.png", compress_level=0)
    coco.document["images"][0] |= {"width": 4000, "height": 2250}
    client = serve(coco.open())
    assert image(client, "image?item=1").size == (4000, 2250)
    assert image(client, "image?item=1&overview=true").size == (2667, 1500)
    tile = image(client, "image/tile?item=1&column=7&row=4")
    assert tile.tobytes() == source.crop((3584, 2048, 4000, 2250)).tobytes()
    assert client.get("image/tile?item=1&column=8&row=4").status_code == 404


def test_a_browser_keeps_a_thumbnail_until_the_file_changes(serve, coco):
    client = serve(coco.open())
    known = {"if-none-match": client.get("thumbnail?item=1").headers["etag"]}
    assert client.get("thumbnail?item=1", headers=known).status_code == 304
    Image.new("RGB", (200, 160), "red").save(coco.images / "a.png", compress_level=0)
    assert client.get("thumbnail?item=1", headers=known).status_code == 200


def test_a_file_that_is_no_image_is_never_passed_on(serve, coco):
    coco.document["images"][0]["file_name"] = "../annotations/instances_val2017.json"
    client = serve(coco.open())
    assert image(client, "image?item=1").mode == "RGBA"
    assert image(client, "thumbnail?item=1&size=100").size == (100, 80)


def test_a_sheet_holds_the_selections_exact_pixels(serve, tmp_path):
    pixels, labels = write_mnist(tmp_path / "digits", count=120)
    sheet = np.array(
        image(serve(anchorscope.open(tmp_path / "digits")), "sheet?category=1&start=2")
    )
    assert sheet.shape == (2 * 28, 32 * 28)
    assert np.array_equal(sheet[28:, 28:56], pixels[labels == 1][2 + 33])


def test_masks_and_boxes_are_rendered_in_their_categorys_colour(serve, coco):
    client = serve(coco.open())
    cat = ImageColor.getrgb(client.get("").json()["categories"][1]["colour"])

    solid = np.array(image(client, "render.png?item=1&layers=masks&opacity=1"))
    expected = np.zeros((160, 200), bool)
    expected[30:140, 60:170] = True
    assert np.array_equal((solid == cat).all(axis=2), expected)

    boxes = image(client, "render.png?item=1&layers=boxes&scale=2")
    assert (boxes.size, boxes.getpixel((120, 150)), boxes.getpixel((200, 150))) == (
        (400, 320),
        cat,
        GREY,
    )


def test_a_label_is_never_rendered_over_a_small_object(serve, coco):
    coco.document["annotations"].append(rectangle(13, 1, 9, 62, 18, 8, 8))
    rendered = np.array(image(serve(coco.open()), "render.png?item=1&layers=labels"))
    assert (rendered[18:26, 62:70] == GREY).all()
    assert (rendered[31:45, 61:70] != GREY).any()


def test_a_missing_image_is_rendered_with_its_annotations(serve, coco):
    (coco.images / "a.png").unlink()
    client = serve(coco.open())
    dog = ImageColor.getrgb(client.get("").json()["categories"][0]["colour"])
    assert image(client, "render.png?item=1&opacity=1").getpixel((20, 30)) == dog


def test_anchors_and_heatmap_are_rendered_where_they_lie(serve, coco):
    # At scale 1 this box is fei-cocoapi's 128 px anchor, with positives one cell to each side.
    coco.document["images"][3].update(width=800, height=600)
    coco.document["annotations"] = [rectangle(1, 4, 7, 264, 104, 128, 128)]
    client, view = serve(coco.open()), "render.png?item=4&recipe=fei-cocoapi"

    row = np.array(image(client, f"{view}&layers=positive"))[168]
    assert np.flatnonzero((row == GREEN).all(axis=1)).tolist() == [248, 264, 280, 375, 391, 407]

    row = np.array(image(client, f"{view}&layers=positive&trial=264,408,128,128"))[472]
    assert np.flatnonzero((row == GREEN).all(axis=1)).tolist() == [248, 280, 375, 407]
    assert row[264].tolist() == [255] * 3

    heat = image(client, f"{view}&layers=heatmap&object=1")
    brightness = np.array(heat.convert("L"))[:600]
    rows, columns = np.nonzero(brightness == brightness.max())
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (160, 175, 320, 335)
    assert heat.height > 600  # the legend


@pytest.mark.parametrize("preset", anchorscope.presets())
def test_every_preset_renders_odd_boxes_and_empty_images(serve, coco, preset):
    for number, box in ((21, [50, 50, -20, 0]), (22, [1e300, 0, 1e300, 5]), (23, ["NaN"] * 4)):
        coco.annotation(number).update(bbox=box, segmentation=None, iscrowd=0)
    client = serve(coco.open())
    for item in (2, 4):
        view = f"item={item}&recipe={preset}"
        rendered = image(client, f"render.png?{view}&layers=boxes,labels,positive,ignored,heatmap")
        assert rendered.height == 200
        assert len(client.get(f"assignment?{view}").json()["objects"]) == (3 if item == 2 else 0)
