"""Programs and links that follow the manual of a release keep working."""

import pytest

from tests.released.surface import released, surface

PINNED = released()
PINNED.pop("page keys")  # only the page knows these: see tests/browser/test_page.py


@pytest.fixture(scope="module")
def present():
    return surface()


def spellings(part):
    """An argument that has a place can be pinned by that place alone."""
    place, dot, _ = part.partition(".")
    return {part, place + dot} if place.isdigit() else {part}


def test_no_released_name_is_gone(present):
    assert [name for name in PINNED if name not in present] == []


def test_no_released_member_argument_option_or_parameter_is_gone(present):
    gone = {
        name: set(parts).difference(*map(spellings, present.get(name, ())))
        for name, parts in PINNED.items()
    }
    assert {name: parts for name, parts in gone.items() if parts} == {}


def test_no_released_function_needs_a_new_argument(present):
    functions = {name: parts for name, parts in PINNED.items() if parts and parts[0][:2] == "0."}
    assert len(functions) > 40
    needed = [(name, part) for name in functions for part in present[name] if "=" not in part]
    assert [(name, part) for name, part in needed if spellings(part).isdisjoint(PINNED[name])] == []
