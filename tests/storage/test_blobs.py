import shutil

import pytest

from anchorscope.storage.blobs import blobs


@pytest.fixture
def file(own_home):
    return own_home / "cache" / "thumbnails" / "blobs.sqlite"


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
