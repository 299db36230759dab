"""Compiles a kernel with loops and no dot to TTGIR."""

from __future__ import annotations

from typing import Any

from triton._C.libtriton import passes

from . import exchange, stages
from .compilation import Metadata, add_decisions
from .cost.rows import ROWS, UNTIMED, RowChooser, RowProfile
from .passes import analyze, has_hint, run_passes, run_stock
from .plans import PLAN, LaunchPlan
from .schedules import CANDIDATES, DEFAULT, OBJECTION, Schedule

# The passes know no buffer ops.
_AMD_ADDRESSING = "add_canonicalize_pointers", "add_convert_to_buffer_ops"


def offer_for_tuning(ttir: Any, metadata: Metadata) -> None:
    """On a target that the rule was not timed for."""
    if "rows" in analyze(ttir, "measure-rows"):
        metadata[CANDIDATES] = [DEFAULT, *UNTIMED]


def offer(ttgir: Any, metadata: Metadata, options: Any) -> None:
    """The metadata get what a launch or the tuning mode may choose in place of stock's `ttgir`."""
    if "sweep" in (found := analyze(ttgir, "measure-rows")):
        size, loops, special, may_test, may_spread = found["sweep"]
        is_apart = "read" in analyze(ttgir, "assume-apart")
        flags = bool(may_test), is_apart and bool(may_spread), is_apart
        profile = RowProfile(found["blocks"], options.num_warps, size, loops, special, *flags)
        metadata.update({ROWS: profile, CANDIDATES: RowChooser(profile).for_tuning()})


def rewrite(
    stock: Any, backend: Any, ttir: Any, schedule: Schedule, metadata: Metadata, options: Any, args: Any
) -> Any:
    """None if no pass applies. Stock's bits stay also under `fast` numerics, which would gain nothing here."""
    is_nvidia, exact = stock.target.backend == "cuda", {"exact": options.enable_fp_fusion}
    # A cooperative launch counts on stock's CTAs per SM.
    is_cooperative = options.launch_cooperative_grid
    keeping = {
        "bytes": 0 if is_cooperative else schedule.row_bytes,
        "ctas": schedule.cluster if is_nvidia and stock.target.arch >= 90 else 1,
        "batch": schedule.batch,
        "async": is_nvidia,
    }
    wanted: list[tuple[object, str, dict[str, Any]]] = [
        (schedule.apart, "assume-apart", {"every-load": schedule.cluster > 1}),
        (schedule.batch > 1, "carry-scalars", {}),
        (schedule.row_bytes is not None, "keep-rows", keeping | exact),
        (schedule.batch > 1 and not is_cooperative, "batch-loads", {"count": schedule.batch} | exact),
    ]
    if is_nvidia:
        ttgir = backend.make_ttgir(exchange.clone(ttir), metadata, options, *args)
    elif has_hint(ttir, "flattens"):  # Only `backend` guards such a nest.
        return None
    else:
        ttgir = stages.run_stage(
            stock.make_ttgir, exchange.clone(ttir), metadata, options, before={}, skip=_AMD_ADDRESSING
        )
    module, decisions, findings = run_passes(ttgir, {name: settings for is_on, name, settings in wanted if is_on})
    add_decisions(metadata, decisions)
    applied = {entry["pass_name"] for entry in decisions if entry["applied"]} - {"assume-apart", "carry-scalars"}
    if not applied or (schedule.cluster > 1 and "ctas" not in findings):
        metadata[OBJECTION] = "a pass declines"
    if not applied:
        return None
    # Triton's lowering fails on a loop that it can tell to be empty.
    run_stock(module, passes.common.add_sccp)
    run_stock(module, passes.common.add_canonicalizer)
    if "read" in findings:
        (ctas,) = findings.get("ctas", [1])
        metadata[PLAN] = LaunchPlan(read=findings["read"], written=findings["written"], cluster=ctas)
    return module
