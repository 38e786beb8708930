"""A file that is read in pieces gives what it gives when it is read whole."""

import json
import shutil
import sys
import threading
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anchorscope
from anchorscope.core.index_cache import index_folder
from anchorscope.formats.coco import document, pieces
from anchorscope.formats.opening import open_dataset

IMAGES = [{"id": k, "file_name": f"{k}.png", "width": 64, "height": 64} for k in range(1, 21)]
CATEGORIES = [{"id": k, "name": f"class {k}"} for k in range(1, 21)]


def annotation(k):
    return {
        "id": k,
        "image_id": 1 + k % 2,
        "category_id": 1,
        "bbox": [k % 50, 2, 3, 4],
        "area": 1 + k,
    }


@contextmanager
def small_pieces(piece_bytes=400, chunk=2):
    """Give the number of records that come from batches, for each list."""
    used, read = Counter(), document._parts

    def counting(reading, entries, kind, *rest):
        used[kind.key] += sum(len(own.spans) for own in entries if isinstance(own, pieces.Batch))
        return read(reading, entries, kind, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "PIECE_BYTES", piece_bytes)
        patch.setattr(pieces, "CHUNK", chunk)
        patch.setattr(document, "_parts", counting)
        yield used


def everything_in(text, folder):
    folder.mkdir()
    (file := folder / "instances_val.json").write_bytes(text)
    try:
        index = anchorscope.open(file).index
    except anchorscope.DatasetError as error:
        return str(error).replace(str(folder), "")
    tables = [index.items, index.objects, index.findings]
    records = [index.records[number] for number in range(len(index.records))]
    return repr([table.to_pylist() for table in tables]), records


@pytest.mark.parametrize("program", ["python", "false", "absent"])
def test_further_processes_change_nothing_even_if_they_fail(tmp_path, monkeypatch, program):
    listed = list(map(annotation, range(6000)))
    listed[1500], listed[2500]["id"], listed[5000] = 7, "text", None
    whole = {"images": IMAGES, "annotations": listed, "categories": CATEGORIES}
    (file := tmp_path / "instances_val.json").write_text(json.dumps(whole))
    monkeypatch.setattr(pieces, "BYTES_FOR_A_PROCESS", 1)
    monkeypatch.setattr(pieces, "CORES", 3)
    # This process takes no piece, so the batches are the others' work.
    monkeypatch.setattr(pieces.Pieces, "decode", lambda *_: [])
    if program != "python":
        monkeypatch.setattr(sys, "executable", shutil.which(program) or str(tmp_path / program))
    with small_pieces(20_000) as used:
        data = anchorscope.open(file)

    # Each of the two pieces with a bad record has under 300, and the last record is in no batch.
    assert 5400 < used.total() < 5998 if program == "python" else not used.total()
    good = sorted((each for each in listed if isinstance(each, dict)), key=lambda e: e["image_id"])
    assert data.objects.select(["id", "bbox", "area"]).to_pylist() == [
        {"id": str(each["id"]), "bbox": each["bbox"], "area": each["area"]} for each in good
    ]
    assert [json.loads(data.index.record(n)) for n in data.objects["record"].to_pylist()] == good
    places = [message.split()[0] for message in data.findings["message"].to_pylist()]
    assert places == ["annotations[1500]", "annotations[5000]"]


LAYOUTS = [{}, {"separators": (",", ":")}, {"indent": 2}, {"indent": "\t", "sort_keys": True}]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_all_but_the_last_chunk_of_each_list_is_decoded_once(tmp_path, layout):
    listed = list(map(annotation, range(60)))
    text = json.dumps({"images": IMAGES, "annotations": listed, "categories": CATEGORIES}, **layout)
    with small_pieces() as used:
        found = everything_in(text.encode(), tmp_path / "pieces")
    assert used["images"] in (18, 19)
    assert used["annotations"] in (58, 59)
    assert found == everything_in(text.encode(), tmp_path / "whole")


LOOKALIKES = list(map(annotation, range(100, 130)))
ODDITIES = [
    {"parts": LOOKALIKES[:2]},
    {"parts": LOOKALIKES},
    {"note": '}, {"id": 5},{"id"'},
    {"note": "ß車"},
    {"id": "text"},
    {"area": float("nan")},
    {"area": None, "segmentation": [[1, 1, 9, 1, 9, 9]]},
    {"bbox": "none"},
    {"image_id": 99},
    {"keypoints": [1, 2, 2, 3, 4, 7]},
    {"attributes": {"rotation": 30}},
]
IMAGE_ODDITIES = [
    {"id": 1},
    {"id": "2"},
    {"id": None},
    IMAGES[0],
    {"width": "wide"},
    {"height": None},
    {"file_name": "ß車.png"},
    {"license": 3, "coco_url": "http://example.org/1.png"},
    {"parts": LOOKALIKES},
]


@given(
    image_oddities=st.dictionaries(st.integers(0, 19), st.sampled_from(IMAGE_ODDITIES), max_size=3),
    oddities=st.dictionaries(st.integers(0, 39), st.sampled_from(ODDITIES), max_size=4),
    keys=st.permutations(["images", "annotations", "categories", "info", "others"]),
    layout=st.sampled_from(LAYOUTS),
    damage=st.none()
    | st.tuples(st.floats(0, 1), st.sampled_from([b"", b"\xff", b'"', b"]", b","])),
    mark=st.sampled_from([b"", b"\xef\xbb\xbf"]),
)
def test_any_file_reads_as_it_does_whole(
    tmp_path_factory, image_oddities, oddities, keys, layout, damage, mark
):
    parts = {
        "images": [image | image_oddities.get(k, {}) for k, image in enumerate(IMAGES)],
        "annotations": [annotation(k) | oddities.get(k, {}) for k in range(40)],
        "categories": CATEGORIES,
        "info": {"annotations": LOOKALIKES[:5], "images": IMAGES[:5]},
        "others": LOOKALIKES,
    }
    text = (
        mark + json.dumps({key: parts[key] for key in keys}, ensure_ascii=False, **layout).encode()
    )
    if damage:
        at = int(damage[0] * len(text))
        text = text[:at] + damage[1] + text[at + 1 :]
    folder = tmp_path_factory.mktemp("coco")
    with small_pieces():
        found = everything_in(text, folder / "pieces")
    assert found == everything_in(text, folder / "whole")


def large_file(folder, area=1):
    listed = [annotation(k) | {"area": area} for k in range(40)]
    whole = {"images": IMAGES, "annotations": listed, "categories": CATEGORIES}
    (file := folder / "instances_val.json").write_text(json.dumps(whole))
    return file


def areas_in_records(index):
    numbers = np.sort(index.objects["record"].to_numpy())
    return {json.loads(line)["area"] for line in b"".join(index.records.many(numbers)).splitlines()}


@pytest.fixture
def copying(monkeypatch):
    """No file is copied until this is set."""
    may_go, copy = threading.Event(), shutil.copyfile
    monkeypatch.setattr(shutil, "copyfile", lambda *paths: may_go.wait(60) and copy(*paths))
    yield may_go
    may_go.set()


def test_an_open_dataset_outlives_its_file(tmp_path):
    with small_pieces() as used:
        first = anchorscope.open(file := large_file(tmp_path, area=1))
        again = anchorscope.open(file)
        changed = anchorscope.open(large_file(tmp_path, area=222))
    file.unlink()
    assert used["annotations"] >= 2 * 38
    assert [areas_in_records(own.index) for own in (first, again, changed)] == [{1}, {1}, {222}]


def test_the_file_itself_is_read_until_it_is_copied(tmp_path, copying):
    with small_pieces():
        index = open_dataset(large_file(tmp_path), waits=False).index
    assert areas_in_records(index) == {1}
    copying.set()
    index.records.wait()
    large_file(tmp_path, area=222)
    assert areas_in_records(index) == {1}


def test_a_file_that_changes_before_it_is_copied_is_not_misread(tmp_path, copying):
    with small_pieces():
        index = open_dataset(large_file(tmp_path), waits=False).index
    large_file(tmp_path, area=222)
    copying.set()
    with pytest.raises(anchorscope.DatasetError, match=r"instances_val.json has changed"):
        areas_in_records(index)


def test_a_copy_does_not_evict_its_own_index(tmp_path, monkeypatch):
    monkeypatch.setenv("ANCHORSCOPE_CACHE_LIMIT", "1")
    file = large_file(tmp_path)
    with small_pieces():
        anchorscope.open(file)
        shutil.rmtree(next(index_folder(open_dataset(file).source).glob("snapshot-*")))
        anchorscope.open(file)  # which copies it again
    with small_pieces() as used:
        assert areas_in_records(anchorscope.open(file).index) == {1}
    assert not used
