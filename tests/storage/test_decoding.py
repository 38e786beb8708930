"""Every type of image file, in every orientation and depth."""

import base64
import io
import pickle
import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pyarrow as pa
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pyarrow import parquet

import anchorscope
from anchorscope.storage.decoding import decode_image, image_size, miniature
from anchorscope.storage.files import LOCAL
from tests.formats.sidecar_samples import write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")

# Six blocks of grey, which no turn or flip maps onto themselves.
UPRIGHT = np.kron([[0, 50, 100], [150, 200, 255]], np.ones((16, 16))).astype(np.uint8)
# What a file holds for each orientation, from EXIF's table of where row 0 and column 0 belong.
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.T,
    6: UPRIGHT.T[::-1],
    7: UPRIGHT.T[::-1, ::-1],
    8: UPRIGHT.T[:, ::-1],
}
# UPRIGHT in orientation 6, written by pillow-heif 1.9.
HEIC = (
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAchtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAA"
    "AAAAAAAAADRpbG9jAAAAAERAAAIAAQAAAAAB7AABAAAAAAAAAEUAAgAAAAACMQABAAAAAAAAACQAAAA4aWluZgAAAAAA"
    "AgAAABVpbmZlAgAAAAABAABodmMxAAAAABVpbmZlAgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAABB2lwcnAAAADm"
    "aXBjbwAAAHZodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQAq"
    "QgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbq5Ka5uAhoMCAAAAMDIAAAAwAhYgABAAZEAcFzwIkAAAATY29scm5jbHgAAQAN"
    "AAaAAAAAFGlzcGUAAAAAAAAAQAAAAEAAAAAoY2xhcAAAACAAAAABAAAAMAAAAAH////gAAAAAv////AAAAACAAAAEHBp"
    "eGkAAAAAAwgICAAAAAlpcm90AwAAABlpcG1hAAAAAAAAAAEAAQaBAgMFhIYAAAAaaXJlZgAAAAAAAAAOY2RzYwACAAEA"
    "AQAAAHFtZGF0AAAAQSgBrwngIYB0pf/7OUktFv4K562f/eewKP/+hJoJL779m0g8akqKr81xAY/97G/9pwhoV+rvo66n"
    "/vT3dZO/alVgAAAABkV4aWYAAE1NACoAAAAIAAEBEgADAAAAAQAGAAAAAAAA"
)


def exif_of(orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    return exif


def chunk(kind, content):
    checksum = zlib.crc32(kind + content)
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)


def png(samples, after=b""):
    """Write (H, W, bands) as a 16-bit PNG, with other chunks after the pixels."""
    height, width, bands = samples.shape
    header = struct.pack(">IIBBBBB", width, height, 16, (0, 4, 2, 6)[bands - 1], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    pixels = chunk(b"IDAT", zlib.compress(rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + pixels + after + chunk(b"IEND", b"")


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def pillow(samples, format, **options):
    file = io.BytesIO()
    Image.fromarray(samples).save(file, format, **options)
    return file.getvalue()


def turned_file(kind, orientation):
    colour, exif = np.dstack([STORED[orientation]] * 3), exif_of(orientation)
    tag = [(274, "H", 1, orientation)]
    text = f"\nexif\n{len(exif.tobytes())}\n{exif.tobytes().hex()}\n".encode()
    return {
        "lzw": lambda: pillow(colour, "TIFF", exif=exif, compression="tiff_lzw"),
        "grey": lambda: pillow(STORED[orientation], "TIFF", exif=exif),
        "16-bit": lambda: tiff(colour * np.uint16(16), photometric="rgb", extratags=tag),
        "float": lambda: tiff(colour / 255, photometric="rgb", extratags=tag),
        "late": lambda: png(colour, chunk(b"eXIf", exif.tobytes().removeprefix(b"Exif\0\0"))),
        "text": lambda: png(colour, chunk(b"tEXt", b"Raw profile type exif\0" + text)),
    }.get(kind, lambda: pillow(colour, kind, exif=exif, quality=95))()


def file_of(folder, content):
    return LOCAL.file(str(write(folder, {"a": content}) / "a"))


def looks_like(image, grey):
    got = np.asarray(image)[:, :, 0].astype(int)
    return got.shape == grey.shape and np.abs(got - grey).mean() < 4


@pytest.mark.parametrize(
    "kind",
    ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "lzw", "grey", "16-bit", "float", "late", "text"],
)
def test_every_orientation(tmp_path, kind):
    small = np.asarray(Image.fromarray(UPRIGHT).resize((8, 8), Image.Resampling.BILINEAR))
    for orientation, stored in STORED.items():
        file = file_of(tmp_path, turned_file(kind, orientation))
        assert image_size(file) == (48, 32)
        image, notes = decode_image(file, (48, 32))
        assert (looks_like(image, UPRIGHT), notes) == (True, ()), orientation
        image, *sizes = miniature(file, 8)
        assert (looks_like(image, small), sizes) == (True, [stored.shape[::-1], (48, 32)])
        if orientation > 4:
            image, [note] = decode_image(file, (32, 48))
            assert looks_like(image, stored), orientation
            assert "shown unrotated" in note


def test_a_turned_heic(tmp_path):
    file = file_of(tmp_path, base64.b64decode(HEIC))
    assert image_size(file) == (48, 32)
    assert looks_like(decode_image(file, (48, 32))[0], UPRIGHT)
    assert looks_like(decode_image(file, (32, 48))[0], STORED[6])


def test_every_type_that_trainers_take_is_listed_and_checked(tmp_path):
    colour = np.dstack([UPRIGHT] * 3)
    kinds = {"avif": "AVIF", "jp2": "JPEG2000", "mpo": "MPO", "dng": "TIFF", "pnm": "PPM"}
    images = {suffix: pillow(colour, kind) for suffix, kind in kinds.items()}
    images |= {"HEIC": base64.b64decode(HEIC), "pfm": pillow(UPRIGHT.astype("f"), "PPM")}
    images |= {"tif": turned_file("TIFF", 8)}
    write(tmp_path, {f"images/{suffix}.{suffix}": each for suffix, each in images.items()})
    data = anchorscope.open(write(tmp_path, {f"labels/{s}.txt": "0 .5 .5 .5 .5" for s in images}))
    assert data.objects["bbox"].to_pylist() == [[12, 8, 24, 16]] * len(images)
    assert all(looks_like(data.image(item), UPRIGHT) for item in data.items["id"].to_pylist())
    found = {code for code in anchorscope.check(data)["code"].to_pylist() if "skipped" not in code}
    assert found == {"near-duplicate-image"}


def test_images_inside_parquet_are_decoded_as_files_are(tmp_path):
    contents = [turned_file(kind, 6) for kind in ("PNG", "late", "AVIF", "16-bit")]
    table = pa.table({"image": [{"bytes": each} for each in contents], "label": [0] * 4})
    parquet.write_table(table, tmp_path / "test.parquet")
    data = anchorscope.open(tmp_path)
    assert all(looks_like(data.image(f"test/{row}"), UPRIGHT) for row in range(4))


TWELVE_BITS = np.array([[[0, 300, 4095], [2048, 16, 1000]]], np.uint16)
SCALED = [[[0, 19, 255], [128, 1, 62]]]
FIVE_BANDS = np.dstack([TWELVE_BITS, np.full((1, 2, 2), 60_000, np.uint16)])
RGB = {"photometric": "rgb"}
BANDS = {"photometric": "minisblack", "planarconfig": "contig"}
PLANES = {"photometric": "minisblack", "planarconfig": "separate"}


@pytest.mark.parametrize(
    "content",
    [
        png(TWELVE_BITS),
        imagecodecs.jpeg2k_encode(TWELVE_BITS, level=0, codecformat="jp2"),
        b"P6\n# a comment\n2 1\n65535\n" + TWELVE_BITS.astype(">u2").tobytes(),
        png(np.dstack([TWELVE_BITS, [[65535, 65535]]])),
        tiff(TWELVE_BITS, **RGB),
        tiff(TWELVE_BITS, **RGB, byteorder=">", bigtiff=True),
        tiff(TWELVE_BITS, **RGB, compression="lzw", predictor=True),
        tiff(TWELVE_BITS, **RGB, tile=(16, 16), compression="zlib"),
        tiff(np.moveaxis(TWELVE_BITS, 2, 0), **RGB, planarconfig="separate"),
        tiff(np.moveaxis(FIVE_BANDS, 2, 0), **PLANES),
        tiff(np.moveaxis(np.uint8(SCALED), 2, 0), **PLANES),
        tiff(FIVE_BANDS, **BANDS),
        tiff(TWELVE_BITS.astype(np.uint32), **RGB),
        tiff((TWELVE_BITS / 4095).astype(np.float32), **RGB, compression="lzw", predictor=True),
        tiff(TWELVE_BITS * 1e-9, **RGB),
        tiff(TWELVE_BITS.astype(np.int16) - 1024, **RGB),
    ],
    ids=lambda value: str(len(value)),
)
def test_deep_colour_is_scaled_by_one_peak(tmp_path, content):
    image, notes = decode_image(file_of(tmp_path, content), (2, 1))
    assert (np.asarray(image).tolist(), notes) == (SCALED, ())


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        (png(np.array([[[0, 65535], [1000, 65535], [4000, 65535]]])), [0, 64, 255]),
        (tiff(np.float16([[0, 0.25, 1]])), [0, 64, 255]),
        (tiff(np.float64([[-40, -30, 0]])), [0, 64, 255]),
        (tiff(np.float32([[-40, -35, -20]])), [0, 64, 255]),
        (tiff(np.float32([[np.nan, 1, 4]])), [0, 64, 255]),
        (tiff(np.float32([[-9999, 1, 4]])), [0, 64, 255]),
        (tiff(np.uint16([[65535, 1, 4]]), extratags=[(42113, "s", 0, "65535")]), [0, 64, 255]),
        (tiff(np.uint16([[0, 1000, 4000]]), photometric="miniswhite"), [255, 191, 0]),
        (tiff(np.float32([[np.inf, np.nan, 0]])), [0, 0, 0]),
    ],
    ids=lambda value: str(len(value)),
)
def test_deep_grey(tmp_path, content, shown):
    assert (
        np.asarray(decode_image(file_of(tmp_path, content), (3, 1))[0])[0, :, 1].tolist() == shown
    )


WITHOUT_IMAGECODECS = """
import pickle, sys
sys.modules["imagecodecs"] = None
from anchorscope import DatasetError
from anchorscope.storage.decoding import decode_image
from anchorscope.storage.files import LOCAL

def decoded(path):
    try:
        return decode_image(LOCAL.file(path), (37, 41))[0].tobytes()
    except DatasetError as error:
        return str(error)

pickle.dump(list(map(decoded, sys.argv[1:])), sys.stdout.buffer)
"""


def tiff_of_12_bits(samples):
    """Only the newest tifffile and imagecodecs can pack the bits themselves."""
    bits = (samples[..., None] >> np.arange(12)[::-1] & 1).reshape(len(samples), -1)
    file = io.BytesIO(tiff(np.packbits(bits, axis=1), metadata=None))
    with tifffile.TiffFile(file, mode="r+") as opened:
        tags = opened.pages.first.tags
        tags["ImageWidth"].overwrite(samples.shape[1])
        tags["BitsPerSample"].overwrite(12)
    return file.getvalue()


def test_only_rare_files_need_the_codecs_extra(tmp_path):
    samples = np.random.default_rng(0).integers(1, 4096, (41, 37, 5), np.uint16)
    samples[0, 0] = 4095
    colour = samples[..., :3].copy()
    layouts = [
        (samples[..., 0], {}),
        (colour, RGB | {"rowsperstrip": 7}),
        (colour, RGB | {"tile": (16, 32), "byteorder": ">"}),
        (samples, BANDS),
        (np.moveaxis(samples, 2, 0), PLANES | {"rowsperstrip": 7}),
    ]
    usual = [
        tiff(own.astype(kind), **options, compression=compression, predictor=predictor)
        for own, options in layouts
        for kind in ("u2", "i2", "f4", "f8")
        for compression in ("lzw", "zlib", "zstd", "packbits")
        for predictor in (False, True)
    ]
    usual += [png(samples[..., :bands]) for bands in (1, 2, 3, 4)]
    usual.append(tiff_of_12_bits(samples[..., 0]))
    rare = [
        imagecodecs.jpeg2k_encode(colour, level=0, codecformat="jp2"),
        tiff(colour, **RGB, compression="lerc"),
        tiff(colour, **RGB, compression="jpeg", bitspersample=12),
    ]
    files = {str(number): content for number, content in enumerate([*usual, *rare])}
    write(tmp_path, files)
    paths = [tmp_path / name for name in files]
    command = [sys.executable, "-c", WITHOUT_IMAGECODECS, *paths]
    found = pickle.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    scaled = np.rint(colour / 4095 * 255).astype(np.uint8)
    expected = scaled.tobytes(), scaled[..., [0, 0, 0]].tobytes()
    assert {own[-200:] for own in found[: len(usual)] if own not in expected} == set()
    for path, said in zip(paths[len(usual) :], found[len(usual) :], strict=True):
        assert said.endswith("needs the codecs extra. Install it with: pip install imagecodecs")
        assert decode_image(LOCAL.file(str(path)), (37, 41))[0].size == (37, 41)


def test_deep_transparency_is_noted(tmp_path):
    clear = np.dstack([TWELVE_BITS, np.uint16([[65535, 0]])])
    for content in (png(clear), tiff(clear, **RGB)):
        image, [note] = decode_image(file_of(tmp_path, content), (2, 1))
        assert (np.asarray(image).tolist(), "transparency" in note) == (SCALED, True)


@given(st.sampled_from(["AVIF", "16-bit", "float", "late", "heic"]), st.floats(0, 0.9))
def test_a_file_that_is_cut_off_is_named(tmp_path_factory, kind, share):
    content = base64.b64decode(HEIC) if kind == "heic" else turned_file(kind, 1)
    cut = int(len(content) * share * (0.7 if kind == "late" else 1))
    file = file_of(tmp_path_factory.mktemp("cut"), content[:cut])
    with pytest.raises(anchorscope.DatasetError, match=r"^a .*Replace it"):
        decode_image(file, (48, 32))
