import shutil

import pytest
from PIL import Image

import anchorscope
from anchorscope import DatasetError
from anchorscope.browse.overview import notices
from anchorscope.core.selection import select
from anchorscope.formats.opening import open_demo
from tests.samples import CocoFolder, codes, write_mnist


def test_a_dataset_is_named_after_its_folder(coco):
    assert [anchorscope.open(path).name for path in (coco.root, coco.file)] == ["pets", "pets-val"]


@pytest.mark.parametrize(
    "other", ["instances_val2014.json", "instances_val_fixed.json", "all.json"]
)
def test_alternative_files_are_offered_and_never_summed(coco, other):
    shutil.copy(coco.file, coco.file.with_name(other))
    data = anchorscope.open(coco.root)
    assert len(data) == 4
    assert f"annotations/{other}" in notices(data.workspace)[0]


def test_other_json_in_the_folder_is_passed_over(coco):
    (coco.root / "package.json").write_text('{"name": "x"}')
    coco.file.with_name("results_val.json").write_text("[]")
    coco.file.with_name("captions_val2017.json").write_text('{"images": [{"width": 1}]}')
    data = anchorscope.open(coco.root)
    assert (data.source.files, notices(data.workspace)) == ([coco.file], [])


def test_a_folder_of_several_datasets_lists_them(tmp_path):
    CocoFolder(tmp_path / "pets")
    write_mnist(tmp_path / "digits")
    with pytest.raises(DatasetError, match=r"several datasets \(digits, pets\)"):
        anchorscope.open(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "why"),
    [
        ("a.json", '{"marks": [{"at": 1}]}', "a.json has keys such as marks, at. COCO's"),
        ("deep/er/a.xml", "<?xml version='1.0'?><page/>", "deep/er/a.xml has the root <page>"),
        ("a.txt", "1;2;cat\n", "a.txt begins with '1;2;cat'. A line of YOLO's"),
        ("notes.csv", "name,age\n", "notes.csv begins with 'name,age'. A table needs"),
        ("boxes.mat", "MATLAB", "boxes.mat is of a kind that is not read"),
    ],
)
def test_labels_that_are_not_understood_say_what_came_nearest(tmp_path, name, text, why):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg")
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(text)
    with pytest.raises(DatasetError, match="no dataset was recognised") as refusal:
        anchorscope.open(tmp_path)
    _, nearest, remedy = str(refusal.value).splitlines()
    assert why in nearest
    assert "--images" in remedy

    alone = anchorscope.open(tmp_path, images=tmp_path)
    assert (alone.workspace.format, len(alone)) == ("images", 1)
    assert name in notices(alone.workspace)[0]


def test_splits_with_unusual_names_are_one_dataset(coco, tmp_path):
    for split in ("examples", "held"):
        shutil.copytree(coco.images, tmp_path / "odd" / split)
        shutil.copy(coco.file, tmp_path / "odd" / split / "_annotations.coco.json")
    anchorscope.export(anchorscope.open(tmp_path / "odd"), tmp_path / "again.zip")
    shutil.unpack_archive(tmp_path / "again.zip", tmp_path / "unpacked")
    for name in ("odd", "again.zip", "unpacked"):
        data = anchorscope.open(tmp_path / name)
        assert data.items["split"].to_pylist() == ["examples"] * 4 + ["held"] * 4
        assert notices(data.workspace) == []


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([], "the folder is empty"),
        (["pets.zip"], "the archive pets.zip. Give its path"),
        (["pets.rar"], "the archive pets.rar. Unpack it"),
        (["a.mp4"], "no images or annotations"),
    ],
)
def test_a_refusal_says_what_the_folder_holds(tmp_path, files, cause):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"x")
    with pytest.raises(DatasetError, match=cause):
        anchorscope.open(tmp_path)


@pytest.mark.exhaustive
def test_the_demo_goes_through_the_real_readers():
    datasets = [anchorscope.Dataset(select(workspace)) for workspace in open_demo()]
    assert [(data.format, data.workspace.synthetic, codes(data)) for data in datasets] == [
        ("coco", True, []),
        ("coco", True, []),
        ("cifar10", True, []),
        ("mnist", True, []),
        ("yolo", True, []),
    ]
    assert datasets[0].image(1).shape == (480, 640, 3)
