import pickle

import pyarrow.csv
import pytest
from PIL import Image

import anchorscope
from anchorscope import DatasetError
from anchorscope.browse.overview import notices
from anchorscope.core.query import Query
from anchorscope.core.selection import select
from anchorscope.formats.opening import is_stale
from anchorscope.models.joining import with_predictions
from tests.formats.small_datasets import write_files
from tests.models.graphs import SIDE, write_scene, yolo


@pytest.mark.parametrize(
    ("files", "ids", "splits"),
    [
        ("a.jpg a.png b.jpg", "a.jpg a.png b", "all all all"),
        ("cat/a.jpg cat/b.jpg", "a b", "all all"),
        ("raw/a.jpg processed/a.jpg", "processed/a raw/a", "all all"),
        ("a.jpg 2024/05/a.jpg", "a 2024/05/a", "all all"),
        ("test/a.jpg train/a.jpg x.jpg", "train/a test/a other/x", "train test other"),
        ("set/images/val/a.jpg set/images/train/a.jpg", "train/a val/a", "train val"),
    ],
)
def test_images_without_labels_open(tmp_path, files, ids, splits):
    notes = {"README.txt": "Photos", "LICENSE.txt": "CC0"}
    data = anchorscope.open(write_files(tmp_path / "shots", dict.fromkeys(files.split()) | notes))
    assert (data.workspace.format, len(data.objects), len(data.findings)) == ("images", 0, 0)
    assert data.items["id"].to_pylist() == ids.split()
    assert data.items["split"].to_pylist() == splits.split()
    assert data.image(ids.split()[-1]).shape == (100, 100, 3)


def test_a_new_image_or_label_makes_it_stale(tmp_path):
    for name, content in ("b.jpg", None), ("a.xml", "<page/>"):
        data = anchorscope.open(write_files(tmp_path, {"a.jpg": None}))
        assert not is_stale(data.workspace)
        write_files(tmp_path, {name: content})
        assert is_stale(data.workspace)


def test_masks_that_fit_no_image_are_not_shown_as_photos(tmp_path):
    write_files(tmp_path, {"images/a.jpg": None, "masks/other.png": None})
    with pytest.raises(DatasetError, match="mask"):
        anchorscope.open(tmp_path)


def test_a_datasets_image_folder_names_the_labels_beside_it(coco):
    data = anchorscope.open(coco.images)
    assert data.workspace.format == "images"
    assert "../annotations" in notices(data.workspace)[0]


def test_a_detector_brings_its_own_classes(tmp_path):
    model = yolo(tmp_path / "best.onnx")
    write_files(tmp_path / "shots", {"1.jpg": Image.new("RGB", (SIDE, SIDE), "white")})
    plain = anchorscope.open(tmp_path / "shots", model=model)
    labelled = anchorscope.open(write_scene(tmp_path / "scene"), model=model)

    def found(data):
        own = with_predictions(data.workspace).predictions
        names = [data.index.category_names[row] for row in own.categories]
        return names, own.scores.tolist(), own.boxes_xywh.tolist()

    assert {*found(labelled)[0]} == {"cat", "dog"}
    for data in (plain, pickle.loads(pickle.dumps(plain))):
        assert found(data) == found(labelled)
    assert not is_stale(plain.workspace)

    write_files(tmp_path / "shots", {"2.jpg": Image.new("RGB", (SIDE, SIDE), "black")})
    both = with_predictions(anchorscope.open(tmp_path / "shots", model=model).workspace)
    assert [len(select(both, Query.parse(q)).items) for q in ("", "category=cat")] == [2, 1]


@pytest.fixture
def predicted(tmp_path):
    write_files(tmp_path / "shots", {"1.jpg": Image.new("RGB", (SIDE, SIDE), "white")})
    return anchorscope.open(tmp_path / "shots", model=yolo(tmp_path / "best.onnx"))


def test_predictions_are_listed_and_not_judged(predicted, tmp_path):
    with pytest.raises(anchorscope.QueryError, match="has no labels"):
        anchorscope.evaluate(predicted)
    [file] = anchorscope.export(predicted, tmp_path / "all.csv")
    table = pyarrow.csv.read_csv(file)
    assert {*table["category"].to_pylist()} == {"cat", "dog"}
    assert table["outcome"].null_count == len(table)


@pytest.mark.filterwarnings("ignore::UserWarning")  # the notes of exports
def test_accepted_predictions_stay_without_the_model(predicted, tmp_path):
    wanted = anchorscope.outcomes(predicted)["category"].to_pylist()
    anchorscope.edit(predicted, accept=True)
    again = anchorscope.open(tmp_path / "shots", model=tmp_path / "best.onnx", edited=True)
    anchorscope.edit(again, rename=("dog", "wolf"))
    alone = anchorscope.open(tmp_path / "shots", edited=True)
    anchorscope.export(alone, tmp_path / "out", format="yolo")
    for each in alone, anchorscope.open(tmp_path / "out"):
        names = sorted(each.objects["category"].to_pylist())
        assert names == sorted(name.replace("dog", "wolf") for name in wanted)
