"""Time and peak memory of some work, in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

_MEASURE = """
import json, os, sys, time
{setup}
start = time.perf_counter()
{work}
seconds = time.perf_counter() - start
# Not ru_maxrss, which starts at the parent's peak.
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
print(json.dumps([seconds, peak / 2**20, objects]), flush=True)
os._exit(0)
"""


def measure(work: str, path: Path, home: str, setup: str = "") -> list[float]:
    """Return seconds, peak resident MiB, and the number of objects read."""
    command = [sys.executable, "-c", _MEASURE.format(work=work, setup=setup), str(path)]
    output = subprocess.check_output(command, env=os.environ | {"ANCHORSCOPE_HOME": home})
    return list(json.loads(output.splitlines()[-1]))
