import json

from PIL import Image


def test_errors_fail_and_warnings_only_if_strict(run, coco):
    """The sample's four images are the same grey."""
    status, out, _ = run("check", coco.root, "--json")
    assert (status, json.loads(out)["counts"]) == (0, {"error": 0, "warning": 3, "info": 0})
    assert run("check", coco.root, "--strict")[0] == 1
    assert run("check", coco.root, "--strict", "--annotations-only")[0] == 0

    coco.annotation(22)["segmentation"] = {"size": [160, 200], "counts": [1]}
    coco.write()
    status, out, _ = run("check", coco.root, "--json")
    first = json.loads(out)["findings"][0]
    assert status == 1
    assert [first[key] for key in ("code", "severity", "item", "object")] == [
        "invalid-mask",
        "error",
        "2",
        "22",
    ]
    assert "sum to 1, but the image has 32,000 pixels" in first["message"]


def test_a_yolo_finding_has_its_line_and_a_long_list_is_cut(run, tmp_path):
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    Image.new("RGB", (100, 100)).save(tmp_path / "images" / "a.png")
    (tmp_path / "classes.txt").write_text("cat")
    (tmp_path / "labels" / "a.txt").write_text("0 .5 .5 .2 .2\n" * 8)
    _, out, _ = run("check", tmp_path)
    assert out.startswith("warning: duplicate-object (7)\n  labels/a.txt:2, image ")
    assert "… and 2 more" in out
    assert "labels/a.txt:8" in run("check", tmp_path, "--all")[1]


def test_a_finding_is_a_filter(run, coco):
    coco.annotation(22)["bbox"][0] = 100
    coco.write()
    _, out, _ = run("info", coco.root, "--where", "finding=box-differs-from-mask", "--json")
    assert json.loads(out)["categories"] == {"car": 1}
    status, _, err = run("info", coco.root, "--where", "finding=box-differs")
    assert (status, "Did you mean 'box-differs-from-mask'" in err) == (2, True)
