"""Runs the passes on TTIR that a schedule asks for."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

from triton._C.libtriton import passes

from . import exchange
from .descriptors import Descriptor
from .passes import Decisions, Findings, run_pass, run_stock
from .plans import LaunchPlan
from .schedules import Schedule

# The passes, in order, with their options.
Steps = dict[str, Mapping[str, object]]


class Rewritten(NamedTuple):
    ttir: Any
    decisions: Decisions
    findings: Findings

    @property
    def applied(self) -> set[str]:
        return {entry["pass_name"] for entry in self.decisions if entry["applied"]}

    def warps(self, options: Any) -> int:
        return max([int(options.num_warps), *self.findings.get("warps", ())])

    def plan(self, schedule: Schedule) -> LaunchPlan:
        axis, group = self.findings.get("group", (0, 1)) if schedule.planned else (0, 1)
        names = itertools.takewhile(self.findings.__contains__, map("descriptor{}".format, itertools.count()))
        descriptors = tuple(Descriptor.found(self.findings[name]) for name in names)
        lists: dict[str, Any] = {
            name: self.findings.get(name, ())
            for name in ("read", "written", "scale_guard", "tma_guard", "pair_guard", "tile_guard", "keys", "key_guard")
        }
        return LaunchPlan(axis, group, descriptors=descriptors, tiles=self.findings.get("tiles", [0])[0], **lists)


class Rewriter:
    """Good for one kernel, which it leaves as it is. Schedules that begin with the same steps share their work."""

    def __init__(self, ttir: Any, *, is_fast: bool, has_wgmma: bool, has_ptx: bool) -> None:
        self._is_fast, self._has_wgmma, self._ptx = is_fast, has_wgmma, {"use-ptx": has_ptx}
        self._done = {"": Rewritten(ttir, [], {})}

    def steps(self, schedule: Schedule) -> Steps:
        merging = {"rows": schedule.rows, "planned": schedule.planned, "exact": not self._is_fast}
        recovery = {"stores": schedule.tma_stores and not schedule.rows}
        keeps_grid = not (schedule.rows or schedule.spread_tiles or schedule.split_loops)
        wanted: list[tuple[object, str, Mapping[str, object]]] = [
            (self._is_fast, "fold-scales", self._ptx),
            (schedule.apart, "assume-apart", {}),
            (schedule.uniform_scales, "uniform-scales", {"reorder": self._is_fast}),
            (schedule.split_loops, "longest-first", {}),
            (schedule.tma and self._has_wgmma, "recover-descriptors", recovery),
            (schedule.multicast and self._has_wgmma and keeps_grid, "pair-programs", {}),
            (schedule.spread_tiles, "spread-tiles", {}),
            (schedule.rows and self._has_wgmma, "merge-programs", merging),
            (schedule.split_loops, "split-loops", self._ptx),
            (schedule.keys and self._is_fast, "widen-loops", {"keys": schedule.keys}),
            (schedule.prefetch, "prefetch-indices", {}),
            # On sm_90 that is tried where a producer's planner misses a wide load.
            (schedule.guess_strides and not self._has_wgmma, "guess-strides", {}),
        ]
        return {name: options for is_wanted, name, options in wanted if is_wanted}

    def rewrite(self, schedule: Schedule) -> Rewritten:
        """The caller must not change the module."""
        key, result = "", self._done[""]
        for name, options in self.steps(schedule).items():
            if (key := f"{key} {name}{options}") not in self._done:
                self._done[key] = _run(result, name, options)
            result = self._done[key]
        return result


def _run(before: Rewritten, name: str, options: Mapping[str, object]) -> Rewritten:
    module, made, findings = run_pass(exchange.clone(before.ttir), name, options)
    decisions = [*before.decisions, *(entry for at, entry in enumerate(made) if entry not in made[:at])]
    if not any(entry["applied"] for entry in made):
        return before._replace(decisions=decisions)
    run_stock(module, passes.common.add_canonicalizer)
    return Rewritten(module, decisions, {**before.findings, **findings})
