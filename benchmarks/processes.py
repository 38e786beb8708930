"""Time and peak memory of some work, in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

_MEASURE = """
import json, os, resource, sys, time
{setup}
start = time.perf_counter()
{work}
seconds = time.perf_counter() - start
unit = 1 if sys.platform == "darwin" else 1024
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
print(json.dumps([seconds, peak / 2**20, objects]), flush=True)
os._exit(0)
"""


def measure(work: str, path: Path, home: str, setup: str = "") -> list[float]:
    """Return seconds, peak resident MiB, and the number of objects read."""
    command = [sys.executable, "-c", _MEASURE.format(work=work, setup=setup), str(path)]
    output = subprocess.check_output(command, env=os.environ | {"ANCHORSCOPE_HOME": home})
    return list(json.loads(output.splitlines()[-1]))
