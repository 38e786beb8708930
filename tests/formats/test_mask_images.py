"""Masks as images: their values, legends and layouts, VOC's, and what is made of them."""

import json
import shutil
from itertools import product

import numpy as np
import pytest
from PIL import Image, ImageFilter
from pycocotools import mask as coco_mask
from scipy import ndimage

import anchorscope
from anchorscope.core.query import Query
from anchorscope.core.selection import select
from anchorscope.formats.mask_images.layout import recognise
from anchorscope.formats.mask_images.pixels import Runs
from anchorscope.formats.mask_images.regions import regions
from anchorscope.formats.opening import is_stale, open_dataset
from anchorscope.geometry.masks import Mask, cropped, read_mask
from anchorscope.render.overlay import Canvas, RenderOptions
from anchorscope.stats.view import stats_view
from anchorscope.storage.thumbnails import View

W, H = 80, 60
CAT, DOG = (8, 8, 24, 16), (48, 32, 16, 24)
PETS = [("cat", CAT), ("dog", DOG)]
RED, GREEN = (250, 50, 83), (0, 128, 0)


def drawn(cat=1, dog=2, ground=0, dtype=np.uint8):
    pixels = np.full((H, W, *np.shape(cat)), ground, dtype)
    for value, (x, y, w, h) in ((cat, CAT), (dog, DOG)):
        pixels[y : y + h, x : x + w] = value
    return pixels


def put(file, content=None):
    """Write text, a mask, or else a photo."""
    file.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        file.write_text(content)
        return
    if content is None:
        content = np.random.default_rng(0).integers(0, 256, (H, W, 3), np.uint8)
    (content if isinstance(content, Image.Image) else Image.fromarray(content)).save(file)


def with_palette(pixels, *colours):
    image = Image.fromarray(pixels)
    image.putpalette([channel for colour in colours for channel in colour])
    return image


def opened(root, *masks, suffix="png", **texts):
    for k, mask in enumerate(masks):
        put(root / f"images/{k}.jpg")
        put(root / f"masks/{k}.{suffix}", mask)
    for name, text in texts.items():
        put(root / ".".join(name.rsplit("_", 1)), text)
    return open_dataset(root).index


def objects(index):
    names = [index.category_names[row] for row in index.object_categories]
    return sorted(zip(names, map(tuple, index.boxes_xywh.tolist()), strict=True))


def codes(index):
    return sorted(index.findings["code"].to_pylist())


@pytest.mark.parametrize("seed", range(20))
def test_regions_are_scipys_connected_components(seed):
    random = np.random.default_rng(seed)
    pixels = random.integers(1, 2 + seed % 4 + 1, random.integers(1, 10, 2))
    expected = []
    for number in range(2, 6):
        parts, count = ndimage.label(pixels == number, np.ones((3, 3)))
        for part in range(1, count + 1):
            rle = coco_mask.encode(np.asfortranarray(parts == part, np.uint8))
            box = tuple(coco_mask.toBbox(rle))
            expected.append((number, rle["counts"].decode(), box, (parts == part).sum()))
    found = [(r.number, r.mask.counts, r.box_xywh, r.area) for r in regions(Runs.of(pixels.T))]
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize("seed", range(40))
def test_a_cropped_mask_is_the_part_in_its_box(seed):
    random = np.random.default_rng(seed)
    pixels = random.random(random.integers(1, 6 if seed % 2 else 70, 2)) < random.random()
    pixels = np.pad(pixels, random.integers(0, 2, (2, 2)))
    rle = coco_mask.encode(np.asfortranarray(pixels, np.uint8))
    x, y, own = read_mask(rle | {"counts": rle["counts"].decode()}, *pixels.shape).mask.cropped()
    assert (x, y, *own.shape[::-1]) == tuple(coco_mask.toBbox(rle))
    assert (own == pixels[y : y + own.shape[0], x : x + own.shape[1]]).all()


def test_masks_are_cropped_together_as_each_is_alone():
    random = np.random.default_rng(0)
    shares = [0, *random.random(30), 1, 0, 0.5, 0]
    arrays = [random.random(random.integers(1, 40, 2)) < share for share in shares]
    arrays = [np.pad(own, random.integers(0, 2, (2, 2))) for own in arrays]
    masks = [Mask.from_coco(coco_mask.encode(np.asfortranarray(own, np.uint8))) for own in arrays]
    for pixels, (x, y, own) in zip(arrays, cropped(masks), strict=True):
        assert own.sum() == pixels.sum()
        assert (own == pixels[y : y + own.shape[0], x : x + own.shape[1]]).all()


@pytest.mark.parametrize(
    "view", [View((0, 0, W, H), (240, 180)), View((19.3, 5.1, 40, 40), (27, 27))]
)
def test_a_mask_is_drawn_where_the_whole_png_would_be(tmp_path, view):
    opened(tmp_path, pixels := drawn(255, 255))
    workspace = open_dataset(tmp_path)
    plain, masked = (
        np.asarray(Canvas(workspace, 0, None, RenderOptions(layers, opacity=1), view).image)
        for layers in ((), ("masks",))
    )
    expected = view.cut(Image.fromarray(pixels), (W, H), Image.Resampling.NEAREST)
    assert ((plain != masked).any(axis=2) == np.asarray(expected).astype(bool)).all()


def test_specks_are_one_crowd_but_a_small_object_is_not(tmp_path):
    pixels = np.zeros((H, W), np.uint8)
    pixels[:30, :40] = pixels[50, 50] = pixels[55, 70:73] = 1
    pixels[40:42, 5:7] = 2
    index = opened(tmp_path, pixels)
    found = zip(index.object_categories, index.areas, index.crowd, strict=True)
    assert sorted(found) == [(0, 4, True), (0, 1200, False), (1, 4, False)]


COLOURS = drawn(RED, GREEN)
LEGENDS = [
    (drawn(), "classes_txt", "background\ncat\ndog\n"),
    (drawn(), "classes_txt", "\ufeffBG\r\ncat\r\ndog\r\n\r\n"),
    (drawn(0, 1, 2), "classes_txt", "cat\ndog\nbackground"),
    (drawn(7, 9), "labels_txt", "7: cat\n9: dog"),
    (drawn(), "_classes_csv", "Pixel Value, Class\n0, background\n1, cat\n2, dog"),
    (drawn(), "_classes_csv", 'sep=;\n"Pixel Value";"Class"\n1;"cat"\n;\n2;"dog"'),
    (drawn(), "id2label_json", '{"0": "unlabeled", "2": "dog", "1": "cat"}'),
    (drawn(300, 255, 0, np.uint16), "label2id_json", '{"cat": 300, "dog": 255}'),
    (drawn(), "objectInfo150_txt", "Idx\tRatio\tName\n1\t0.1\tcat\n2\t0.1\tdog"),
    (drawn((1, 1, 1), (2, 2, 2)), "classes_json", '["_background_", "cat", "dog"]'),
    (COLOURS, "class_dict_csv", "name,r,g,b\ncat,250, 50,83\ndog,0,128,0\nVoid,0,0,0"),
    (drawn(0, 1, 2), "class_dict_csv", "name,r,g,b\ncat,250,50,83\ndog,0,128,0\nVoid,0,0,0"),
    (COLOURS, "label_colors_txt", "250 50 83\tcat\n0 128 0\t\tdog\n0 0 0\tVoid"),
    (COLOURS, "labelmap_txt", "# label:color_rgb:parts:actions\ncat:250,50,83::\ndog:0,128,0::"),
    (
        COLOURS,
        "classes_json",
        '[{"name":"cat","color":"#FA3253"},{"name":"dog","color":[0,128,0]}]',
    ),
    (with_palette(drawn(), (0, 0, 0), RED, GREEN), "classes_txt", "bg\ncat\ndog"),
    (
        with_palette(drawn(2, 0, 1), GREEN, (0, 0, 0), RED),
        "colors_txt",
        "cat 250 50 83\ndog 0 128 0",
    ),
]


@pytest.mark.parametrize(("mask", "name", "text"), LEGENDS)
def test_a_legend_names_the_classes(tmp_path, mask, name, text):
    index = opened(tmp_path, mask, **{name: text})
    assert (index.format, objects(index), codes(index)) == ("masks", PETS, [])


@pytest.mark.parametrize(
    ("mask", "names"),
    [
        (drawn(), ["1", "2"]),
        (drawn(128, 255), ["128", "255"]),
        (drawn(1, 1000, 0, np.uint16), ["1", "1000"]),
        (COLOURS, ["#fa3253", "#008000"]),
        (drawn(1, 1), ["foreground"] * 2),
        (drawn(255, 255), ["foreground"] * 2),
        (drawn(1, 1).astype(bool), ["foreground"] * 2),
        (drawn((9, 9, 9, 255), (9, 9, 9, 255), (9, 9, 9, 0)), ["foreground"] * 2),
        (with_palette(drawn(0, 0, 1), (255, 255, 255), (0, 0, 0)), ["foreground"] * 2),
    ],
)
def test_without_a_legend_classes_go_by_their_values(tmp_path, mask, names):
    assert objects(opened(tmp_path, mask)) == sorted(zip(names, (CAT, DOG), strict=True))


@pytest.mark.parametrize(
    ("values", "said"), [((1, 2, 0), "1 as cat"), ((0, 1, 255), "0 is read as cat")]
)
def test_a_list_without_background_says_where_it_starts(tmp_path, values, said):
    index = opened(tmp_path, drawn(*values), classes_txt="cat\ndog")
    assert (objects(index), codes(index)) == (PETS, ["mask-values"])
    assert said in index.findings["message"][0].as_py()


def test_values_that_count_cells_are_instances(tmp_path):
    cells = np.arange(300, dtype=np.uint16).reshape(15, 20).repeat(4, axis=0).repeat(4, axis=1)
    index = opened(tmp_path, cells)
    assert (index.category_names, index.areas.tolist()) == (["object"], [16] * 299)


def test_a_zip_of_masks_opens(tmp_path):
    opened(tmp_path / "pets", drawn(), classes_txt="background\ncat\ndog")
    archive = shutil.make_archive(tmp_path / "pets", "zip", tmp_path / "pets")
    assert objects(open_dataset(archive).index) == PETS


def test_ones_and_white_are_one_class_where_no_mask_has_both(tmp_path):
    index = opened(tmp_path, drawn(1, 0), drawn(0, 0), drawn(0, 255), classes_txt="crack")
    assert objects(index) == [("crack", CAT), ("crack", DOG)]


def test_palettes_that_differ_go_by_colour(tmp_path):
    one = with_palette(drawn(1, 2), (0, 0, 0), RED, GREEN)
    other = with_palette(drawn(2, 1), (0, 0, 0), GREEN, RED)
    assert set(objects(opened(tmp_path, one, other))) == {("#fa3253", CAT), ("#008000", DOG)}


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("values", [(255, 255), (128, 255), ((255, 0, 0), (0, 0, 255))])
def test_noise_and_soft_edges_are_no_classes(tmp_path, suffix, values):
    mask = Image.fromarray(np.roll(drawn(*values), 1, axis=1))  # off the edges of JPEG's blocks
    mask = mask.filter(ImageFilter.GaussianBlur(1)) if suffix == "png" else mask
    index = opened(tmp_path, mask, suffix=suffix)
    assert len(index.categories) == len(set(values))
    assert "soft-masks" in codes(index)
    boxes = sorted(index.boxes_xywh[~index.crowd].tolist())
    np.testing.assert_allclose(boxes, [(9, 8, 24, 16), (49, 32, 16, 24)], atol=suffix == "jpg")


def test_thin_lines_of_several_colours_are_not_soft_edges(tmp_path):
    pixels = np.zeros((H, W, 3), np.uint8)
    pixels[10], pixels[20], pixels[30] = RED, GREEN, (0, 0, 255)
    assert opened(tmp_path, pixels).areas.tolist() == [W] * 3


def test_values_that_the_legend_lacks_are_findings(tmp_path):
    index = opened(tmp_path / "a", drawn(1, 7), classes_txt="background\ncat\ndog")
    assert (objects(index), codes(index)) == ([("7", DOG), ("cat", CAT)], ["unlisted-mask-value"])
    index = opened(tmp_path / "b", COLOURS, labelmap_txt="cat:250,50,83::")
    assert (objects(index), codes(index)) == (PETS[:1], ["unlisted-mask-value"])
    assert index.items["void_pixels"].to_pylist() == [16 * 24]


@pytest.mark.parametrize(
    "text", ["cat:250,x,83::\ndog:0,128,0::", "name,r,g,b\ncat,1,2,3\ndog,,,", ""]
)
def test_a_broken_legend_is_a_finding(tmp_path, text):
    index = opened(tmp_path, COLOURS, labelmap_txt=text)
    assert (index.category_names, codes(index)) == (
        ["#008000", "#fa3253"],
        ["mask-values", "missing-names"],
    )


def test_bad_masks_are_findings_and_the_rest_opens(tmp_path):
    put(tmp_path / "images/alone.jpg")
    index = opened(tmp_path, drawn(255, 0)[::2, ::2].copy(), "not a PNG", None)
    assert objects(index) == [("foreground", CAT)]
    assert codes(index) == ["mask-size-differs", "missing-labels", *["unreadable-file"] * 2]
    assert "40×30, but its image is 80×60" in str(index.findings["message"].to_pylist())


@pytest.mark.parametrize(
    ("image", "mask", "split"),
    [
        ("images/a.jpg", "labels/a.png", "all"),
        ("images/a.png", "annotations/A.png", "all"),
        ("a.jpg", "a_mask.png", "all"),
        ("valid/a.jpg", "valid/a_mask.png", "valid"),
        ("train/images/a.jpg", "train/masks/a.jpg.png", "train"),
        ("images/val/a.jpg", "masks/val/a_gt.tif", "val"),
        ("train_images/a.jpg", "train_masks/a_mask.gif", "train"),
        ("val/a.png", "valannot/a.png", "val"),
        ("test/a.png", "test_labels/a_L.png", "test"),
        ("img_dir/train/a.jpg", "ann_dir/train/a.png", "train"),
        ("images/training/a.jpg", "annotations/training/a.png", "training"),
        ("JPEGImages/bear/a.jpg", "Annotations/bear/a.png", "all"),
        ("JPEGImages/a.jpg", "SegmentationClass/a.png", "all"),
        ("project/data/imgs/a.jpg", "project/data/masks/mask_a.bmp", "all"),
    ],
)
def test_layouts(tmp_path, image, mask, split):
    put(tmp_path / image)
    put(tmp_path / mask, drawn(255, 0))
    for path in (tmp_path, (tmp_path / mask.replace("bear/", "")).parent):
        workspace = open_dataset(path)
        assert (objects(workspace.index), codes(workspace.index)) == ([("foreground", CAT)], [])
        assert (workspace.index.split_names, len(workspace.index.items)) == ([split], 1)
        assert workspace.pixel_source.load(0).image.size == (W, H)


def test_photos_in_a_folder_named_masks_are_not_masks(tmp_path):
    for name in ("masks/1.jpg", "masks/2.jpg", "faces/1.jpg", "faces/2.jpg", "images/1.jpg"):
        put(tmp_path / name)
    assert recognise(tmp_path, None) is None
    put(tmp_path / "masks/1.jpg", drawn(255, 0))
    assert recognise(tmp_path, None).format == "masks"


def test_cityscapes_has_instances_crowds_and_void(tmp_path):
    ids = drawn(26001, 24, 7, np.uint16)
    ids[8:24, 32:40], ids[-1] = 26002, 1
    put(tmp_path / "leftImg8bit/val/ulm/ulm_0_1_leftImg8bit.png")
    for kind, mask in (("instanceIds", ids), ("labelIds", drawn()), ("color", COLOURS)):
        put(tmp_path / f"gtFine/val/ulm/ulm_0_1_gtFine_{kind}.png", mask)
    index = open_dataset(tmp_path).index
    cars = [("car", CAT), ("car", (32, 8, 8, 16))]
    assert objects(index) == [*cars, ("person", DOG), ("road", (0, 0, W, H - 1))]
    assert index.boxes_xywh[index.crowd].tolist() == [list(DOG)]
    assert (index.items["void_pixels"].to_pylist(), codes(index)) == ([W], [])


def voc(root, boxes, classes=None, instances=None):
    listed = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
        f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
        for name, (x, y, w, h) in boxes or ()
    )
    if boxes is not None:
        size = f"<size><width>{W}</width><height>{H}</height></size>"
        put(root / "Annotations/2007_000001.xml", f"<annotation>{size}{listed}</annotation>")
    put(root / "JPEGImages/2007_000001.jpg")
    for folder, mask in (("Class", classes), ("Object", instances)):
        if mask is not None:
            put(root / f"Segmentation{folder}/2007_000001.png", mask)
    return open_dataset(root)


def touching_cats():
    """Pascal's cat is 8, and its dog 12. The top row is void."""
    classes, instances = drawn(8, 12), drawn(2, 3)
    instances[8:24, 8:16] = 1
    classes[0] = instances[0] = 255
    return classes, instances


HALVES = [("cat", (8, 8, 8, 16)), ("cat", (16, 8, 16, 16))]


def test_vocs_masks_alone_have_pascals_classes_and_instances(tmp_path):
    index = voc(tmp_path, None, *touching_cats()).index
    assert objects(index) == [*HALVES, ("dog", DOG)]


def test_vocs_instances_join_the_xml_in_any_order(tmp_path):
    boxes = [("dog", (44, 30, 24, 28)), *HALVES[::-1], ("bird", (0, 40, 9, 9))]
    workspace = voc(tmp_path, boxes, *touching_cats())
    index = workspace.index
    masks = [index.read_mask(row).mask for row in range(4)]
    assert [mask and mask.area for mask in masks] == [384, 256, 128, None]
    assert (index.format, objects(index), codes(index)) == ("voc", sorted(boxes), [])
    counts = stats_view(select(workspace, Query())).mask_pixels
    pixels = {"background": W * H - W - 768, "bird": 0, "cat": 384, "dog": 384}
    assert ({own.name: own.pixels for own in counts.classes}, counts.void) == (pixels, W)
    put(tmp_path / "SegmentationObject/2007_000001.png", drawn())
    assert is_stale(workspace)


def test_a_mask_of_classes_fills_the_boxes_and_adds_other_classes(tmp_path):
    index = voc(tmp_path, [("cat", (6, 6, 30, 20))], drawn(8, 12)).index
    assert objects(index) == [("cat", (6, 6, 30, 20)), ("dog", DOG)]
    assert index.areas.tolist() == [384, 384]
    assert codes(voc(tmp_path / "b", PETS[:1], drawn(8, 8)).index) == ["unjoined-mask"]


@pytest.mark.parametrize("format", [None, "voc"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_voc_with_masks_is_exported(tmp_path, format):
    voc(tmp_path / "in", PETS[:1], drawn(8, 12))
    anchorscope.export(anchorscope.open(tmp_path / "in"), tmp_path / "out", format=format)
    index = open_dataset(tmp_path / "out").index
    assert objects(index) == PETS
    assert bool(index.read_mask(0).mask) == (format is None)


@pytest.mark.parametrize("format", ["coco", "yolo"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_export_has_the_same_pixels(tmp_path, format):
    pixels = drawn()
    pixels[12:16, 12:20] = 0
    opened(tmp_path / "in", pixels, classes_txt="background\ncat\ndog")
    anchorscope.export(anchorscope.open(tmp_path / "in"), tmp_path / "out", format=format)
    index = open_dataset(tmp_path / "out").index
    assert (index.format, [name for name, _ in objects(index)]) == (format, ["cat", "dog"])
    for row in range(2):
        assert (index.read_mask(row).mask.decode() == (pixels == row + 1)).all()


def test_stats_give_pixels_and_weights(tmp_path):
    first, second = drawn(), drawn(1, 0)
    first[0], second[40:, :48] = 255, 1
    opened(tmp_path, first, second, id2label_json=json.dumps(["bg", "cat", "dog", "fox"]))
    workspace = open_dataset(tmp_path)
    counts = stats_view(select(workspace, Query())).mask_pixels
    assert [own.pixels for own in counts.classes] == [7408, 1728, 384, 0]
    assert (counts.total, counts.void, counts.filtered_out) == (9600, 80, 0)
    # The frequencies are 7408 / 9600, 1728 / 9600 and 384 / 4800, whose median is 0.18.
    weights = [own.median_frequency for own in counts.classes]
    assert weights == pytest.approx([0.2333, 1, 2.25, 0], abs=1e-4)
    assert counts.classes[2].enet == pytest.approx(17.069, abs=1e-3)
    assert [own.images.count for own in counts.classes[1:]] == [2, 1, 0]

    counts = stats_view(select(workspace, Query.parse("category=dog"))).mask_pixels
    assert [own.pixels for own in counts.classes] == [3952, 384, 384, 0]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{c}/{c} ({k}).png", "{c}/{c} ({k})_mask.png"),  # BUSI
        ("scans/{c}/{k}.tif", "scans/{c}/{k}_mask.tif"),
        ("test/{c}/{k}.png", "ground_truth/{c}/{k}_mask.png"),  # MVTec AD
        ("Task1_Training_Input/{c}{k}.jpg", "Task1_Training_GroundTruth/{c}{k}_segmentation.png"),
        ("DUTS-TR-Image/{c}{k}.jpg", "DUTS-TR-Mask/{c}{k}.png"),
        ("Original/{c}{k}.png", "Ground Truth/{c}{k}.png"),
        ("CXR_png/{c}{k}.png", "masks/{c}{k}_mask.png"),
        ("train_img/{c}{k}.jpg", "train_lab/{c}{k}.png"),
        ("training/images/{c}{k}_training.tif", "training/1st_manual/{c}{k}_manual1.gif"),  # DRIVE
        ("images/{c}{k}_image.png", "annotations/{c}{k}_annotation.png"),
        ("{c}/Imgs/{k}.jpg", "{c}/Imgs/{k}.png"),
    ],
)
def test_masks_are_never_taken_for_photos(tmp_path, image, mask):
    for c, k in product(["benign", "malignant"], [1, 2]):
        put(tmp_path / image.format(c=c, k=k))
        put(tmp_path / mask.format(c=c, k=k), drawn(255, 0))
    for name in ("figures/poster.jpg", "figures/poster.png"):
        put(tmp_path / name)
    index = open_dataset(tmp_path).index
    assert (len(index.items), objects(index)) == (4, [("foreground", CAT)] * 4)


@pytest.mark.parametrize("classes", [("with_mask", "without_mask"), ("Mask", "Bare")])
@pytest.mark.parametrize("pixels", [None, drawn(255, 0)])
def test_classes_that_are_named_like_masks_stay_classes(tmp_path, classes, pixels):
    for name, k in product(classes, [1, 2]):
        put(tmp_path / f"{name}/{k}.png", pixels)
    assert open_dataset(tmp_path).format == "folders"


def test_a_folder_of_images_and_masks_is_an_attribute(tmp_path):
    for name in ("benign/1", "benign/2", "malignant/3"):
        put(tmp_path / f"{name}.png")
        put(tmp_path / f"{name}_mask.png", drawn(255, 0))
    assert len(anchorscope.open(tmp_path).where("attr.folder=benign").items) == 2
