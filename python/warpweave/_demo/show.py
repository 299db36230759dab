"""Prints the demo."""

from __future__ import annotations

import sys
import textwrap
from typing import Any

from .. import __version__
from .._compat import versions
from .._report import report
from .._table import format_table
from . import cases, gpu, ptx


def main() -> int:
    print(f"warpweave {__version__} on Triton {versions.triton_version()}, compiling for sm_90", flush=True)
    missing = gpu.why_unavailable()
    correct = [_show(case, measure=missing is None) for case in (cases.linear(), cases.attention())]
    if missing:
        print(f"\nNot checked or timed: {missing}.")
    return 0 if all(correct) else 1


def _show(case: cases.Case, measure: bool) -> bool:
    """Returns False if a result is wrong."""
    print(f"\n{case.title}\n", flush=True)
    stock, woven = case.compile(on=False), case.compile(on=True)
    before, after = _facts(stock), _facts(woven)
    rows = [["", "stock", "warpweave"], *([name, before[name], after[name]] for name in before)]
    notes = [str(report(woven))]
    correct = True
    if measure:
        errors, speeds = gpu.measure(case)
        correct = all(error <= gpu.TOLERANCE for error in errors)
        rows.append(["largest relative error against PyTorch", *(f"{error:.1e}" for error in errors)])
        if correct:
            rows.append(["TFLOP/s", *(f"{speed:.0f}" for speed in speeds[:2])])
            notes.insert(0, f"{speeds[1] / speeds[0]:.2f}x stock; PyTorch reaches {speeds[2]:.0f} TFLOP/s")
    print(textwrap.indent("\n\n".join([format_table(rows), *notes]), "  "), flush=True)
    if not correct:
        print(f"warpweave demo: error: wrong result, over {gpu.TOLERANCE:.1e} from PyTorch's", file=sys.stderr)
    return correct


def _facts(compiled: Any) -> dict[str, str]:
    barriers = ptx.hot_loop_barriers(compiled.asm["ptx"])
    return {
        "warps": str(compiled.metadata.num_warps),
        "barriers across warp groups in the hot loop": "no loop" if barriers is None else str(barriers),
        "shared memory": f"{compiled.metadata.shared / 1024:.1f} KiB",
    }
