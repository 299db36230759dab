"""Compiles a kernel with loops and no dot to TTGIR."""

from __future__ import annotations

from typing import Any

from triton._C.libtriton import passes

from . import exchange, stages, targets
from .compilation import Metadata, add_decisions
from .cost.rows import ROWS, UNTIMED, RowChooser, RowProfile, registers_for
from .nvidia.fusion import with_rounded_addends
from .passes import FOLDS, analyze, decision, has_hint, limit_registers, run_pass, run_passes, run_stock
from .plans import PLAN, LaunchPlan
from .schedules import CANDIDATES, DEFAULT, OBJECTION, schedule_of

# The passes know no buffer ops.
_AMD_ADDRESSING = "add_canonicalize_pointers", "add_convert_to_buffer_ops"
_FICKLE = "it takes `fast` numerics: a copy of a loop could fuse a sum with another product"


def offer_for_tuning(ttir: Any, metadata: Metadata) -> None:
    """On a target that the rule was not timed for."""
    if "rows" in analyze(ttir, "measure-rows"):
        metadata[CANDIDATES] = [DEFAULT, *UNTIMED]


def offer(ttgir: Any, metadata: Metadata, options: Any, is_fast: bool) -> None:
    """The metadata get what a launch or the tuning mode may choose in place of the default's `ttgir`."""
    if "sweep" not in (found := analyze(ttgir, "measure-rows")):
        return
    folds, is_fickle = "folds" in found, "fickle" in found and options.enable_fp_fusion
    if not is_fast and (folds or (is_fickle and not found["fickle"][0])):
        add_decisions(metadata, [decision("keep-rows", FOLDS if folds else _FICKLE)])
        return
    size, loops, special, may_test, may_spread = found["sweep"]
    is_apart = "read" in analyze(ttgir, "assume-apart")
    flags = bool(may_test), is_apart and bool(may_spread), is_apart, folds or is_fickle
    profile = RowProfile(found["blocks"], options.num_warps, size, loops, special, *flags)
    metadata.update({ROWS: profile, CANDIDATES: RowChooser(profile).for_tuning()})


def share_exps(ttgir: Any, metadata: Metadata, is_fast: bool) -> Any:
    """It pays at any size, so no launch has to choose it. `ttgir` stays as it is."""
    if str(ttgir).count("__nv_expf") < 2 or (not is_fast and _folds(ttgir)):
        return ttgir
    module, decisions, _ = run_pass(exchange.clone(ttgir), "share-exps")
    add_decisions(metadata, decisions)
    return module if any(entry["applied"] for entry in decisions) else ttgir


def _folds(module: Any) -> bool:
    return "folds" in analyze(module, "survey")


def _refuse(metadata: Metadata, reason: str) -> Any:
    add_decisions(metadata, [decision("keep-rows", reason)])
    metadata[OBJECTION] = reason


def rewrite(stock: Any, backend: Any, ttir: Any, metadata: Metadata, options: Any, args: Any, is_fast: bool) -> Any:
    """Under the schedule that `options` name. None if no pass applies."""
    schedule, is_nvidia = schedule_of(options), stock.target.backend == "cuda"
    exact = options.enable_fp_fusion and not is_fast
    # A cooperative launch counts on stock's CTAs per SM.
    is_cooperative = options.launch_cooperative_grid
    keeping = {
        "bytes": 0 if is_cooperative else schedule.row_bytes,
        "ctas": schedule.cluster if is_nvidia and stock.target.arch >= 90 else 1,
        "batch": schedule.batch,
        "async": is_nvidia,
        "exact": exact,
    }
    wanted: list[tuple[object, str, dict[str, Any]]] = [
        (schedule.apart, "assume-apart", {"every-load": schedule.cluster > 1}),
        (is_nvidia, "share-exps", {}),
        (schedule.batch > 1, "carry-scalars", {}),
        (schedule.row_bytes is not None, "keep-rows", keeping),
        (schedule.batch > 1 and not is_cooperative, "batch-loads", {"count": schedule.batch, "exact": exact}),
    ]
    if is_nvidia:
        ttgir = backend.make_ttgir(exchange.clone(ttir), metadata, options, *args)
    elif has_hint(ttir, "flattens"):  # Only `backend` guards such a nest.
        return None
    else:
        ttgir = stages.run_stage(
            stock.make_ttgir, exchange.clone(ttir), metadata, options, before={}, skip=_AMD_ADDRESSING
        )
    if not is_fast and _folds(ttgir):
        return _refuse(metadata, FOLDS)
    is_hopper = targets.find(stock.target.arch) == targets.HOPPER
    if exact and is_hopper:
        ttgir = with_rounded_addends(stock, ttgir, metadata, options)
        if ttgir is None:
            return _refuse(metadata, _FICKLE)
    module, decisions, findings = run_passes(ttgir, {name: settings for is_on, name, settings in wanted if is_on})
    add_decisions(metadata, decisions)
    applied = any(entry["applied"] and entry["pass_name"] in ("keep-rows", "batch-loads") for entry in decisions)
    if not applied or (schedule.cluster > 1 and "ctas" not in findings):
        metadata[OBJECTION] = "a pass declines"
    if not applied:
        return None
    # Triton's lowering fails on a loop that it can tell to be empty.
    run_stock(module, passes.common.add_sccp)
    run_stock(module, passes.common.add_canonicalizer)
    if is_hopper and not options.maxnreg and (registers := registers_for(options.num_warps, keeping["bytes"] or 0)):
        limit_registers(module, registers)
    if "read" in findings:
        (ctas,) = findings.get("ctas", [1])
        metadata[PLAN] = LaunchPlan(read=findings["read"], written=findings["written"], cluster=ctas)
    return module
