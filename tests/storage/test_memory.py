import os
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from anchorscope.progress import no_progress
from anchorscope.storage import letter_case
from anchorscope.storage.memory import MemoryCache, per_process_cache, reserved


class GaveUpError(Exception):
    pass


@pytest.mark.parametrize(("first_gives_up", "wanted"), [(False, "first"), (True, "second")])
def test_a_second_caller_follows_the_first_and_takes_over_if_it_gives_up(first_gives_up, wanted):
    key, started, followed = object(), threading.Event(), threading.Event()
    seen, cache = [], MemoryCache()

    def first(progress):
        progress("counting", 0.5)
        started.set()
        assert followed.wait(30)
        if first_gives_up:
            raise GaveUpError
        return "first"

    def follow(*state):
        seen.append(state)
        followed.set()

    with ThreadPoolExecutor() as pool:
        pool.submit(cache.get, key, first, no_progress)
        assert started.wait(30)
        assert cache.get(key, lambda _: "second", follow) == wanted
    assert seen[0] == ("counting", 0.5)


def test_the_least_recently_used_results_give_way():
    """The budget holds ten. Result 0 is used again, so 1 and 2 make room for 10 and 11."""
    cache = MemoryCache(10 << 30)
    for key in [*range(10), 0, 10, 11]:
        cache.get(key, lambda _: SimpleNamespace(nbytes=1 << 30))
    assert [key for key in range(12) if cache.peek(key) is None] == [1, 2]
    cache.discard(0)
    cache.get(12, lambda _: SimpleNamespace(nbytes=1 << 30))
    assert [key for key in range(13) if cache.peek(key) is None] == [0, 1, 2]


def test_listings_of_folders_stay_within_their_budget(tmp_path, monkeypatch):
    """Each listing has over 500 kB, so two fit."""
    monkeypatch.setattr(letter_case, "_listings", per_process_cache(1_200_000, min_results=1))
    listed = []
    names = [f"IMG_{number:016}.JPG" for number in range(2000)]
    monkeypatch.setattr(os, "listdir", lambda folder: listed.append(folder[-1]) or names)
    for folder in "abc":
        (tmp_path / folder).mkdir()
    for folder in "abacab":
        found = letter_case.matches_below(tmp_path / folder, names[7].lower())
        assert found == [str(tmp_path / folder / names[7])]
    assert "".join(listed) == "abcb"


def test_large_work_waits_for_room_and_small_work_does_not():
    def work(megabytes):
        with reserved(megabytes << 20):
            return megabytes

    with ThreadPoolExecutor(2) as threads:
        with reserved(200 << 20):
            assert work(900) == 900  # this thread has its reservation
            large = threads.submit(work, 900)
            assert [threads.submit(work, size).result(10) for size in (1, 50)] == [1, 50]
            assert not large.done()
        assert large.result(10) == 900
