import json

import pytest


def test_json_follows_the_contract(run, coco):
    status, out, err = run(
        "info", coco.root, "--where", "supercategory=animal&crowd=false", "--json"
    )
    assert (status, err) == (0, "")
    assert json.loads(out) == {
        "format": "coco",
        "items": 2,
        "objects": 3,
        "splits": {"val": 2},
        "categories": {"dog": 2, "cat": 1},
        "findings": {"error": 0, "warning": 0, "info": 0},
    }


def test_text_lists_findings_and_cannot_drive_the_terminal(run, coco):
    coco.document["categories"][0]["name"] = "[bold]dog\x1b[2J"
    coco.annotation(11)["bbox"][2] = 0
    coco.write()
    _, out, _ = run("info", coco.root)
    assert "pets (coco): 4 images, 6 objects" in out
    assert "[bold]dog\\x1b[2J" in out
    assert "warning: annotations/instances_val2017.json, image 1, object 11: The box" in out


@pytest.mark.parametrize("command", [["info"], ["--no-browser"]])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("instances.json", b'{"images": [{"id"'),
        ("instances.json", b""),
        ("holiday.jpg", b"\xff\xd8\xff\xe0"),
        ("test_batch.bin", bytes(100)),
        ("t10k-images-idx3-ubyte", b"\0\0\x08\x03"),
        ("absent", None),
    ],
)
def test_a_truncated_empty_or_wrong_file_gets_one_line_and_status_2(
    run, tmp_path, command, name, content
):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    status, out, err = run(*command, tmp_path / name)
    assert (status, out) == (2, "")
    assert err.startswith(f"error: {tmp_path / name}: ")
    assert err.count("\n") == 1


def test_bad_usage_and_bad_queries_have_status_2(run, coco):
    assert run("info")[0] == 2
    assert run("info", coco.root, "--where", "category=unicorn")[0] == 2
    assert run(coco.root, "--name", "a", "--name", "b")[0] == 2
