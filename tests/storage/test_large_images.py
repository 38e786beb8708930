"""Large images, whose limits are lowered here, against Pillow's decoding of the whole."""

import io
import tracemalloc
from contextlib import nullcontext

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from anchorscope.storage import decoding, high_depth, large_images
from anchorscope.storage.files import LOCAL
from anchorscope.storage.large_images import ImageOnDisk, open_image
from tests.storage.test_decoding import exif_of, file_of, png, tiff

NOISE = np.random.default_rng(0).integers(0, 256, (61, 83, 3), np.uint8)


@pytest.fixture(autouse=True)
def _low_limits(monkeypatch):
    for module in (decoding, large_images):
        monkeypatch.setattr(module, "LARGE_PIXELS", 2000)
        monkeypatch.setattr(module, "STRIP_PIXELS", 500)
    monkeypatch.setattr(large_images, "WHOLE_PIXELS", 1000)
    monkeypatch.setattr(high_depth, "STRIP_PIXELS", 500)
    monkeypatch.setattr(high_depth, "_MOST_HELD_BYTES", 1000)


def written(tmp_path, name, image=None, **options):
    (image or Image.fromarray(NOISE)).save(tmp_path / name, **options)
    return LOCAL.file(str(tmp_path / name))


def whole(image):
    size_wh = image.width, image.height
    return np.asarray(image.resize(size_wh, Image.Resampling.NEAREST, (0, 0, *size_wh)))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_the_pixels_on_disk_are_upright_and_exact(tmp_path, name, orientation):
    file = written(tmp_path, name, exif=exif_of(orientation))
    with Image.open(io.BytesIO((tmp_path / name).read_bytes())) as stored:
        expected = ImageOps.exif_transpose(stored)
    image, notes = open_image(file, expected.size)
    assert (type(image), notes) == (ImageOnDisk, ())
    assert np.array_equal(whole(image), expected)


@pytest.mark.parametrize("layout", [{"rowsperstrip": 7}, {"tile": (16, 32), "predictor": True}])
@pytest.mark.parametrize("compression", ["lzw", "zlib", "packbits"])
def test_a_compressed_tiff_is_read_in_parts(tmp_path, layout, compression):
    turned = [(0x112, "H", 1, 6, True)]
    tifffile.imwrite(tmp_path / "a.tif", NOISE, compression=compression, extratags=turned, **layout)
    image, _ = open_image(LOCAL.file(str(tmp_path / "a.tif")), (61, 83))
    assert np.array_equal(whole(image), np.rot90(NOISE, -1))


def test_sixteen_bits_have_one_scale_in_all_strips(tmp_path):
    samples = np.repeat(np.arange(61, dtype=np.uint16) * 50, 83).reshape(61, 83)
    image, _ = open_image(written(tmp_path, "a.png", Image.fromarray(samples)), (83, 61))
    assert abs(whole(image)[:, 0, 0] - np.arange(61) * 255 / 60).max() <= 0.5


DEEP = {
    "one strip": lambda own: tiff(own, photometric="rgb"),
    "big-endian": lambda own: tiff(own, photometric="rgb", byteorder=">"),
    "strips": lambda own: tiff(own, photometric="rgb", compression="zlib", rowsperstrip=7),
    "tiles": lambda own: tiff(own, photometric="rgb", compression="lzw", tile=(16, 32)),
    "ppm": lambda own: b"P6 %d %d 65535\n" % own.shape[1::-1] + own.astype(">u2").tobytes(),
    "png": png,
}


@pytest.mark.parametrize("kind", DEEP)
def test_deep_colour_is_decoded_without_holding_all_its_samples(tmp_path, kind):
    expected = np.tile(NOISE // 2, (8, 8, 1))
    expected[-1, -1] = 255  # only the last part has the peak
    samples = expected.astype(np.uint16) * 13
    file, size_wh = file_of(tmp_path, DEEP[kind](samples)), samples.shape[1::-1]
    assert np.array_equal(whole(open_image(file, size_wh)[0]), expected)

    tracemalloc.start()  # it sees numpy's arrays, and not Pillow's image
    decoding.decode_image(file, size_wh)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 0.7 * samples.nbytes  # a PNG's high bytes are half


@pytest.mark.parametrize(("name", "least"), [("a.png", 4), ("a.avif", 10), ("a.webp", 16)])
def test_a_decoder_reserves_what_it_holds_beside_its_result(tmp_path, monkeypatch, name, least):
    """libwebp keeps two canvases, and Pillow copies one twice."""
    asked = []
    monkeypatch.setattr(decoding, "reserved", lambda nbytes: nullcontext(asked.append(nbytes)))
    decoding.decode_image(written(tmp_path, name), (83, 61))
    assert least <= asked[0] / (83 * 61) <= least + 1


@pytest.mark.parametrize("resampling", [Image.Resampling.BILINEAR, Image.Resampling.LANCZOS])
@pytest.mark.parametrize("size_wh", [(9, 7), (40, 50), (200, 170)])
@pytest.mark.parametrize("box", [(0, 0, 83, 61), (20.5, 11.25, 70, 58.5)])
def test_resizing_in_strips_leaves_no_seam(tmp_path, resampling, size_wh, box):
    dull = Image.fromarray(NOISE // 3 + 85)  # Pillow clips between its passes, whose order varies
    image, _ = open_image(written(tmp_path, "a.png", dull), (83, 61))
    expected = np.asarray(dull.resize(size_wh, resampling, box), int)
    assert abs(np.asarray(image.resize(size_wh, resampling, box)) - expected).max() <= 2


def test_it_is_decoded_once_until_its_file_changes(tmp_path):
    file = written(tmp_path, "a.png")
    assert open_image(file, (83, 61))[0] is open_image(file, (83, 61), scale=0.1)[0]
    changed = written(tmp_path, "a.png", Image.new("RGB", (83, 61), "red"))
    assert (whole(open_image(changed, (83, 61))[0]) == (255, 0, 0)).all()


def test_without_a_cache_it_stays_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(large_images, "cache_folder", lambda: tmp_path / "absent")
    assert np.array_equal(open_image(written(tmp_path, "a.png"), (83, 61))[0], NOISE)


def test_a_small_scale_gives_a_reduced_image(tmp_path):
    image, _ = decoding.decode_image(written(tmp_path, "a.png"), (83, 61), scale=0.3)
    assert image.size == (28, 21)  # a third, which is the least that is still 0.3
    assert np.allclose(image.getpixel((0, 0)), NOISE[:3, :3].mean(axis=(0, 1)), atol=1)
