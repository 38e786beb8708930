import numpy as np
import pytest
from PIL import Image, ImageColor

import anchorscope
from anchorscope import OutputError
from anchorscope.exports import sheets
from anchorscope.render import contact_sheet
from anchorscope.render.colours import category_colours
from tests.samples import write_cifar

DOG, CAT, CAR = map(ImageColor.getrgb, category_colours(3))
RED, BLUE = (255, 0, 0), (0, 0, 255)


@pytest.fixture
def draw(tmp_path):
    def draw(data, **options):
        [file] = anchorscope.export(data, tmp_path / "sheet.png", **options)
        with Image.open(file) as image:
            return np.array(image)

    return draw


@pytest.fixture
def written(monkeypatch):
    """Every line of text that a sheet is given."""
    lines, write = [], contact_sheet._write

    def record(draw, at, text, *style):
        lines.append(text)
        write(draw, at, text, *style)

    monkeypatch.setattr(contact_sheet, "_write", record)
    return lines


def places(pixels, colour):
    """(N, 2): the x and y of each pixel of that colour."""
    return np.argwhere((pixels == colour).all(axis=2))[:, ::-1]


def test_a_sheet_shows_the_selected_images_whole_and_in_order(coco, draw, written):
    for name, colour in (("a", RED), ("b", BLUE), ("c", (0, 255, 0))):
        Image.new("RGB", (200, 160), colour).save(coco.images / f"{name}.png")
    pixels = draw(coco.open().where("category=dog&sort=-name"), layers="none")
    red, blue = places(pixels, RED), places(pixels, BLUE)
    assert blue[:, 0].max() < red[:, 0].min()
    assert np.divide(*np.ptp(red, axis=0)) == pytest.approx(200 / 160, abs=0.01)
    assert not len(places(pixels, (0, 255, 0)))
    assert written[-4:] == ["b.png", "1 of 3 objects", "a.png", "1 of 2 objects"]


def test_only_the_objects_that_match_are_drawn_in_full(coco, draw):
    pixels = draw(coco.open().where("category=dog"))
    assert len(places(pixels, DOG)) > 1000
    assert not len(places(pixels, CAT))


def test_a_crops_mask_and_box_lie_on_its_object(coco, draw):
    image = Image.new("RGB", (200, 160), BLUE)
    image.paste(RED, (10, 20, 30, 40))
    image.save(coco.images / "a.png")
    data = coco.open().where("category=dog&size=small")
    red = places(draw(data, mode="objects", layers="none"), RED)
    assert np.ptp(red, axis=0).min() > 120

    masked = draw(data, mode="objects", layers=["masks"])
    assert (len(places(masked, RED)), bool(len(places(masked, BLUE)))) == (0, True)
    box = places(draw(data, mode="objects", layers=["boxes"]), DOG)
    box = box[box[:, 1] > box[:, 1].min() + 12]  # below the key
    np.testing.assert_allclose(np.ptp(box, axis=0), np.ptp(red, axis=0), atol=7)


def test_what_is_past_the_limit_is_said_on_the_sheet_and_beside_it(
    coco, draw, written, monkeypatch
):
    monkeypatch.setattr(sheets, "MAX_CELLS", 2)
    with pytest.warns(UserWarning, match="first 2 of 4 images"):
        draw(coco.open(), layers="boxes")
    assert "Only the first 2 of 4 images are shown." in written
    assert [line for line in written if line.endswith(".png")] == ["a.png", "b.png"]


def test_missing_images_are_reported_and_captions_give_verdicts(worked, draw, written):
    with pytest.warns(UserWarning, match="1 image could not be read"):
        draw(worked.where("verdict=outbid"), mode="objects", layers="boxes,heatmap,positive")
    assert written[-2:] == ["tile · 2", "outbid · IoU 1.00"]


def test_odd_names_and_shapes_keep_the_sheet_small(coco, draw):
    coco.document["categories"][0]["name"] = "犬\n\x00" + "long " * 10_000
    coco.document["images"][0].update(width=20_000, height=2)
    assert max(draw(coco.open(), layers="boxes,labels").shape) < 1200


def test_cifar_pixels_are_enlarged_whole(tmp_path, draw):
    write_cifar(tmp_path / "cifar/test_batch.bin", [0, 1, 0])
    pixels = draw(anchorscope.open(tmp_path / "cifar").where("category=0"))
    counts = [len(places(pixels, (red, 100, 200))) for red in range(3)]
    assert counts == [9 * 1023, 0, 9 * 1023]


def test_one_image_is_drawn_at_its_own_size_or_scaled(coco, draw):
    pixels = draw(coco.open(), item_id=3, layers="boxes")
    box = places(pixels, CAR)
    assert (pixels.shape, *box.min(axis=0), *box.max(axis=0)) == ((160, 200, 3), 50, 10, 79, 149)
    assert draw(coco.open(), object_id=31, scale=2).shape == (320, 400, 3)


@pytest.mark.parametrize(
    ("where", "options", "message"),
    [
        ("search=nothing", {}, "selects no image"),
        ("id=4", {"mode": "objects"}, "selects no object"),
        ("", {"limit": 401}, "from 1 to 400"),
        ("", {"item_id": 1, "scale": float("nan")}, "above 0"),
        ("", {"scale": 2}, "for one image"),
    ],
)
def test_refusals(coco, draw, where, options, message):
    with pytest.raises(OutputError, match=message):
        draw(coco.open().where(where), **options)
