import shutil

import pytest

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


def test_what_is_not_recognised_says_what_was_looked_for(tmp_path):
    (tmp_path / "notes.csv").write_text("name,age\n")
    for path in (tmp_path, tmp_path / "notes.csv"):
        with pytest.raises(DatasetError, match="no dataset was recognised") as refusal:
            anchorscope.open(path)
        lines = str(refusal.value).splitlines()[1:]
        words = ["MNIST", "CIFAR", "COCO", "YOLO", "VOC", "npz", "parquet", "KITTI", "each class"]
        assert all(any(word in line for line in lines) for word in words)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([], "the folder is empty"),
        (["a.jpg", "b.PNG"], "only images"),
        (["pets.zip"], "only the archive pets.zip. Unpack it"),
        (["train/a.jpg", "test/b.jpg"], "no folder for each class"),
    ],
)
def test_a_refusal_says_what_the_folder_holds(tmp_path, files, cause):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"x")
    with pytest.raises(DatasetError, match=cause):
        anchorscope.open(tmp_path)


@pytest.mark.parametrize(
    "start", ["label,pixel0,pixel1", '\ufeff"label";"pixel1"', "label,1x1,1x2", ",".join("0" * 785)]
)
def test_pixels_in_a_csv_are_refused_with_the_download_to_use(tmp_path, start):
    (tmp_path / "train.csv").write_text(f"{start}\r\n")
    for path in (tmp_path, tmp_path / "train.csv"):
        with pytest.raises(DatasetError, match=r"train.csv: .*as CSV.*anchorscope get mnist"):
            anchorscope.open(path)


@pytest.mark.exhaustive
def test_the_demo_goes_through_the_real_readers():
    datasets = [anchorscope.Dataset(select(workspace)) for workspace in open_demo()]
    assert [(data.format, data.workspace.synthetic, codes(data)) for data in datasets] == [
        ("coco", True, []),
        ("cifar10", True, []),
        ("mnist", True, []),
        ("yolo", True, []),
    ]
    assert datasets[0].image(1).shape == (480, 640, 3)
