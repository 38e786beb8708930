import gzip
import io
import os
import pickle
import random
import shutil
import struct
import subprocess
import sys
import tarfile
import zipfile

import pytest

import anchorscope
from anchorscope import DatasetError
from anchorscope.browse.overview import notices
from anchorscope.errors import AnchorscopeError
from anchorscope.formats import archives, unpacking
from anchorscope.formats.opening import is_stale, open_dataset
from anchorscope.storage.cache import cache_folder
from tests.formats.small_datasets import LABELS, write_dataset

KINDS = {".zip": "zip", ".tar": "tar", ".tar.gz": "gztar", ".tar.xz": "xztar"}


def packed(folder, suffix=".zip", wrapped=False):
    """Pack a folder, and remove it."""
    where = (folder.parent, folder.name) if wrapped else (folder,)
    shutil.make_archive(folder, KINDS[suffix], *where)
    shutil.rmtree(folder)
    return folder.with_name(folder.name + suffix)


def zipped(folder, rename=lambda name: name, **more):
    with zipfile.ZipFile(archive := folder.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as own:
        for file in sorted(each for each in folder.rglob("*") if each.is_file()):
            own.writestr(rename(file.relative_to(folder).as_posix()), file.read_bytes())
        for name, content in more.items():
            own.writestr(name, content)
    return archive


def contents(data):
    pixels = [data.image(item).tobytes() for item in data.items["id"].to_pylist()]
    tables = (data.items, data.objects, data.findings)
    return data.name, data.workspace.format, pixels, [table.to_pylist() for table in tables]


def refusal(*arguments, **options):
    with pytest.raises(DatasetError) as error:
        anchorscope.open(*arguments, **options)
    assert str(cache_folder()) not in str(error.value)
    return str(error.value)


@pytest.mark.parametrize(
    ("format", "suffix"),
    [*((each, ".zip") for each in (*LABELS, "folders", "images")), *(("yolo", e) for e in KINDS)],
)
def test_an_archive_opens_as_its_folder_does(tmp_path, format, suffix):
    folder = write_dataset(tmp_path / "pets", format)
    expected = contents(anchorscope.open(folder))
    archive = packed(folder, suffix, wrapped=format in ("coco", "voc", "folders"))
    for _ in ("filled", "resumed"):
        assert contents(anchorscope.open(archive)) == expected


@pytest.mark.parametrize("suffix", [".zip", ".tar"])
def test_images_are_read_in_place_and_the_directory_only_once(coco, suffix, monkeypatch, own_home):
    data = anchorscope.open(archive := packed(coco.root, suffix))
    monkeypatch.setattr(zipfile.ZipFile, "__init__", None)
    assert anchorscope.open(archive).image(1).shape == data.image(2).shape == (160, 200, 3)
    assert [file.stat().st_size for file in (cache_folder() / "archives").rglob("*.png")] == [0] * 4


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("format", ["coco", "yolo", "voc", "via"])
def test_the_images_may_be_an_archive_of_their_own(tmp_path, format, wrapped):
    folder = write_dataset(tmp_path / "pets", format)
    images = packed((folder / "images").rename(tmp_path / "shots"), wrapped=wrapped)
    data = anchorscope.open(folder, images=images)
    assert [data.image(k).shape for k in data.items["id"].to_pylist()] == [(100, 100, 3)] * 3
    assert len(data.objects) == 3
    assert notices(data.workspace) == []


def test_cocos_two_downloads_open_together_by_a_path_inside_one(coco):
    shutil.copy(coco.file, coco.file.with_name("instances_train2017.json"))
    labels, images = (packed(each, wrapped=True) for each in (coco.file.parent, coco.images))
    data = anchorscope.open(labels / "annotations" / coco.file.name, images=images)
    assert (len(data), data.image(1).shape) == (4, (160, 200, 3))
    assert refusal(labels / "none.json").startswith(f"{labels / 'none.json'}: there is no such")


def test_backslashes_and_what_macos_adds_make_no_difference(coco):
    expected = contents(anchorscope.open(coco.root))
    clutter = {"__MACOSX/pets/annotations/._instances_val2017.json": b"\0\5", "pets\\empty\\": b""}
    archive = zipped(coco.root, lambda name: f"pets/{name}".replace("/", "\\"), **clutter)
    assert contents(anchorscope.open(archive)) == expected


@pytest.mark.parametrize(
    ("raw", "name", "is_told"), [("é".encode(), "é.jpg", False), (b"\x82t", "ét.jpg", True)]
)
def test_names_without_the_flag_for_utf8(tmp_path, raw, name, is_told):
    archive = zipped(write_dataset(tmp_path / "pets", "images"), lambda n: n.replace("a", "QQ"))
    archive.write_bytes(archive.read_bytes().replace(b"QQ.jpg", raw + b".jpg"))
    data = anchorscope.open(archive)
    assert name in data.items["file_name"].to_pylist()
    assert data.image(name[:-4]).shape == (100, 100, 3)
    assert any("not named in UTF-8" in each for each in notices(data.workspace)) == is_told


def test_links_and_paths_that_climb_are_left_out(coco, tmp_path, own_home):
    (outside := tmp_path / "outside").mkdir()
    with tarfile.open(archive := tmp_path / "pets.tar", "w") as tar:
        link = tarfile.TarInfo("out")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        tar.addfile(link)
        for name in ("out/a.txt", "../../../../../a.txt", f"{outside}/b.txt"):
            tar.addfile(tarfile.TarInfo(name), io.BytesIO())
        tar.add(coco.root, ".")
    data = anchorscope.open(archive)
    assert "2 files (out, ../../../../../a.txt) are left out" in notices(data.workspace)[0]
    assert len(data) == 4
    assert not os.listdir(outside)  # noqa: PTH208
    assert [file.parent.name for file in cache_folder().parent.rglob("a.txt")] == ["out"]
    assert not any(file.is_symlink() for file in cache_folder().rglob("*"))


def test_a_password_is_refused(coco):
    content = bytearray((archive := zipped(coco.root)).read_bytes())
    content[content.index(b"PK\1\2") + 8] |= 1
    archive.write_bytes(content)
    assert f"{archive}: annotations/{coco.file.name} is protected by a password" in refusal(archive)


@pytest.mark.parametrize("suffix", KINDS)
def test_a_cut_off_download_is_refused_and_damage_never_crashes(coco, suffix):
    content = (archive := packed(coco.root, suffix)).read_bytes()
    used, rng = len(content.rstrip(b"\0")), random.Random(1)
    for length in (0, 100, used // 1024 * 512, used - 30):
        archive.write_bytes(content[:length])
        assert refusal(archive).startswith(f"{archive}: the archive is cut off or damaged")
    errors = []
    for _ in range(15):
        place = rng.randrange(used)
        archive.write_bytes(content[:place] + rng.randbytes(4) + content[place + 4 :])
        try:
            contents(anchorscope.open(archive))
        except DatasetError as error:
            errors.append(str(error))
    assert str(cache_folder()) not in str(errors)


def test_an_error_names_the_archive_and_the_member(coco):
    coco.file.write_text('{"images": [')
    archive = packed(coco.root)
    assert refusal(archive).startswith(f"{archive}/annotations/{coco.file.name}: the JSON is cut")


def test_the_limits(coco, monkeypatch):
    archive = zipped(coco.root, **{"blank.txt": bytes(5_000_000)})
    with monkeypatch.context() as patch:
        patch.setattr(archives, "_ANY_RATIO_BYTES", 1000)
        assert "with blank.txt, it unpacks to more than the limit" in refusal(archive)
    with monkeypatch.context() as patch:
        patch.setenv("ANCHORSCOPE_CACHE_LIMIT", "1MB")
        assert "ANCHORSCOPE_CACHE_LIMIT" in refusal(archive)
    with monkeypatch.context() as patch:
        patch.setattr(unpacking, "MAX_MEMBERS", 5)
        assert "limit of 5 members" in refusal(archive)
    end = struct.pack("<4s28xQ16x4s16x4s18x", b"PK\6\6", 5_000_001, b"PK\6\7", b"PK\5\6")
    archive.write_bytes(end)
    assert "limit of 5,000,000 members" in refusal(archive)


def test_an_archive_that_changes_is_read_again(coco):
    old = anchorscope.open(zipped(coco.root))
    assert old.image(1).any()
    assert not is_stale(old.workspace)
    coco.document["annotations"].pop()
    coco.write()
    zipped(coco.root)
    assert is_stale(old.workspace)
    with pytest.raises(DatasetError, match=r"pets\.zip has changed"):
        old.image(2)
    assert len(open_dataset(old.source.path).index.objects) == 5


def test_another_process_reads_the_same_archive(coco):
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).image(1).shape)"
    data = pickle.dumps(anchorscope.open(packed(coco.root)))
    shown = subprocess.check_output([sys.executable, "-c", script], input=data)
    assert shown.strip() == b"(160, 200, 3)"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("source", "format"),
    [*(("coco", each) for each in (None, "yolo", "voc")), ("folders", None), ("images", None)],
)
def test_an_archive_is_exported_to_one_that_opens(tmp_path, source, format):
    data = anchorscope.open(archive := packed(write_dataset(tmp_path / "pets", source)))
    anchorscope.export(data, tmp_path / "out.zip", format=format)
    again = anchorscope.open(tmp_path / "out.zip")
    assert (len(again), len(again.objects)) == (3, len(data.objects))
    assert contents(again)[2] == contents(data)[2]
    with pytest.raises(AnchorscopeError, match="dataset's own files"):
        anchorscope.export(data, archive)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_flags_and_edits_stay_with_the_archive(coco, own_home):
    anchorscope.add_flag(anchorscope.open(archive := zipped(coco.root)), "odd", item_id=2)
    anchorscope.edit(anchorscope.open(archive).where("category=car"), remove=True)
    assert len(anchorscope.open(coco.root).where("flag=odd")) == 0
    shutil.rmtree(cache_folder())
    zipped(coco.root, README="new")
    assert len(anchorscope.open(archive).where("flag=odd")) == 1
    assert len(anchorscope.open(archive, edited=True).objects) == 4


@pytest.mark.parametrize("format", ["coco", "via", "label-studio"])
def test_compressed_json_opens_as_a_file_and_in_a_folder(tmp_path, format):
    folder = write_dataset(tmp_path / "pets", format)
    expected = contents(anchorscope.open(folder))[:3]
    [plain] = folder.rglob("*.json")
    (file := plain.with_suffix(".json.gz")).write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()
    for path in (folder, file):
        data = anchorscope.open(path)
        assert contents(data)[:3] == expected
    anchorscope.export(data, tmp_path / "out.json")
    assert len(anchorscope.open(tmp_path / "out.json").objects) == 3


def test_compressed_json_that_is_cut_off_or_too_large(coco, monkeypatch):
    content = gzip.compress(coco.file.read_bytes() + b" " * 3_000_000)
    coco.file.unlink()
    (file := coco.file.with_suffix(".json.gz")).write_bytes(content[:-20])
    assert refusal(coco.root).startswith(f"{file}: the file is cut off")
    file.write_bytes(content)
    assert anchorscope.open(coco.root).items["split"].to_pylist() == ["val"] * 4
    monkeypatch.setattr(archives, "_ANY_RATIO_BYTES", 1000)
    assert "unpacks to more than the limit" in refusal(file)
