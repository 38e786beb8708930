import pytest

import anchorscope
from tests.attributes.weather import write_coco


@pytest.fixture
def file(tmp_path):
    return write_coco(tmp_path / "streets" / "instances.json")


@pytest.fixture
def data(file):
    return anchorscope.open(file)
