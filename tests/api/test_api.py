"""The Python calls, as a user makes them."""

import pickle
import re
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from inspect import isfunction
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import anchorscope
from anchorscope.anchors.frameworks import Imported
from anchorscope.api import recipes
from anchorscope.formats.downloads.known import KNOWN, File
from tests.samples import write_mnist


def test_tables_images_and_masks(coco):
    data = anchorscope.open(str(coco.root))
    assert (len(data), type(data.items), type(data.objects)) == (4, pa.Table, pa.Table)
    assert data.image(1).dtype == np.uint8
    expected = np.zeros((160, 200), bool)
    expected[20:40, 10:30] = True
    for object_id in (11, "11", np.int64(11)):
        assert data.mask(object_id).dtype == bool
        assert np.array_equal(data.mask(object_id), expected)
    with pytest.raises(LookupError, match="No image has the ID '99'"):
        data.image(99)


def test_an_assignment_names_objects_by_id_and_ignores_the_filter(coco):
    data = coco.open().where("category=car")
    result = anchorscope.assign(data, 2, anchorscope.recipe("torchvision-faster-rcnn"))

    # 1000×800 is padded to 1024×800.
    count = 3 * (256 * 200 + 128 * 100 + 64 * 50 + 32 * 25 + 16 * 13)
    assert (result.anchors.shape, result.labels.shape) == ((count, 4), (count,))
    assert [anchor for anchor, _ in result.positives] == np.flatnonzero(result.labels == 1).tolist()
    assert {owner for _, owner in result.positives} == {"21", "22"}
    assert result.targets.shape == (len(result.positives), 4)
    assert result.verdicts["23"] == "dropped"
    assert (result.sample(seed=1) >= 0).sum() == 256


def test_anchors_need_objects(tmp_path):
    write_mnist(tmp_path)
    with pytest.raises(anchorscope.DatasetError, match="only labels"):
        anchorscope.assign(anchorscope.open(tmp_path), "test/0")


@pytest.mark.usefixtures("own_home")
def test_get_downloads_once_and_opens(tmp_path, monkeypatch, capsys):
    pixels, _ = write_mnist(tmp_path / "mirror", zipped=True)
    contents = {file.name: file.read_bytes() for file in (tmp_path / "mirror").iterdir()}
    files = [File(name, len(own), sha256(own).hexdigest()) for name, own in contents.items()]
    monkeypatch.setitem(KNOWN, "mnist", replace(KNOWN["mnist"], hosts=(), files=tuple(files)))
    with pytest.raises(anchorscope.DatasetError, match="not downloaded"):
        anchorscope.open("mnist")

    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with HTTPServer(("127.0.0.1", 0), handler) as mirror:
        threading.Thread(target=mirror.serve_forever, args=[0.01], daemon=True).start()
        data = anchorscope.get("mnist", f"http://127.0.0.1:{mirror.server_port}")
        mirror.shutdown()
    assert "% " in capsys.readouterr().err
    for each in (data, anchorscope.get("mnist"), anchorscope.open("mnist")):
        assert np.array_equal(pickle.loads(pickle.dumps(each))[5][0], pixels[5])


def test_importing_and_reading_batches_load_no_server_or_compiler(tmp_path):
    write_mnist(tmp_path)
    code = """if True:
        import anchorscope, sys
        print({"numpy", "pyarrow"} & set(sys.modules))
        next(anchorscope.open(sys.argv[1]).batches(2))
        from anchorscope import *
        print({"fastapi", "uvicorn", "numba", "typer", "torch", "IPython"} & set(sys.modules))
    """
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True)
    assert printed.split() == ["set()", "set()"]


def test_type_checkers_see_the_names_that_are_imported_on_use():
    declared = re.findall(r"from \S+ import \w+ as (\w+)", Path(anchorscope.__file__).read_text())
    assert sorted(declared) == anchorscope.__all__
    assert not hasattr(anchorscope, "lunch")


def test_a_recipe_is_saved_from_anything_that_recipe_takes(tmp_path):
    anchorscope.save_recipe("yolov5", tmp_path / "mine.toml")
    assert anchorscope.recipe(tmp_path / "mine.toml") == anchorscope.recipe("yolov5")
    with pytest.raises(anchorscope.OutputError, match="there is no folder"):
        anchorscope.save_recipe("yolov5", tmp_path / "absent" / "mine.toml")


@pytest.mark.parametrize("name", ["a/b", "..", " "])
def test_a_name_that_no_link_can_hold_is_refused(coco, name):
    with pytest.raises(anchorscope.AnchorscopeError, match="cannot go into links"):
        anchorscope.open(coco.root, name=name)


def test_a_setting_that_is_not_honoured_warns_at_the_callers_line(coco, monkeypatch):
    imported = Imported(anchorscope.recipe(), ["It is not taken over."])
    monkeypatch.setattr(recipes, "load_recipe", lambda source: imported)
    with pytest.warns(anchorscope.UnhonouredWarning) as caught:
        anchorscope.assign(coco.open(), 1, "config.yaml")
    assert {warning.filename for warning in caught} == {__file__}


def test_every_public_function_has_a_docstring():
    public = [getattr(anchorscope, name) for name in anchorscope.__all__]
    assert [each.__name__ for each in filter(isfunction, public) if not each.__doc__] == []
