import csv
import zipfile

import pytest
from PIL import Image
from pycocotools.coco import COCO

from anchorscope.exports.offline import page


def test_the_path_goes_to_stdout(run, coco, tmp_path):
    out = tmp_path / "dogs.JSON"
    assert run("export", coco.root, "--where", "category=dog", "--out", out) == (0, f"{out}\n", "")
    assert sorted(COCO(out).anns) == [11, 21]


def test_images_from_elsewhere_are_zipped_and_notes_go_to_stderr(run, coco, tmp_path):
    elsewhere = coco.images.rename(tmp_path / "elsewhere")
    (elsewhere / "d.png").unlink()
    status, _, err = run("export", coco.root, "--images", elsewhere, "--out", tmp_path / "a.zip")
    assert (status, err[:32]) == (0, "note: 1 image could not be found")
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert "val2017/a.png" in archive.namelist()
    status, _, err = run("export", coco.root, "--images", elsewhere, "--out", elsewhere / "a.png")
    assert (status, "dataset's own files" in err) == (2, True)


@pytest.mark.parametrize(
    ("words", "added"),
    [
        ([], set()),
        (["--recipe", "torchvision-faster-rcnn"], {"verdict"}),
        (["--set", "matching.high=0.6"], {"verdict"}),
        (["--versus-set", "matching.high=0.6"], {"verdict", "was"}),
    ],
)
def test_a_table_has_the_audit_when_a_recipe_is_named(run, coco, tmp_path, words, added):
    run("export", coco.root, *words, "--out", tmp_path / "a.csv")
    titles = next(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert {"verdict", "was"}.intersection(titles) == added


def test_one_image_with_its_heatmap_and_legend(run, coco, tmp_path):
    words = ("--item", 1, "--object", 11, "--layers", "heatmap", "--scale", 2)
    run("export", coco.root, *words, "--out", tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        assert image.size == (400, 360)


@pytest.mark.parametrize(
    ("name", "words", "message"),
    [
        ("a.xlsx", [], "Choose from: .json"),
        ("none/a.csv", [], "there is no folder"),
        ("a.csv", ["--item", "1"], "the option item is for "),
        ("a.png", ["--layers", "box"], "'box' is not a layer"),
        ("a.png", ["--mode", "crops"], "'crops' is not a mode"),
        ("a.png", ["--item", "77"], "No image has the ID"),
        ("a.json", ["--where", "search=nothing"], "selects no image"),
    ],
)
def test_refusals_leave_no_file(run, coco, tmp_path, name, words, message):
    status, out, err = run("export", coco.root, *words, "--out", tmp_path / name)
    assert (status, out) == (2, "")
    assert message in err
    assert list(tmp_path.iterdir()) == [coco.root]


def test_a_page_is_announced_with_its_size_and_each_image_is_packed_once(
    run, coco, tmp_path, monkeypatch
):
    packed, hold = [], page.embed_image
    monkeypatch.setattr(page, "embed_image", lambda *given: packed.append(given[1]) or hold(*given))
    _, _, err = run("export", coco.root, "--out", tmp_path / "a.html")
    assert err == f"The file will take about {(tmp_path / 'a.html').stat().st_size / 1e6:.1f} MB.\n"
    assert sorted(packed) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("words", "kept"),
    [([], [21, 22, 23]), (["--all-objects"], [21, 22, 23]), (["--only-matching"], [22])],
)
def test_the_choice_of_objects(run, coco, tmp_path, words, kept):
    run("export", coco.root, "--where", "size=small&id=2", *words, "--out", tmp_path / "a.json")
    assert sorted(COCO(tmp_path / "a.json").anns) == kept


def test_a_dry_run_lists_what_yolo_cannot_hold_and_a_real_one_writes_it(run, coco, tmp_path):
    arguments = "export", coco.root, "--format", "yolo", "--out", (out := tmp_path / "pets-v1.2")
    status, printed, notes = run(*arguments, "--dry-run")
    assert (status, printed, out.exists()) == (0, f"Would write {out}\n", False)
    assert "1 crowd" in notes
    assert run(*arguments) == (0, f"{out}\n", notes)
    assert (out / "data.yaml").is_file()
