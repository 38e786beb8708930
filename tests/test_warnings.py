"""All threads share the filters of warnings, and `catch_warnings` changes them for all."""

import ast
import pickletools
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import pytest
from numpy.lib import format as npy

from anchorscope.anchors.frameworks.documents import parse_python
from anchorscope.formats.classification.npz import _read_array
from anchorscope.formats.classification.pickles import Pickled


def read_config(folder):
    assert parse_python(r'pattern = "\d"') == {"pattern": r"\d"}


def read_python_2_array(folder):
    header = b"{'descr': '|u1', 'fortran_order': False, 'shape': (2L,), }\n"
    with ZipFile(file := folder / "old.npz", "w") as archive:
        archive.writestr("y.npy", b"\x93NUMPY\x01\x00%c\x00%b\x07\x09" % (len(header), header))
    assert _read_array(file, None).tolist() == [7, 9]


def read_pickle(folder):
    content = b"(dS'note'\nS'\\q'\nsS'labels'\n(I7\nI9\nls."
    assert Pickled(content, "batch").numbers("labels").tolist() == [7, 9]


@pytest.mark.parametrize(
    ("read", "module", "step"),
    [
        (read_config, ast, "parse"),
        (read_python_2_array, npy, "read_array"),
        (read_pickle, pickletools, "genops"),
    ],
)
def test_a_reader_hides_its_own_warnings_and_not_another_threads(
    read, module, step, tmp_path, monkeypatch
):
    real = getattr(module, step)

    def interrupted(*arguments, **options):
        with ThreadPoolExecutor() as pool:
            pool.submit(warnings.warn, "A setting was not honoured.").result()
        return real(*arguments, **options)

    with warnings.catch_warnings(record=True, action="always") as given, monkeypatch.context() as m:
        m.setattr(module, step, interrupted)
        read(tmp_path)
    assert [str(each.message) for each in given] == ["A setting was not honoured."]


_ROUTES_WITHOUT_FASTAPIS_FILTER = """
import warnings
from anchorscope.web.application import create_app

warnings.simplefilter = lambda *arguments, **options: None  # as if another thread undid it at once
print(len(create_app([]).openapi()["paths"]))
"""


def test_routes_are_built_in_silence_when_another_thread_restores_the_filters():
    command = [sys.executable, "-c", _ROUTES_WITHOUT_FASTAPIS_FILTER]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (int(run.stdout) > 20, run.stderr) == (True, "")
