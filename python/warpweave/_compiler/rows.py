"""Compiles a kernel with loops and no dot to TTGIR."""

from __future__ import annotations

from typing import Any

from triton._C.libtriton import passes

from . import exchange
from .compilation import Metadata, add_decisions
from .passes import run_passes, run_stock
from .plans import PLAN, LaunchPlan
from .schedules import Schedule


def rewrite(ttgir: Any, schedule: Schedule, metadata: Metadata, options: Any, target: Any, is_fast: bool) -> Any:
    """`ttgir` is stock's, and stays as it is."""
    exact, is_nvidia = {"exact": not is_fast and options.enable_fp_fusion}, target.backend == "cuda"
    has_clusters = is_nvidia and target.arch >= 90
    # A cooperative launch counts on stock's CTAs per SM.
    is_cooperative = options.launch_cooperative_grid
    keeping = {
        "bytes": 0 if is_cooperative else schedule.row_bytes,
        "ctas": schedule.cluster if has_clusters else 1,
        "batch": schedule.batch,
    }
    wanted = [
        (schedule.apart, "assume-apart", {"every-load": schedule.cluster > 1}),
        (schedule.batch > 1, "carry-scalars", {}),
        (schedule.row_bytes is not None and is_nvidia, "keep-rows", keeping | exact),
        (schedule.batch > 1 and not is_cooperative, "batch-loads", {"count": schedule.batch} | exact),
    ]
    if not (steps := {name: settings for is_wanted, name, settings in wanted if is_wanted}):
        return ttgir
    module, decisions, findings = run_passes(exchange.clone(ttgir), steps)
    add_decisions(metadata, decisions)
    if not any(entry["applied"] and entry["pass_name"] != "assume-apart" for entry in decisions):
        return ttgir
    # Triton's lowering fails on a loop that it can tell to be empty.
    run_stock(module, passes.common.add_sccp)
    run_stock(module, passes.common.add_canonicalizer)
    if "read" in findings:
        metadata[PLAN] = LaunchPlan(
            read=findings["read"], written=findings["written"], cluster=findings.get("ctas", [1])[0]
        )
    return module
