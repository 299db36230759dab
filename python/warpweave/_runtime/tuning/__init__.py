"""The tuning mode: a kernel's own launches go to each of its schedules in turn, and the fastest is kept.

No launch is added or repeated, and all schedules give the same results. So kernels that work in place need no care.

A `TunedKernel` has a kernel's schedules, and a `TuningRun` for each size. Launches reach it from `triton_kernels` or
from `_inductor.tuning`, and each schedule is launched by a launcher that was made for its binary.
"""

from __future__ import annotations

import threading

from ..._compat.availability import is_unchanged
from ..._compat.patches import TUNING, first_problem
from .. import clock
from . import configs, triton_kernels

_lock = threading.Lock()
_installed = False


def install(strict: bool) -> bool:
    """Comes with the first request to tune, so that other processes' launches pay nothing. False if it cannot."""
    global _installed
    with _lock:
        if not _installed and is_unchanged(first_problem(TUNING), "Kernels keep their default schedules.", strict):
            for part in clock, triton_kernels, configs:
                part.install()
            _installed = True
    return _installed
