import os
import pickle
import shutil
import sqlite3
from contextlib import closing

import pytest

from anchorscope.storage.blobs import Blobs, blobs


@pytest.fixture
def file(own_home):
    return own_home / "cache" / "thumbnails" / "cache.db"


def test_the_oldest_give_way_within_a_quarter_of_the_limit(file, monkeypatch):
    monkeypatch.setenv("ANCHORSCOPE_CACHE_LIMIT", "4MB")
    store = blobs("thumbnails")
    for number in range(250):
        store.put({str(number): bytes([number]) * 10_000})
    kept = [number for number in range(250) if store.get(str(number))]
    assert kept == list(range(kept[0], 250))
    assert 70 <= len(kept) <= 100
    assert store.get("249") == bytes([249]) * 10_000
    assert file.stat().st_size < 1_050_000


def test_a_damaged_blob_is_not_served(file):
    blobs("thumbnails").put({"a": b"first image", "b": b"second image"})
    content = bytearray(file.read_bytes().replace(b"first", b"worst"))
    content[27] += 1  # SQLite's count of changes, which makes it read the file again
    file.write_bytes(content)
    assert [blobs("thumbnails").get(key) for key in "ab"] == [None, b"second image"]


@pytest.mark.parametrize("harm", ["overwritten", "cleared"])
def test_a_store_starts_afresh(file, harm):
    store = blobs("thumbnails")
    store.put({"a": b"1"})
    file.write_bytes(b"?" * 8192) if harm == "overwritten" else shutil.rmtree(file.parent)
    for _ in range(2):
        store.put({"b": b"2"})
    assert (store.get("a"), store.get("b"), file.exists()) == (None, b"2", True)


def test_a_store_that_cannot_be_written_is_empty(file):
    file.parent.parent.mkdir(parents=True)
    file.parent.write_text("no folder")
    blobs("thumbnails").put({"a": b"1"})
    assert blobs("thumbnails").get("a") is None


def test_a_read_only_store_is_still_read(file, monkeypatch):
    blobs("thumbnails").put({"a": b"1"})
    connect = sqlite3.connect  # permissions would not stop a test that runs as root
    monkeypatch.setattr(
        sqlite3, "connect", lambda path, **more: connect(f"file:{path}?mode=ro", uri=True, **more)
    )
    store = Blobs(file)
    store.put({"b": b"2"})
    assert (store.get("a"), store.get("b")) == (b"1", None)


def test_a_full_disk_costs_only_the_new_values(file, monkeypatch):
    blobs("thumbnails").put({"a": b"1"})
    connect = sqlite3.connect

    def without_room(*arguments, **more):
        connection = connect(*arguments, **more)
        connection.execute("PRAGMA max_page_count = 1")  # which means its present size
        return connection

    monkeypatch.setattr(sqlite3, "connect", without_room)
    store = Blobs(file)
    store.put({"b": bytes(100_000)})
    assert (store.get("a"), store.get("b")) == (b"1", None)


def test_nothing_is_unpickled(file, monkeypatch):
    blobs("thumbnails").put({"a": b"1"})
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE Cache SET mode = 4, value = ?", [pickle.dumps(1)])  # MODE_PICKLE
    monkeypatch.setattr(pickle, "load", lambda _: pytest.fail("a value was unpickled"))
    assert blobs("thumbnails").get("a") is None


def test_large_values_make_no_files_of_their_own(file):
    blobs("thumbnails").put({"a": (content := os.urandom(1_000_000))})
    assert (blobs("thumbnails").get("a"), list(file.parent.iterdir())) == (content, [file])
