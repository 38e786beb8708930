import numpy as np
import pytest
from PIL import Image

import anchorscope
from anchorscope import DatasetError
from tests.samples import GREY, codes


def first(coco, **fields):
    coco.document["images"][0].update(fields)
    return coco.open()


@pytest.mark.parametrize("folder", ["images", "images/val2017", "val", "val2017/images", "photos"])
def test_the_images_folder_is_found(coco, folder):
    moved = coco.images.rename(coco.root.parent / "moved")
    (coco.root / folder).parent.mkdir(exist_ok=True)
    moved.rename(coco.root / folder)
    assert tuple(coco.open().image(1)[0, 0]) == GREY


def test_another_splits_folder_never_stands_in(coco):
    coco.images.rename(coco.root / "train2017")
    with pytest.raises(DatasetError, match="--images"):
        coco.open().image(1)


def test_images_names_a_folder_elsewhere(coco, tmp_path):
    coco.images.rename(tmp_path / "elsewhere")
    assert coco.open(images=tmp_path / "elsewhere").image("1").shape == (160, 200, 3)


@pytest.mark.parametrize(
    ("fields", "found"),
    [
        ({"file_name": "val2017\\a.png"}, []),
        ({"file_name": None, "coco_url": "http://example.org/val2017/a.png"}, []),
        ({"file_name": "..\\up\\4\\a.png"}, ["stale-path"]),
        ({"file_name": "C:\\Users\\x\\a.png"}, ["stale-path"]),
        ({"file_name": "/gone/a.png"}, ["stale-path"]),
    ],
)
def test_names_from_other_machines(coco, fields, found):
    data = first(coco, **fields)
    assert (data.image(1).shape, codes(data)) == ((160, 200, 3), found)


@pytest.mark.parametrize(
    "name", ["../../secret.png", "{}/secret.png", "link.png", "a\0", "x" * 5000], ids=len
)
def test_nothing_outside_the_dataset_is_read(coco, tmp_path, name):
    Image.new("RGB", (200, 160)).save(tmp_path / "secret.png")
    (coco.images / "link.png").symlink_to(tmp_path / "secret.png")
    with pytest.raises(DatasetError):
        first(coco, file_name=name.format(tmp_path)).image(1)


def test_a_linked_folder_of_images_is_the_datasets_own(coco, tmp_path):
    coco.images.symlink_to(coco.images.rename(tmp_path / "disk"))
    assert coco.open().image(1).shape == (160, 200, 3)


def test_a_corrupt_image_is_named(coco):
    file = coco.images / "a.png"
    for content in (b"not an image", file.read_bytes()[:80]):
        file.write_bytes(content)
        with pytest.raises(DatasetError, match=r"a\.png .*Replace it"):
            anchorscope.open(coco.root).image(1)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "CMYK"])
def test_every_mode_becomes_rgb(coco, mode):
    Image.new("RGB", (200, 160), (102, 102, 102)).convert(mode).save(coco.images / "a.tif")
    assert first(coco, file_name="a.tif").image(1)[5, 5].tolist() == [102] * 3


def test_sixteen_bits_are_scaled_and_not_clipped(coco):
    Image.fromarray(np.array([[0, 300, 4095]], np.uint16)).save(coco.images / "a.png")
    assert first(coco, width=3, height=1).image(1)[0, :, 0].tolist() == [0, 19, 255]


@pytest.mark.parametrize(
    ("declared", "shown", "note"),
    [
        ((1, 2), [[10], [250]], None),
        ((2, 1), [[10, 250]], "unrotated"),
        ((9, 9), [[10], [250]], "9×9"),
    ],
)
def test_exif_rotation_follows_the_declared_size(coco, declared, shown, note):
    exif = Image.Exif()
    exif[0x0112] = 6  # turn clockwise to view
    Image.fromarray(np.array([[10, 250]], np.uint8)).save(coco.images / "a.png", exif=exif)
    data = first(coco, width=declared[0], height=declared[1])

    assert data.image(1)[:, :, 0].tolist() == shown
    assert [note in said for said in data.workspace.pixel_source.load(0).notes] == [True] * bool(
        note
    )
