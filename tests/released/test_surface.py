"""Programs and links that were written against a release keep working."""

import pytest

from tests.released.surface import released, surface

PINNED = released()
PINNED.pop("page keys")  # only the page knows these: see tests/browser/test_page.py


@pytest.fixture(scope="module")
def present():
    return surface()


def test_no_released_name_is_gone(present):
    assert [name for name in PINNED if name not in present] == []


def test_no_released_member_argument_option_or_parameter_is_gone(present):
    gone = {name: set(parts) - set(present.get(name, ())) for name, parts in PINNED.items()}
    assert {name: parts for name, parts in gone.items() if parts} == {}


def test_no_released_function_needs_a_new_argument(present):
    functions = {name: parts for name, parts in PINNED.items() if parts and parts[0][:2] == "0."}
    assert len(functions) > 40
    added = {name: set(present[name]) - set(parts) for name, parts in functions.items()}
    assert [(name, part) for name in added for part in added[name] if "=" not in part] == []
