import csv
import json
import re

import pytest

from tests.samples import write_boxes

STILL = [f"--set=augmentation.{name}=0" for name in ("mosaic", "scale", "translate")]


@pytest.fixture
def simulate(run, tmp_path):
    """One of the four objects is under the trainer's 2 px, and two more are under 4 px."""
    things = [("dot", [9, 9, side, side]) for side in (1.5, 3, 3.5)] + [("=car", [99, 99, 50, 50])]
    folder = write_boxes(tmp_path / "dots", [things], (640, 640))
    return lambda *words: run("simulate", folder, "--recipe", "ultralytics-yolo11", *STILL, *words)


def test_the_report_leads_with_what_is_lost_and_why(simulate):
    status, out, _ = simulate("--epochs", 3)
    assert status == 0
    assert "never seen in 3 epochs" in out
    assert "shrinking" in out
    assert re.search(r"^under 2 +1 +0.00 +0.00 +1 +0$", out, re.MULTILINE)
    assert "matched" not in out.lower()


def test_json_by_a_field(simulate):
    report = json.loads(simulate("--json", "--seed", 4, "--by", "size")[1])
    assert (report["epochs"], report["seed"], report["seen"]["value"]) == (10, 4, 0.75)
    assert report["main_losses"]["shrunk"] == 1
    assert {key: own["objects"] for key, own in report["input_sides"].items()} == {
        "..<2": 1,
        "2..<4": 2,
        "32..<96": 1,
    }
    assert report["by"]["groups"]["small"]["training"]["never-seen"] == 1


@pytest.mark.parametrize(
    ("gate", "share", "status"),
    [
        ("--max-never-seen", "25%", 0),
        ("--max-never-seen", "0.24", 1),
        ("--min-matched", "75%", 0),
        ("--min-matched", "76%", 1),
    ],
)
def test_gates(simulate, gate, share, status):
    assert simulate(gate, share)[0] == status


def test_a_row_for_each_object(simulate, tmp_path):
    assert simulate("--epochs", 2, "--out", tmp_path / "rows.csv")[0] == 0
    rows = list(csv.DictReader((tmp_path / "rows.csv").read_text().splitlines()))
    assert [(row["category"], row["seen"], row["loss"]) for row in rows] == [
        ("dot", "0", "shrunk"),
        ("dot", "2", ""),
        ("dot", "2", ""),
        ("'=car", "2", ""),
    ]


def test_the_decision_table(simulate):
    rows = {
        row["title"]: row
        for row in json.loads(simulate("--options", "--json")[1])["options"]["rows"]
    }
    larger = rows["imgsz 1280"]
    assert (larger["under_4_px"], larger["under_8_px"], larger["gained"]) == (0.25, 0.75, 1)
    assert (larger["costs"]["pixels"], larger["costs"]["anchors"]) == (1280**2, 4 * 8400)
    out = simulate("--options")[1]
    assert "mAP" in out
    # 1.5 px is 2.25 px at 960, so the larger inputs gain no more than the cheapest one.
    assert "“imgsz 960” gains 1 object for 2.3× the pixels." in out
    assert "--set resize.short=960 --set resize.long=960" in out
    assert max(len(line) for line in out.splitlines() if line.startswith("Option")) <= 80


def test_an_audit_of_candidates_leads_with_size(run, tmp_path):
    things = [("dot", [9, 9, side, 30]) for side in (2.5, 4, 7.9, 8)]
    words = "audit", write_boxes(tmp_path / "dots", [things], (640, 640)), "--recipe"
    out = run(*words, "ultralytics-yolo11")[1]
    assert "75.0% of 4 objects are under 8 px in the input, and 25.0% under 4 px." in out
    assert "matched" not in out
    # Without enlarging, only the boxes that reach past x = 12 hold a grid point.
    out = run(*words, "ultralytics-yolo11", "--set", "matching.enlarge_under=0")[1]
    assert "75.0% of 4 objects have candidates." in out
    report = json.loads(run(*words, "ultralytics-yolo11", "--versus", "yolov5", "--json")[1])
    assert report["verdicts"]["matched"] == 4
    assert not [each for each in report["comparison"]["differences"] if "augm" in each["field"]]


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["--epochs", "0"], "epochs"),
        (["--set", "augmentation.mixup=2"], "augmentation.mixup"),
        (["--set", "tiling.size=3"], "tiling.size"),
    ],
)
def test_senseless_settings_are_refused(simulate, words, named):
    status, _, err = simulate(*words)
    assert status == 2
    assert named in err
