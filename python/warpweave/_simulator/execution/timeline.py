"""A trace of the warps' work and waits, in the JSON format that Perfetto opens.

Its times come from a rough model of the hardware. They show who waits for whom; they do not predict speed.
"""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Any

from ..ir.module import Op
from ..sync.warps import MEMORY_LATENCY, Site, Warp
from .handlers import HANDLERS, Flow

if TYPE_CHECKING:
    from .partition import Partition
    from .program import Program

_ISSUE = 4  # cycles
_MOST_SLICES = 500_000  # in one track; Perfetto grows slow beyond


class Timeline:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._file = open(path, "w", encoding="utf-8")  # noqa: SIM115
        self._file.write('{"displayTimeUnit": "ns", "traceEvents": [')
        self._separator = "\n"
        self._tracks = 0

    def __enter__(self) -> Timeline:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.write("\n]}\n")
        self._file.close()

    def write(self, **event: Any) -> None:
        self._file.write(self._separator + json.dumps(event))
        self._separator = ",\n"

    def track(self, program: Program, ids: tuple[int, int, int]) -> Track:
        self._tracks += 1
        self.write(ph="M", name="process_name", pid=self._tracks, args={"name": f"{program.name}, program {ids}"})
        return Track(self, self._tracks, program.lanes)


class Track:
    """One program, shown as a process with a thread for each warp and for each warp group's wgmmas.

    Perfetto prints a row's number after its name, so the numbers are those of real threads.
    """

    def __init__(self, timeline: Timeline, pid: int, lanes: int) -> None:
        self._timeline, self._pid, self._lanes = timeline, pid, lanes
        self._rows: set[int] = set()
        self._slices = self._mma_free = 0

    def charge(self, partition: Partition, op: Op) -> None:
        """Makes the partition's warps spend the time that it takes to issue `op`."""
        if cycles := _cycles(partition, op):
            partition.emit(lambda warp: warp.spend(cycles))

    def record(self, warp: Warp, site: Site, label: str, start: int) -> None:
        name, category = (f"wait: {label}", "wait") if label else (site.op.name, "work")
        row = max(1, self._lanes * warp.id)  # Perfetto takes 0 for "none"
        self._slice(row, f"warp {warp.id}, thread", name, category, site, start, warp.time)

    def run_mma(self, name: str, warps: range, site: Site, issued: int, cycles: int) -> int:
        """Books the tensor cores, which all warps share, for an instruction of `warps`."""
        start = max(issued, self._mma_free)
        self._mma_free = start + cycles
        last_thread = self._lanes * warps.stop - 1
        self._slice(last_thread, f"{name}, up to thread", name, "mma", site, start, self._mma_free)
        return self._mma_free

    def _slice(self, row: int, title: str, name: str, category: str, site: Site, start: int, stop: int) -> None:
        if stop == start or self._slices == _MOST_SLICES:
            return
        self._slices += 1
        write, where = self._timeline.write, {"pid": self._pid, "tid": row}
        if row not in self._rows:
            self._rows.add(row)
            write(ph="M", name="thread_name", args={"name": title}, **where)
            write(ph="M", name="thread_sort_index", args={"sort_index": row}, **where)
        args = {"line": site.op.location.brief, "code": site.op.location.code, "iteration": [n for _, n in site.loops]}
        # The format counts in microseconds; a cycle is shown as a nanosecond.
        write(ph="X", name=name, cat=category, ts=start / 1000, dur=(stop - start) / 1000, args=args, **where)


def _cycles(partition: Partition, op: Op) -> int:
    flow = HANDLERS[op.name].flow
    if flow in (Flow.FORWARD, Flow.NESTED) or (flow is Flow.MOVE and not op.before) or op.name == "arith.constant":
        return 0
    tensors = [type_.size for type_ in (*op.operand_types, *op.types) if type_.kind == "tensor"]
    if not tensors:
        return _ISSUE if flow is Flow.EFFECT and not op.results and not op.successors else 0
    per_thread = -(-max(tensors) // (len(partition.warps) * partition.program.lanes))
    if op.name == "tt.dot":
        return per_thread * op.operand_types[0].shape[-1] // 8
    if op.name in ("tt.load", "amdg.buffer_load"):
        return per_thread + MEMORY_LATENCY
    return per_thread * (4 if op.name.startswith("math.") else 1)
