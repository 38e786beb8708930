import json
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import anchorscope
from anchorscope.anchors.fit import fitting
from anchorscope.anchors.fit.search import Effort
from anchorscope.formats.demo import write_demo
from tests.samples import WORKED, CocoFolder, write_boxes

SHARED = Path(__file__).parents[2] / "shared" / "data"

# No test's process, nor one that it starts, may ask the machine's cloud for credentials.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

# A shell's background job ignores Ctrl+C, and so would each server that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def new_home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANCHORSCOPE_HOME", str(folder))
        yield folder


@pytest.fixture(scope="session", autouse=True)
def session_home(tmp_path_factory):
    """No test or fixture touches the user's own cache."""
    yield from new_home(tmp_path_factory)


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    """Each new index measures the whole cache, and the tests open thousands of datasets."""
    yield from new_home(tmp_path_factory)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """Holds demo-scenes (COCO), demo-colour (CIFAR-10), demo-digits (MNIST), demo-drone (YOLO)."""
    write_demo(folder := tmp_path_factory.mktemp("demo"))
    return folder


@pytest.fixture(scope="session")
def scenes(demo):
    """60 images with 716 objects: 48 images in train and 12 in val."""
    return anchorscope.open(demo / "demo-scenes")


@pytest.fixture(scope="session")
def scenes_json(demo):
    """The annotation file of the scenes' training split."""
    return demo / "demo-scenes" / "annotations" / "instances_train.json"


@pytest.fixture(scope="session")
def shared():
    """Only for a test about a particular public file. Any other uses `demo` or its own input."""
    if not SHARED.is_dir():
        pytest.skip("the public datasets are not in ../shared/data beside this clone")
    return SHARED


@pytest.fixture(scope="session")
def expected(shared):
    return json.loads((shared / "expected.json").read_text())


@pytest.fixture
def coco(tmp_path):
    return CocoFolder(tmp_path / "pets")


@pytest.fixture
def worked(tmp_path):
    return anchorscope.open(write_boxes(tmp_path / "worked", WORKED))


@pytest.fixture
def short_search(monkeypatch):
    """A fit of a second or two."""
    for name, effort in {
        "_BROAD": Effort(8, 0.4),
        "_FINE": Effort(2, 0.1),
        "_AGAIN": Effort(1, 0.1),
    }.items():
        monkeypatch.setattr(fitting, name, effort)
    monkeypatch.setattr(fitting, "_MOST_COPIES", 1)


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    """For a test that saves something, or needs an empty cache."""
    monkeypatch.setenv("ANCHORSCOPE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
