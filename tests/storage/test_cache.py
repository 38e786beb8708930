import os
import subprocess
import sys

import pytest

import anchorscope
from anchorscope.core import index_cache
from anchorscope.formats.opening import is_stale, open_dataset
from tests.samples import ids

OPEN = "import anchorscope, sys; print(anchorscope.open(sys.argv[1]).mask(11).sum())"
HANG_WHILE_BUILDING = """
import sys, time
from anchorscope.formats.opening import open_dataset
def progress(step, done):
    if step == "indexing":
        print("building", flush=True)
        time.sleep(60)
open_dataset(sys.argv[1], progress=progress)
"""


@pytest.fixture(autouse=True)
def index_folder(own_home):
    return own_home / "cache" / "index"


def was_parsed(path):
    steps = []
    open_dataset(path, progress=lambda step, done: steps.append(step))
    return bool(steps)


def python(code, path):
    return subprocess.Popen([sys.executable, "-c", code, path], stdout=subprocess.PIPE, text=True)


def test_a_source_is_parsed_once_and_never_written(coco):
    def state():
        return {path: path.stat().st_mtime_ns for path in [coco.root, *coco.root.rglob("*")]}

    before = state()
    assert [was_parsed(coco.root), was_parsed(coco.root)] == [True, False]
    assert state() == before


def test_an_edit_is_seen_even_with_the_same_size_and_date(coco, index_folder):
    old, stat = coco.open(), coco.file.stat()
    assert not is_stale(old.workspace)
    coco.annotation(11)["id"] = 19
    coco.write()
    os.utime(coco.file, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    assert is_stale(old.workspace)
    assert ids(anchorscope.open(coco.root).objects)[0] == "19"
    assert len(list(index_folder.glob("*/*/"))) == 1
    assert old.mask(11).sum() == 400


def test_a_new_index_version_rebuilds(coco, monkeypatch):
    anchorscope.open(coco.root)
    monkeypatch.setattr(index_cache, "INDEX_VERSION", index_cache.INDEX_VERSION + 1)
    assert was_parsed(coco.root)


def flip_a_byte_unseen(file):
    stat, content = file.stat(), bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))


@pytest.mark.parametrize("damage", [os.unlink, lambda f: os.truncate(f, 9), flip_a_byte_unseen])
@pytest.mark.parametrize("name", ["objects.arrow", "records.txt", "manifest.json"])
def test_a_damaged_index_is_rebuilt(coco, index_folder, name, damage):
    anchorscope.open(coco.root)
    damage(next(index_folder.rglob(name)))
    assert was_parsed(coco.root)
    assert anchorscope.open(coco.root).mask(11).sum() == 400


def test_a_killed_builder_does_not_stop_those_that_wait_for_it(coco, index_folder):
    with python(HANG_WHILE_BUILDING, coco.root) as builder:
        assert builder.stdout.readline() == "building\n"
        waiting = [python(OPEN, coco.root) for _ in range(3)]
        builder.kill()
    assert [process.communicate(timeout=60)[0] for process in waiting] == ["400\n"] * 3
    assert [folder.name.startswith("draft") for folder in index_folder.glob("*/*/")] == [False]
