import json
import shutil
import sys

import pytest

import anchorscope
from anchorscope.formats.coco import second_process
from anchorscope.formats.coco.reading import Reading


@pytest.mark.parametrize(("program", "left"), [("python", 1), ("false", 3), ("absent", 1)])
def test_a_second_process_changes_nothing_even_if_it_fails(tmp_path, monkeypatch, program, left):
    """Of six chunks, it is given three. One of those has a bad record, and one an ID in quotes."""
    listed = [
        {"id": k, "image_id": 1 + k % 2, "category_id": 1, "bbox": [k % 50, 2, 3, 4], "area": k + 1}
        for k in range(6000)
    ]
    listed[1500], listed[2500]["id"], listed[5000] = 7, "text", None
    images = [{"id": k, "file_name": f"{k}.png", "width": 64, "height": 64} for k in (1, 2)]
    document = {"images": images, "annotations": listed, "categories": [{"id": 1, "name": "a"}]}
    (file := tmp_path / "instances_val.json").write_text(json.dumps(document))

    redone, decode = [], Reading.one_by_one
    monkeypatch.setattr(Reading, "one_by_one", lambda *a: redone.append(a) or decode(*a))
    monkeypatch.setattr(second_process, "LEAST_BYTES", 0)
    monkeypatch.setattr(second_process, "CORES", 2)
    if program != "python":
        monkeypatch.setattr(sys, "executable", shutil.which(program) or str(tmp_path / program))
    data = anchorscope.open(file)

    good = sorted((each for each in listed if isinstance(each, dict)), key=lambda e: e["image_id"])
    assert len(redone) == left + 1  # the other bad record is in a chunk of this process
    assert data.objects.select(["id", "bbox", "area"]).to_pylist() == [
        {"id": str(each["id"]), "bbox": each["bbox"], "area": each["area"]} for each in good
    ]
    assert [json.loads(data.index.record(n)) for n in data.objects["record"].to_pylist()] == good
    places = [message.split()[0] for message in data.findings["message"].to_pylist()]
    assert places == ["annotations[1500]", "annotations[5000]"]
