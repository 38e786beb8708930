import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from filelock import FileLock

import anchorscope
from anchorscope.browse.overview import notices
from anchorscope.cli import main
from tests.samples import write_mnist
from tests.storage.test_cache import was_parsed

pytestmark = pytest.mark.usefixtures("own_home")


def test_what_was_used_longest_ago_goes_first(tmp_path, own_home, monkeypatch):
    """Each index has 784 kB of pixels, and less than 200 kB besides."""
    monkeypatch.setenv("ANCHORSCOPE_CACHE_LIMIT", "2 MB")
    pixels = [write_mnist(tmp_path / name, count=1000)[0] for name in "abc"]
    opened = []
    for name in "abac":
        opened.append(anchorscope.open(tmp_path / name))
        for folder in own_home.glob("cache/index/*"):  # two uses within a clock's tick would tie
            os.utime(folder, (0, folder.stat().st_mtime - 60))
    assert [was_parsed(tmp_path / name) for name in "acb"] == [False, False, True]
    np.testing.assert_array_equal(opened[1].image("test/999"), pixels[1][999])


def test_an_index_larger_than_the_limit_is_kept_until_the_next(coco, monkeypatch):
    monkeypatch.setenv("ANCHORSCOPE_CACHE_LIMIT", "1")
    assert [was_parsed(coco.root), was_parsed(coco.root)] == [True, False]
    monkeypatch.setenv("ANCHORSCOPE_CACHE_LIMIT", "lots")
    with pytest.raises(anchorscope.AnchorscopeError, match="such as 5GB"):
        coco.open()


def test_clearing_spares_downloads_saved_data_and_what_is_being_built(coco, own_home, capsys):
    anchorscope.check(coco.open())
    spared = [
        own_home / name
        for name in ("data/saved.sqlite", "cache/datasets/mnist/a", "cache/index/busy/draft/a")
    ]
    for file in spared:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("12345")
    with FileLock(own_home / "cache/index/busy/lock"), pytest.raises(SystemExit, match="0"):
        main(["cache", "--clear", "--json"])
    sizes = json.loads(capsys.readouterr().out)["bytes"]
    assert {kind: size for kind, size in sizes.items() if size} == {"index": 5, "datasets": 5}
    assert all(file.exists() for file in spared)
    assert was_parsed(coco.root)


def test_a_full_disk_costs_only_the_cache(coco, tmp_path, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    pixels, _ = write_mnist(tmp_path / "mnist")
    monkeypatch.setattr(pa, "OSFile", fail)
    data = coco.open()
    assert (len(data.where("category=dog&size=small").objects), data.mask(11).sum()) == (1, 400)
    assert "No space left on device" in notices(data.workspace)[0]
    np.testing.assert_array_equal(anchorscope.open(tmp_path / "mnist").image("test/5"), pixels[5])


def test_a_cache_that_cannot_be_locked_is_still_read(coco, own_home):
    coco.open()
    [lock] = own_home.glob("cache/index/*/lock")
    lock.unlink()
    lock.mkdir()  # permissions would not stop a test that runs as root
    assert not was_parsed(coco.root)


def test_with_no_cache_folder_exports_and_checks_work(coco, tmp_path, monkeypatch):
    monkeypatch.setenv("ANCHORSCOPE_HOME", str(coco.file))
    data = coco.open()
    [file] = anchorscope.export(data, tmp_path / "all.json")
    assert len(json.loads(file.read_text())["annotations"]) == 6
    assert anchorscope.check(data)["code"].to_pylist() == ["duplicate-image"] * 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
def test_a_forked_process_leaves_the_temporary_folder_to_its_parent():
    program = """
import os, sys
from anchorscope.storage.cache import temporary_folder
folder = temporary_folder()
if not os.fork():
    sys.exit()
os.wait()
print(folder.exists(), folder)
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    existed, folder = output.strip().split(" ", 1)
    assert (existed, Path(folder).exists()) == ("True", False)
