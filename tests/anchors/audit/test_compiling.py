"""Until the kernel is compiled, small jobs take the dense path, with the same results."""

import os
import subprocess
import sys

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anchorscope
from anchorscope.anchors.assignment import assign_image
from anchorscope.anchors.audit.compiling import is_compiled, load_kernel
from tests.anchors.audit.cases import awkward_image, recipes

# The stand-in for the compiler's process only notes that it was asked for.
FIRST_USE = """
import sys, anchorscope, pyarrow.parquet as pq
from unittest.mock import patch
from anchorscope.anchors.audit import compiling
with patch.object(compiling, "_start_compiler") as compiler:
    data = anchorscope.open(sys.argv[1])
    pq.write_table(anchorscope.audit(data), "audit")
    pq.write_table(anchorscope.simulate(data, epochs=1), "simulate")
print(compiling.is_compiled(), "numba" in sys.modules, compiler.call_count)
"""


@pytest.mark.parametrize("name", ["demo-scenes", "demo-drone"])
def test_a_fresh_install_answers_without_the_kernel(demo, tmp_path, name):
    command = [sys.executable, "-c", FIRST_USE, demo / name]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "empty")}
    said = subprocess.check_output(command, text=True, cwd=tmp_path, env=environment)
    assert said == "False False 1\n"

    load_kernel()
    data = anchorscope.open(demo / name)
    assert pq.read_table(tmp_path / "audit").equals(anchorscope.audit(data))
    assert pq.read_table(tmp_path / "simulate").equals(anchorscope.simulate(data, epochs=1))


# The compiler is held still, as it is on a busy machine. The program prints its children's IDs.
STARVED = """
import anchorscope, psutil
from anchorscope.anchors.audit.compiling import prepare_for
prepare_for(anchorscope.recipe("ultralytics-yolo11"), 1, lambda *_: None)
for child in psutil.Process().children():
    child.suspend()
    print(child.pid)
"""


def test_repeated_commands_share_one_compiler_which_holds_no_pipe(tmp_path):
    compilers, counts = [], []
    try:
        for cache in ("first", "first", "second"):
            environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
            command = [sys.executable, "-c", STARVED]
            said = subprocess.run(command, capture_output=True, env=environment, timeout=120)
            compilers += [psutil.Process(int(pid)) for pid in said.stdout.split()]
            counts.append(len(compilers))
    finally:
        for compiler in compilers:
            compiler.kill()
    assert counts == [1, 1, 2]


def test_another_process_knows_that_the_kernel_is_compiled():
    load_kernel()
    assert is_compiled()
    program = "from anchorscope.anchors.audit import compiling; print(compiling.is_compiled())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True\n"


@given(recipes("thresholds"), st.integers(0, 2**32))
def test_the_shortcut_for_a_lone_object_equals_matching_it(recipe, seed):
    rng = np.random.default_rng(seed)
    assignment = assign_image(awkward_image(rng), recipe)
    for number in assignment.kept.tolist():
        for shift in (0, 0), tuple(rng.uniform(-4, 4, 2).tolist()):
            expected = assignment.match_alone(number, shift).passes_main_test
            assert assignment.passes_alone(number, shift) == expected
