import csv
import json

import pyarrow.parquet as pq
import pytest

import anchorscope
from tests.samples import poles, write_boxes

MMDET = ("--recipe", "mmdet-faster-rcnn")  # under which 3 of the 7 are unreachable


@pytest.fixture
def audit(run, worked):
    return lambda *words: run("audit", worked.source.root, *words)


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_json(audit):
    status, out, _ = audit("--json", "--where", "category=tile,dot")
    result = json.loads(out)
    assert status == 0
    assert result["verdicts"] == dict(zip(anchorscope.Verdict, [1, 1, 1, 0, 2], strict=True))
    assert result["causes"] == {"too-small": 1, "rival": 1, "crowd": 1, "skipped-image": 1}
    assert result["best_iou"]["0.05..<0.1"]["rescued"] == 1
    assert result["levels"][0]["shapes"][1] == {"size_wh": [32, 32], "objects": 1, "positives": 5}
    assert [level["objects"] for level in result["levels"]] == [2, 0, 0, 0, 0]


def test_tables_for_people(audit):
    _, out, _ = audit("--versus", "mmdet-faster-rcnn", "--sweep", "512,800")
    for line in (
        "worked: 7 objects in 5 images",
        "rescued 3 42.9% No anchor passes the threshold, so it gets only low-quality matches",
        "too-large 1 14.3% Larger than every anchor",
        "tile 3 33.3% 0% 33.3% 33.3%",
        "stride 16 7,500 0 0 182×90, 128×128, 90×182",
        "512 px 14.3% 42.9% 14.3% 28.6% 1 1",
    ):
        assert line in lines(out)
    assert "versus: MMDetection Faster R-CNN" in out


def test_verdicts_that_no_query_can_give_are_not_printed(audit):
    status, out, _ = audit("--recipe", "detr", "--versus", "rt-detr")
    assert (status, "rescued" in out, "unreachable" in out) == (0, False, False)
    assert "Size objects has candidates dropped" in lines(out)


@pytest.mark.parametrize(
    ("setting", "remedy"),
    [("mosaic=0", "Write augmentation.mosaic."), ("imgsz=960", "resize.short and resize.long")],
)
def test_a_trainers_own_argument_leads_to_its_field(audit, setting, remedy):
    status, _, err = audit("--recipe", "ultralytics-yolo11", "--set", setting)
    assert (status, remedy in err) == (2, True)


def test_a_model_as_the_recipe_leads_to_the_right_option(audit):
    status, _, err = audit("--recipe", "best.onnx")
    assert (status, "as --model" in err) == (2, True)


def test_a_comparison_lists_what_differs(audit):
    _, out, _ = audit("--set", "matching.high=0.6", "--versus-set", "matching.high=0.6000001")
    assert "matching.high: 0.6000001 → 0.6" in lines(out)
    assert "different tests for matched" in out
    assert "same settings" in audit("--versus", "torchvision-faster-rcnn")[1]
    compared = json.loads(audit("--json", "--versus", "mmdet-atss")[1])["comparison"]
    assert {"field": "matching.topk", "versus": "9", "recipe": ""} in compared["differences"]
    assert not any("voc_steps" in each["field"] for each in compared["differences"])


def test_the_audit_says_when_yolov5_would_replace_its_anchors(run, tmp_path):
    tile, wire = ("tile", [100, 100, 60, 60]), ("wire", [500, 500, 2.5, 80])
    for tiles, is_said in ((49, True), (50, False)):
        folder = write_boxes(tmp_path / str(tiles), [[tile]] * tiles + [[wire]])
        assert ("--noautoanchor" in run("audit", folder, "--recipe", "yolov5")[1]) == is_said


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ([*MMDET, "--max-unreachable", "0.43"], 0, "Passed: 42.86% of objects are unreachable"),
        ([*MMDET, "--max-unreachable", "42.8 %"], 1, "Failed: 42.86%"),
        (["--max-unreachable", "0"], 0, "Passed"),
        (["--min-matched", "50%", "--where", "id=1&category=tile"], 0, "Passed: 50.00%"),
        (["--min-matched", "0.15", "--max-unreachable", "1"], 1, "Failed: 14.29%"),
        (["--max-unreachable", "1", "--where", "id=3"], 1, "no object that training keeps"),
        (["--max-unreachable", "5"], 2, "or write 2%"),
        (["--max-unreachable", "nan"], 2, "not a share"),
    ],
)
def test_gates(audit, words, status, said):
    code, out, err = audit("--json", *words)
    assert code == status
    assert said in err
    assert status == 2 or all(gate["passed"] for gate in json.loads(out)["gates"]) == (not status)


def test_the_table_of_objects(audit, tmp_path):
    words = "--where", "change=lost", "--set", "resize.short=512", "--versus-set", "border.margin=1"
    assert audit(*words, "--sweep", "800", "--out", tmp_path / "lost.parquet")[0] == 0
    [row] = pq.read_table(tmp_path / "lost.parquet").to_pylist()
    wanted = {"id": "1", "verdict": "rescued", "item": "1", "category": "tile", "was": "matched"}
    assert row | wanted | {"verdict_at_800": "matched"} == row
    assert row["input_width"] == pytest.approx(32 * 512 / 800)


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(run, tmp_path):
    names = ["=1+1", "@sum", "-2", 'a,"b"', "\x1b[2J", "a\nforged"]
    folder = write_boxes(tmp_path / "odd", [[(name, [0, 0, 9, 9]) for name in names]])
    _, out, _ = run("audit", folder, "--out", tmp_path / "odd.csv")
    with (tmp_path / "odd.csv").open(newline="") as file:
        written = [row["category"] for row in csv.DictReader(file)]
    assert written == ["'=1+1", "'@sum", "'-2", *names[3:]]
    assert "\x1b" not in out
    assert "\nforged" not in out


def test_a_guessed_image_size_is_named(run, coco):
    del coco.document["images"][0]["width"]
    (coco.images / "a.png").unlink()
    coco.write()
    assert "The size of 1 image is not declared" in run("audit", coco.root)[1]
    assert json.loads(run("audit", coco.root, "--where", "id=2", "--json")[1])["notes"] == []


def test_places_that_are_not_written(audit, worked, tmp_path):
    source = worked.source.files[0]
    before = source.read_bytes()
    (tmp_path / "same.csv").symlink_to(source)
    (tmp_path / "folder.csv").mkdir()
    for name, said in {
        "same.csv": "the dataset's own files",
        "folder.csv": "this is a folder",
        "none/a.csv": "there is no folder",
        "x" * 300 + ".csv": "File name too long",
        "a.xlsx": ".csv or .parquet",
    }.items():
        status, _, err = audit("--out", tmp_path / name)
        assert (status, said in err) == (2, True)
    assert source.read_bytes() == before


def test_a_failed_write_leaves_the_earlier_file(audit, tmp_path, monkeypatch):
    def fill_the_disk(table, file):
        file.write(b"half")
        raise OSError(28, "No space")

    monkeypatch.setattr(pq, "write_table", fill_the_disk)
    (folder := tmp_path / "out").mkdir()
    (folder / "a.parquet").write_text("earlier")
    status, _, err = audit("--out", folder / "a.parquet")
    assert (status, "No space left" in err) == (2, True)
    assert [file.read_text() for file in folder.iterdir()] == ["earlier"]


def test_other_commands_take_filters_about_anchors(run, worked):
    words = worked.source.root, "--where", "verdict=unreachable", *MMDET, "--json"
    assert json.loads(run("info", *words)[1])["categories"] == {"dot": 2, "rod": 1}
    explained = json.loads(run("explain", *words, "--no-fixes")[1])["explanations"]
    assert [each["object"] for each in explained] == ["3", "5", "7"]


@pytest.mark.usefixtures("short_search")
def test_fit_writes_the_recipe_that_it_reports(run, tmp_path):
    folder, file = write_boxes(tmp_path / "poles", poles()), tmp_path / "fitted.toml"
    status, out, _ = run("fit", folder, "--seed", 3, "--out", file)
    assert status == 0
    for words in ("Coverage is not accuracy", "k-means", "No category loses", "AnchorGenerator("):
        assert words in out
    result = json.loads(run("fit", folder, "--seed", 3, "--json")[1])
    assert result["recipe"] == file.read_text()
    assert anchorscope.recipe(file) == anchorscope.recipe(changes=result["fitted"]["changes"])
    assert run("fit", folder, "--out", tmp_path / "fitted.yaml")[0] == 2
