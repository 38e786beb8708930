import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from anchorscope.dataset.memory import remembered
from anchorscope.dataset.source import no_progress


class GaveUpError(Exception):
    pass


@pytest.mark.parametrize(("first_gives_up", "wanted"), [(False, "first"), (True, "second")])
def test_a_second_caller_follows_the_first_and_takes_over_if_it_gives_up(first_gives_up, wanted):
    key, started, followed = object(), threading.Event(), threading.Event()
    seen = []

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
        pool.submit(remembered, key, first, no_progress)
        assert started.wait(30)
        assert remembered(key, lambda _: "second", follow) == wanted
    assert seen[0] == ("counting", 0.5)


def test_large_results_give_way_to_newer_ones():
    computed = []

    def ask(name):
        def compute(_):
            computed.append(name)
            return SimpleNamespace(nbytes=1 << 30)

        remembered((id(computed), name), compute, no_progress)

    for name in "abcadab":
        ask(name)
    assert computed == list("abcdb")
