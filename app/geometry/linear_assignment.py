"""SciPy's `linear_sum_assignment`, which DETR calls, so that ties fall as they do there.

nanolsap is that solver without the other 140 MB of SciPy. It has no wheel for Linux on Arm.
"""

import platform
from typing import TYPE_CHECKING

if TYPE_CHECKING or platform.machine() != "aarch64":
    from nanolsap import linear_sum_assignment
else:
    from scipy.optimize import linear_sum_assignment

__all__ = ["linear_sum_assignment"]
