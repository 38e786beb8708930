"""A dataset at a URL is the same as its files on disk."""

import json
import shutil
import zipfile

import numpy as np
import pytest

import anchorscope
from anchorscope.browse.overview import notices
from anchorscope.formats.remote import mirroring
from anchorscope.storage.remote import mirror
from tests.coco_samples import add_captions, add_keypoints, add_panoptic, beside
from tests.formats.classification import containers
from tests.formats.sidecar_samples import image, write
from tests.formats.test_mask_images import drawn, put
from tests.samples import CocoFolder, write_cifar, write_mnist
from tests.storage.test_decoding import chunk, exif_of, png

BOX = "0 0.5 0.5 0.2 0.4\n"
XML = (
    "<annotation>{}<object><name>dog</name><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>30</xmax>"
    "<ymax>40</ymax></bndbox></object></annotation>"
)


def coco(root):
    """With two companions, one broken; an alternative; an image of each fault; an odd name."""
    own = CocoFolder(root)
    add_keypoints(own)
    add_panoptic(own)
    images = own.document["images"]
    images[0]["file_name"] = "C:\\old\\a.png"
    del images[1]["width"]
    images += [
        images[3] | {"id": k, "file_name": n} for k, n in ((5, "no.png"), (6, "é #?+%20.jpg"))
    ]
    own.write()
    write(own.file.parent, {"captions_val2017.json": "{"})
    write(own.images, {"c.png": "no image", "é #?+%20.jpg": None})


def yolo(root):
    files = {f"images/train/{k}.jpg": image((50 + k, 40)) for k in range(4)}
    files |= {f"labels/train/{k}.txt": BOX * k for k in range(5)}
    files |= {"images/val/turned.jpg": image(orientation=6), "labels/val/turned.txt": "bad line"}
    files |= {"images/val/broken.jpg": b"", "labels/val/broken.txt": BOX}
    write(root, files | {"data.yaml": "train: images/train\nval: images/val\nnames: [dog]"})


def voc(root):
    size = "<size><width>200</width><height>100</height></size>"
    files = {"Annotations/a.xml": XML.format(size), "Annotations/b.xml": XML.format("")}
    files |= {f"JPEGImages/{name}.jpg": None for name in "abc"}
    write(
        root / "VOC2007", files | {"ImageSets/Main/train.txt": "a", "ImageSets/Main/val.txt": "b"}
    )


def folders(root):
    names = [f"{split}/{label}/1.jpg" for split in ("train", "val") for label in ("cat", "dog")]
    write(root, {name: image((30 + k, 20)) for k, name in enumerate(names)})


def npz(root):
    root.mkdir()
    np.savez(root / "mnist.npz", x_test=containers.images(shape=(28, 28)), y_test=np.arange(6))


def parquet(root):
    file = root / "plain_text" / "test-00000-of-00001.parquet"
    containers.write_parquet(file, containers.images(), label=list(range(6)))


def masks(root):
    for k in range(4):
        put(root / f"images/{k}.jpg")
        put(root / f"masks/{k}.png", drawn(1, k))
    write(root, {"classes.txt": "background\ncat\ndog\nfox"})


CASES = [
    (coco, ""),
    (coco, "annotations/panoptic_val2017.json"),
    (yolo, ""),
    (yolo, "labels/train"),
    (voc, ""),
    pytest.param(masks, "", marks=pytest.mark.filterwarnings("ignore:This has the format coco")),
    (folders, ""),
    (write_mnist, ""),
    (lambda root: write_cifar(root / "test_batch.bin", [3, 1]), ""),
    (npz, ""),
    (parquet, ""),
]


def everything(data, zip_file):
    tables = [data.items, data.objects, data.categories, anchorscope.check(data)]
    masks = [data.index.read_mask(row) for row in range(len(data.objects))]
    with zipfile.ZipFile(anchorscope.export(data, zip_file)[0]) as archive:
        exported = {name: archive.read(name) for name in archive.namelist() if "npz" not in name}
    return (
        (data.name, data.format, notices(data.workspace)),
        [table.to_pylist() for table in tables],
        [(each.mask and each.mask.rle, each.problems) for each in masks],
        data.image(data.items["id"][0].as_py()).tolist(),
        exported,
    )


@pytest.mark.filterwarnings("ignore:.*(image|PNG|image)")  # the notes of an export
@pytest.mark.parametrize(("make", "part"), CASES)
def test_all_is_as_on_disk(bucket, tmp_path, monkeypatch, make, part):
    monkeypatch.setattr(mirror, "END_BYTES", 1024)  # so that these files count as large
    monkeypatch.setattr(mirror, "PART_BYTES", 8192)
    monkeypatch.setattr(mirroring, "_SAMPLES", 2)
    bucket.server.page = 4
    make(root := tmp_path / "pets")
    url = bucket.upload(root)
    expected = everything(anchorscope.open(root / part), tmp_path / "local.zip")
    assert everything(anchorscope.open(f"{url}/{part}"), tmp_path / "remote.zip") == expected

    bucket.forget()
    anchorscope.open(f"{url}/{part}")
    assert bucket.asked("GET PART") == []


def test_local_annotations_take_remote_images(bucket, tmp_path):
    yolo(root := tmp_path / "pets")
    url = bucket.upload(root / "images")
    (root / "data.yaml").unlink()
    expected = anchorscope.open(root, images=(root / "images").rename(tmp_path / "images"))
    data = anchorscope.open(root, images=url)
    assert (len(data.objects), data.objects, data.items) == (11, expected.objects, expected.items)
    assert data.image("train/3").shape == (40, 53, 3)


def test_only_the_files_that_are_read_are_fetched(bucket, coco):
    add_captions(coco)
    beside(coco, "stuff", annotations=[], padding="x" * 400_000)
    write(coco.root, {"labels/val2017/a.txt": BOX, "weights.pth": "weights"})
    anchorscope.open(bucket.upload(coco.root))
    assert [key.rpartition("/")[2] for key in bucket.asked("GET")] == [
        "captions_val2017.json",
        "instances_val2017.json",
    ]
    assert bucket.asked("PART") == ["pets/annotations/stuff_val2017.json"] * 2


def test_a_crowded_folder_is_listed_only_by_a_check(bucket):
    """The annotations lie past the first page of names."""
    names = [f"{k:04}.jpg" for k in range(1010)]
    for name in names:
        bucket.put(f"big/train/{name}", image())
    images = [{"id": n, "file_name": n, "width": 200, "height": 100} for n in names[-30:]]
    bucket.put("big/train/_annotations.coco.json", json.dumps({"images": images}))
    data = anchorscope.open(f"{bucket.url}/big")
    assert (len(data), notices(data.workspace)) == (30, [])
    assert (bucket.asked("LIST"), bucket.asked("GET PART", "jpg")) == (["big/", "big/train/"], [])

    bucket.forget()
    assert set(anchorscope.check(data)["code"].to_pylist()) == {"duplicate-image"}
    assert (bucket.asked("LIST"), bucket.asked("HEAD")) == (["big/train/"] * 2, [])


def test_an_image_is_measured_by_its_header(bucket):
    for label in ("cat", "dog"):
        bucket.put(f"pets/{label}/1.jpg", image((640, 480)) + bytes(200_000))
    data = anchorscope.open(f"{bucket.url}/pets")
    assert data.items["width"].to_pylist() == [640, 640]
    assert [r.size // 1024 for r in bucket.server.requests if r.key.endswith("jpg")] == [16, 16]


def test_a_web_server_needs_no_listing(bucket, coco):
    add_captions(coco)
    bucket.upload(coco.root)
    file = f"{bucket.web}/pets/annotations/{coco.file.name}"
    for images in (f"{bucket.web}/pets/val2017", None):
        data = anchorscope.open(file, images=images)
        assert data.items == coco.open().items
        assert anchorscope.check(data) == anchorscope.check(coco.open())
    assert bucket.asked("LIST") == []


def test_any_protocol_of_fsspec(coco, tmp_path, own_home):
    archive = shutil.make_archive(tmp_path / "all", "zip", tmp_path, "pets")
    for url in (f"zip://pets::{archive}", coco.root.as_uri()):
        data = anchorscope.open(url)
        assert (data.objects, data.image(1).shape) == (coco.open().objects, (160, 200, 3))


def test_a_turned_png_is_measured_by_its_two_ends(bucket):
    noise = np.random.default_rng(0).integers(0, 65536, (300, 200, 3))
    turned = png(noise, chunk(b"eXIf", exif_of(6).tobytes().removeprefix(b"Exif\0\0")))
    for label in ("cat", "dog"):
        bucket.put(f"pets/{label}/1.png", turned)
    assert anchorscope.open(f"{bucket.url}/pets").items["width"].to_pylist() == [300, 300]
    assert sum(r.size for r in bucket.server.requests if r.key.endswith("png")) < len(turned) / 2


def test_a_crowded_splits_file_is_found_by_another_splits_name(bucket):
    document = json.dumps({"images": [{"id": 1, "file_name": "0.jpg", "width": 9, "height": 9}]})
    for number in range(1001):
        bucket.put(f"big/train/{number}.jpg", "")
    for split in ("train", "val"):
        bucket.put(f"big/{split}/pets_{split}.json", document)
    assert anchorscope.open(f"{bucket.url}/big").index.split_names == ["train", "val"]


def test_an_export_does_not_take_its_datasets_place(bucket, tmp_path):
    voc(tmp_path)
    root = tmp_path / "VOC2007"
    anchorscope.export(anchorscope.open(root).where("id=a"), root / "annotations.json")
    data = anchorscope.open(bucket.upload(root))
    assert (data.format, len(data)) == ("voc", 3)


def test_a_crowded_split_is_not_lost_when_its_file_has_an_unusual_name(bucket):
    document = json.dumps({"images": [{"id": 1, "file_name": "0.jpg", "width": 9, "height": 9}]})
    for key in ("val/0.jpg", *(f"train/{number}.jpg" for number in range(1001))):
        bucket.put(f"big/{key}", "")
    for key in ("train/final.json", "val/reviewed.json"):
        bucket.put(f"big/{key}", document)
    for pages in (3, 1):  # the second opening asks for the file by its name
        bucket.forget()
        assert anchorscope.open(f"{bucket.url}/big").index.split_names == ["train", "val"]
        assert len(bucket.asked("LIST", "train")) == pages
