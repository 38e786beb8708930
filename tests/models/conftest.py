import os

import pytest

import anchorscope
from tests.cli.conftest import run  # noqa: F401
from tests.web.conftest import serve  # noqa: F401

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
pytest.importorskip("onnx")

from anchorscope.models.onnx_files import OnnxFile
from tests.models.graphs import scene_rows, write_scene, yolo


@pytest.fixture(autouse=True)
def _empty_cache(own_home):
    pass


@pytest.fixture
def folder(tmp_path):
    return write_scene(tmp_path / "scene")


@pytest.fixture
def best(tmp_path):
    return yolo(tmp_path / "best.onnx")


@pytest.fixture
def later(tmp_path):
    return yolo(tmp_path / "later.onnx", scene_rows(later=True))


@pytest.fixture
def data(folder, best):
    return anchorscope.open(folder, model=best)


@pytest.fixture
def inputs(monkeypatch):
    """What any ONNX model is given from now on, but for its trial."""
    given, real = [], OnnxFile.run

    def run_and_note(self, arrays, is_trial=False):
        given.extend([] if is_trial else [arrays])
        return real(self, arrays, is_trial)

    monkeypatch.setattr(OnnxFile, "run", run_and_note)
    return given
