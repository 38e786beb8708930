"""The pass over the pixels."""

import io
import json

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

import anchorscope
from anchorscope.checks import scan
from anchorscope.checks.report import look_again, report_on
from tests.samples import idx_bytes, write_mnist


def scene(seed, size=(200, 160)):
    cells = np.random.default_rng(seed).integers(20, 210, (6, 8, 3), np.uint8)
    return Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC)


def write_splits(root, **splits):
    """Each split is {file name: image}."""
    for split, images in splits.items():
        (root / split).mkdir(parents=True)
        for name, image in images.items():
            image.save(root / split / name, quality=30)
        records = [
            {"id": f"{split}-{name}", "file_name": name, "width": p.width, "height": p.height}
            for name, p in images.items()
        ]
        (root / split / "_annotations.coco.json").write_text(json.dumps({"images": records}))
    return anchorscope.open(root)


def found(data, *more):
    table = report_on(data.workspace, "images").table.select(["code", "item", *more])
    return [tuple(row.values()) for row in table.to_pylist()]


@pytest.fixture
def varied(coco):
    for seed, name in enumerate("abcd"):
        scene(seed).save(coco.images / f"{name}.png")
    return coco


def test_missing_corrupt_and_wrongly_sized_files(varied):
    whole = io.BytesIO()
    scene(9).save(whole, "JPEG", quality=95)
    (varied.images / "a.png").unlink()
    (varied.images / "b.png").write_bytes(whole.getvalue()[:-1500])
    scene(2, (100, 80)).save(varied.images / "c.png")
    turned = Image.Exif()
    turned[0x112] = 6
    scene(3).save(varied.images / "d.png", exif=turned)
    assert found(varied.open(), "severity") == [
        ("corrupt-image", "2", "error"),
        ("missing-image", "1", "error"),
        ("wrong-size", "3", "error"),
        ("rotated-image", "4", "warning"),
    ]
    varied.document["images"][3].update(width=160, height=200)
    assert "rotated-image" not in dict(found(varied.open()))


def test_an_image_past_the_limit_is_refused_by_its_header(varied):
    (varied.images / "a.png").write_bytes(b"P5 20000 20000 255 ")
    [(code, _, message)] = found(varied.open(), "message")
    assert (code, "past the limit of about 170 megapixels" in message) == ("corrupt-image", True)


def test_annotations_alone_get_one_warning(worked):
    kinds = found(worked, "severity")
    assert [kind for kind in kinds if "images" in kind[0]] == [
        ("images-not-found", None, "warning")
    ]
    # The finding is about no one image, but the filter must know it.
    assert len(worked.where("finding=images-not-found")) == 0


def test_copies_and_leaks(tmp_path):
    moved = scene(5)
    moved.paste((255, 255, 255), (90, 70, 105, 85))
    train = {f"{k}.png": scene(k) for k in range(8)} | {
        "same.png": scene(0),
        "small.jpg": scene(1, (100, 100)),
        "bright.png": ImageEnhance.Brightness(scene(2)).enhance(1.15),
        "grey.png": scene(3).convert("L"),
        "moved.png": moved,
        "black.png": Image.new("RGB", (50, 50)),
        "white.png": Image.new("RGB", (50, 50), "white"),
        "red.png": ImageOps.colorize(scene(8).convert("L"), "black", "red"),
        "blue.png": ImageOps.colorize(scene(8).convert("L"), "black", "#0060ff"),
    }
    val = {"x.png": scene(0), "y.jpg": ImageOps.mirror(scene(4)), "z.png": scene(20)}
    data = write_splits(tmp_path, train=train, val=val, trainval={"t.png": scene(6)})
    assert found(data, "other_item") == [
        ("duplicate-image", "train-same.png", "train-0.png"),
        ("leaked-image", "val-x.png", "train-0.png"),
        ("leaked-image", "val-y.jpg", "train-4.png"),
        ("near-duplicate-image", "train-small.jpg", "train-1.png"),
        ("near-duplicate-image", "train-bright.png", "train-2.png"),
        ("near-duplicate-image", "train-grey.png", "train-3.png"),
    ]
    assert "This val image is a mirrored copy of 4.png in train." in found(data, "message")[2][2]


@pytest.mark.parametrize(
    ("turn", "kind"),
    [
        (Image.Transpose.FLIP_TOP_BOTTOM, "a vertically flipped copy"),
        (Image.Transpose.ROTATE_90, "a turned copy"),
        (Image.Transpose.ROTATE_180, "an upside-down copy"),
        (Image.Transpose.ROTATE_270, "a turned copy"),
        (Image.Transpose.TRANSPOSE, "a turned and mirrored copy"),
        (Image.Transpose.TRANSVERSE, "a turned and mirrored copy"),
    ],
)
def test_a_turned_copy_in_another_split_is_a_leak(tmp_path, turn, kind):
    train = {f"{k}.png": scene(k) for k in range(4)}
    data = write_splits(tmp_path, train=train, val={"x.jpg": scene(2).transpose(turn)})
    [(code, item, message)] = found(data, "message")
    assert (code, item) == ("leaked-image", "val-x.jpg")
    assert f"is {kind} of 2.png in train." in message


def test_roboflows_copies_of_a_photo_in_two_splits(tmp_path):
    def name(photo, copy):
        return f"{photo}_jpg.rf.{copy:032x}.png"

    train = {name("a", 1): scene(1), name("a", 2): scene(2), name("b", 3): scene(3)}
    val = {name("a", 4): scene(4), name("b", 5): scene(3), name("ab", 6): scene(6)}
    leaks = found(write_splits(tmp_path, train=train, val=val), "other_item", "message")
    assert [leak[:3] for leak in leaks] == [
        ("leaked-image", f"val-{name('a', 4)}", f"train-{name('a', 1)}"),
        ("leaked-image", f"val-{name('b', 5)}", f"train-{name('b', 3)}"),
    ]
    assert "copies of one photo, a_jpg" in leaks[0][3]
    assert "an exact copy" in leaks[1][3]  # the pixels are surer than the name


def test_array_copies_tell_of_their_labels(tmp_path):
    pixels, _ = write_mnist(tmp_path, "train-")  # labelled 0, 1, 2, 0, 1, 2
    write_mnist(tmp_path, count=2)
    (tmp_path / "t10k-images-idx3-ubyte").write_bytes(idx_bytes(pixels[[3, 5]]))
    same, other = found(anchorscope.open(tmp_path), "other_item", "message")
    assert same[:3] == ("leaked-image", "test/0", "train/3")
    assert "labels" not in same[3]
    assert "Their labels differ: 1 and 2." in other[3]


def test_near_copies_of_cifar_photos_are_found(shared, tmp_path):
    """Each of 300 CIFAR images comes again, compressed as a JPEG."""
    pixels = np.array(anchorscope.open(shared / "cifar10").index.pixels)
    copies = []
    for image in pixels[:300]:
        Image.fromarray(image).save(buffer := io.BytesIO(), "JPEG", quality=85)
        copies.append(np.array(Image.open(buffer)))
    planes = np.concatenate([pixels, copies]).transpose(0, 3, 1, 2).reshape(1800, -1)
    (tmp_path / "test_batch.bin").write_bytes(np.insert(planes, 0, 0, axis=1).tobytes())
    pairs = {row[1:] for row in found(anchorscope.open(tmp_path), "other_item") if row[2]}
    assert pairs <= {(f"test/{1500 + k}", f"test/{k}") for k in range(300)}
    assert len(pairs) > 290


def test_a_later_pass_decodes_only_what_changed(varied, monkeypatch):
    decoded, miniature = [], scan.miniature
    monkeypatch.setattr(
        scan, "miniature", lambda f, side: decoded.append(f.name) or miniature(f, side)
    )
    data = varied.open()
    assert (found(data), len(decoded)) == ([], 4)
    scene(0).save(varied.images / "c.png")
    look_again(data.workspace)
    assert (found(data), decoded[4:]) == ([("duplicate-image", "3")], ["c.png"])


def test_a_stopped_pass_goes_on_where_it_was(varied, monkeypatch):
    def stop(step, done):
        if step == "looking at images":
            raise KeyboardInterrupt

    monkeypatch.setattr(scan, "_CHUNK_FILES", 1)
    data = varied.open()
    with pytest.raises(KeyboardInterrupt):
        report_on(data.workspace, "images", stop)
    chunks, look = [], scan.scan_files
    monkeypatch.setattr(scan, "scan_files", lambda files: chunks.append(files) or look(files))
    assert (found(data), len(chunks)) == ([], 3)


@pytest.mark.parametrize("name", ["coco-mini", "coco-boxes", "cifar100", "exports/roboflow-coco"])
def test_real_data_has_no_error_and_no_copy(shared, name):
    report = report_on(anchorscope.open(shared / name).workspace, "images")
    assert report.counts["error"] == 0
    assert report.counts["warning"] <= 1
    assert not len(report.of_kinds(["near-duplicate-image", "duplicate-image", "leaked-image"]))
