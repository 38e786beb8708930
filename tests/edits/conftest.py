import pytest

from tests.cli.conftest import run  # noqa: F401


@pytest.fixture(autouse=True)
def _nothing_saved(own_home):
    pass
