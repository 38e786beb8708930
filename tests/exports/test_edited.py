"""What a trainer gets from an edited dataset."""

import json

import pytest
import yaml

import anchorscope
from tests.edits.editing import Editor, edited, source
from tests.formats.sidecar_samples import image, write

pytestmark = [pytest.mark.usefixtures("own_home"), pytest.mark.filterwarnings("ignore")]


@pytest.fixture
def unsplit(tmp_path):
    files = {"data.yaml": "names: {0: ant, 2: bee, 5: cow}\n"}
    for k, number in enumerate((0, 2, 5)):
        files[f"images/{k}.png"] = image((50 + k, 40))
        files[f"labels/{k}.txt"] = f"{number} 0.5 0.5 0.2 0.2\n"
    return write(tmp_path / "farm", files)


@pytest.mark.parametrize("format", [None, "yolo", "voc", "coco"])
def test_what_was_not_moved_to_val_is_trained_on(unsplit, tmp_path, format):
    anchorscope.edit(source(unsplit).where("category=ant"), move_to="val")
    with pytest.warns(UserWarning, match="made of the 2 images in no split"):
        anchorscope.export(edited(unsplit), tmp_path / "out", format=format)
    assert sorted(source(tmp_path / "out").items["split"].to_pylist()) == ["train", "train", "val"]


def test_class_indices_stay_until_a_category_goes(unsplit, tmp_path):
    def names(folder):
        anchorscope.export(edited(unsplit), tmp_path / folder)
        return list(yaml.safe_load((tmp_path / folder / "data.yaml").read_text())["names"].values())

    anchorscope.edit(source(unsplit), rename=("bee", "wasp"))
    assert names("renamed") == ["ant", "1", "wasp", "3", "4", "cow"]
    anchorscope.edit(source(unsplit), rename=("wasp", "ant"))
    assert names("merged") == ["ant", "cow"]


def test_every_edited_person_has_the_members_that_pycocotools_needs(coco, tmp_path):
    coco.document["categories"][0] |= {"keypoints": ["nose", "tail"], "skeleton": []}
    coco.annotation(11)["keypoints"] = [5, 5, 2, 0, 0, 0]
    coco.write()
    page = Editor(coco.root)
    page.edit("box", objects=["11"], box=[1, 2, 30, 40])
    page.edit("add", items=["4"], category="dog", box=[1, 2, 3, 4])
    [file] = anchorscope.export(edited(coco.root), tmp_path / "out.json")
    found = {own["id"]: own for own in json.loads(file.read_text())["annotations"]}
    assert found[11]["num_keypoints"] == 1
    [added] = [own for own in found.values() if own["image_id"] == 4]
    assert (added["keypoints"], added["num_keypoints"]) == ([0] * 6, 0)


def test_an_edit_in_conflict_is_noted_before_the_export(unsplit, tmp_path):
    anchorscope.edit(source(unsplit).where("category=ant"), relabel="fly")
    write(unsplit, {"labels/0.txt": "0 0.4 0.5 0.2 0.2\n"})
    with pytest.warns(UserWarning, match=r"source has changed: 1 edit \(Relabel 1 object as fly\)"):
        anchorscope.export(edited(unsplit), tmp_path / "out.json", dry_run=True)


def test_one_html_file_says_that_it_is_edited(unsplit, tmp_path):
    anchorscope.edit(source(unsplit), rename=("bee", "wasp"))
    [file] = anchorscope.export(edited(unsplit), tmp_path / "farm.html")
    assert "all 3 images of farm after 1 edit." in file.read_text()
