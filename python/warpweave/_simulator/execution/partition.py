"""The warps that run one region. They compute each value once, together, and synchronise one by one."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import SimulationError, UnsupportedError
from ..ir.module import Block, Op
from ..lowering.steps import Barrier, CounterWait, LaneBarrier, Scratch, Step, TensorWait
from ..memory.undefined import Held
from ..sync.races import READ, WRITE, Access, Footprint, Kind, order_lanes
from ..sync.warps import Action, Loops, Site, Warp
from .handlers import HANDLERS, Flow
from .held import apply_to_held
from .hints import apply_hints

if TYPE_CHECKING:
    from ..memory.shared_memory import View
    from .cta import CTA
    from .program import Program

# Pauses whenever the warps have been given something to do, and returns a region's results.
Running = Generator[None, None, Sequence[Any]]

_LDS_WAIT = "a wait for the wave's LDS accesses (a bare s_barrier has none)"


class Partition:
    def __init__(self, cta: CTA, warps: list[Warp], barrier: int) -> None:
        self.cta = cta
        self.program: Program = cta.program
        self.warps = warps
        self.barrier = barrier  # the id of the hardware barrier that spans it
        self.values: dict[int, Any] = {}
        self.frame = 0  # where the current function's shared memory starts
        self.op = cta.program.entry
        self.loops: Loops = ()
        self.running: Running | None = None
        self.dots: deque[Any] = deque(maxlen=256)  # the wgmmas in flight, oldest first
        self.dots_retired = self.lds_issued = self.lds_retired = 0
        self.exposed: deque[View] = deque(maxlen=16)  # the views whose addresses it took last, newest first
        self.refusal: Site | None = None  # where it saw a request to cancel a cluster fail
        self._has_emitted = False
        for rank, warp in enumerate(warps):
            warp.rank = rank

    def split_off(self, warps: range, barrier: int) -> Partition:
        """A partition of other warps, which goes on from the same place."""
        partition = Partition(self.cta, self.cta.warps[warps.start : warps.stop], barrier)
        partition.frame, partition.loops = self.frame, self.loops
        return partition

    def site(self) -> Site:
        return Site(self.op, self.loops, self.cta.rank if self.cta.cluster.size > 1 else None)

    def fault(self, text: str) -> SimulationError:
        return SimulationError(text + self.site().explain(f"{self.op.name} is"))

    def unsupported(self, text: str) -> UnsupportedError:
        return UnsupportedError(text + self.site().explain(f"{self.op.name} is"))

    @property
    def threads(self) -> Any:
        """A scalar that differs between threads is an array, with an entry for each of these thread ids."""
        lanes = self.program.lanes
        return np.arange(self.warps[0].id * lanes, (self.warps[-1].id + 1) * lanes, dtype=np.int32)

    def by_warp(self, scalar: Any) -> Any:
        """A scalar's value in each lane of each warp."""
        return np.broadcast_to(scalar, len(self.warps) * self.program.lanes).reshape(len(self.warps), -1)

    def uniform(self, scalar: Any) -> int:
        """A scalar on which all threads must agree."""
        if np.ndim(scalar) and (scalar != (scalar := scalar[0])).any():
            raise self.unsupported("the simulator cannot follow threads that disagree on this op's operand")
        return int(scalar)

    def warps_where(self, predicate: Any) -> list[Warp]:
        if predicate is None or not np.ndim(predicate):
            return self.warps if predicate is None or predicate else []
        return [warp for warp, lanes in zip(self.warps, self.by_warp(predicate), strict=True) if lanes.any()]

    def emit(self, action: Action, warps: Iterable[Warp] | None = None, label: str = "") -> None:
        """Queues the current op's `action` for each warp. `label` names the time that it takes in the timeline."""
        entry = (self.site(), label, action)
        for warp in self.warps if warps is None else warps:
            warp.actions.append(entry)
        self._has_emitted = True

    def sync(self, id_: int, size: int, warps: Iterable[Warp] | None = None) -> None:
        barrier, site = self.cta.barriers[id_], self.site()
        self.emit(lambda warp: barrier.sync(warp, site, size), warps, "barrier")

    def touch(self, buffer: Op, kind: Kind, footprints: Sequence[Footprint], site: Site | None = None) -> None:
        """Each warp reads or writes its footprint with ordinary instructions."""
        site, record = site or self.site(), self.cta.races.record
        if not self.program.is_amd:
            self.emit(
                lambda w: record(w, footprints[w.rank], Access(kind, site, w.id, buffer, w.lane_column, w.tick_lanes()))
            )
            return
        stamp = self.lds_issued = next(self.cta.stamps)
        kind = kind._replace(completion=_LDS_WAIT)
        self.emit(lambda w: record(w, footprints[w.rank], Access(kind, site, w.id, buffer, w.lds.column, stamp)))

    def wait_for_lds(self, upto: int) -> None:
        if upto > self.lds_retired:
            self.lds_retired = upto
            self.emit(lambda warp: warp.lds.retire(warp.clock, upto))

    def wait_for_tensor_memory(self, stores: bool, warps: Iterable[Warp] | None = None) -> None:
        self.emit(lambda warp: (warp.tensor_stores if stores else warp.tensor_loads).drain(warp.clock), warps)

    def run(self, region: list[Block], arguments: Sequence[Any]) -> Running:
        """Interprets a region, from its first block to whichever op returns from it."""
        values, block, cta, outer = self.values, region[0], self.cta, self.loops
        while True:
            values.update(zip(block.arguments, arguments, strict=True))
            cta.count_steps(self, len(block.ops))
            for op in block.ops:
                self.op = op
                if op.before:
                    self._take_steps(op.before)
                    yield
                handler = HANDLERS[op.name]
                operands = [values[operand] for operand in op.operands]
                self._has_emitted = False
                if handler.flow is Flow.NESTED:
                    result = yield from handler.run(self, op, *operands)
                    self.op = op
                elif handler.flow is not Flow.FORWARD and any(isinstance(operand, Held) for operand in operands):
                    result = apply_to_held(self, op, handler, operands)
                else:
                    result = handler.run(self, op, *operands)
                if len(op.results) == 1:
                    values[op.results[0]] = apply_hints(self, op, result) if op.hints else result
                elif op.results:
                    values.update(zip(op.results, result, strict=True))
                if cta.timeline:
                    cta.timeline.charge(self, op)
                if op.after:
                    self._take_steps(op.after)
                if self._has_emitted:
                    yield
            if not op.successors:
                self.loops = outer
                return result  # type: ignore[no-any-return]
            block, arguments = result
            self.loops = outer + _enter(self.loops[len(outer) :], block)

    def evaluate(self, region: list[Block], arguments: Sequence[Any]) -> Sequence[Any]:
        """Applies a region of scalar arithmetic, such as a reduction's, to each element of `arguments`."""
        if len(region) > 1 and np.ndim(arguments[0]):
            shape = np.shape(arguments[0])
            rows = [self.evaluate(region, [argument[at] for argument in arguments]) for at in np.ndindex(shape)]
            return [np.array(column).reshape(shape) for column in zip(*rows, strict=True)]
        block = region[0]
        while True:
            self.values.update(zip(block.arguments, arguments, strict=True))
            for op in block.ops:
                result = HANDLERS[op.name].run(self, op, *(self.values[operand] for operand in op.operands))
                if op.results:
                    self.values.update(zip(op.results, result if op.results[1:] else [result], strict=True))
            if not op.successors:
                return result  # type: ignore[no-any-return]
            self.cta.count_steps(self, len(block.ops) if result[0].index <= block.index else 0)
            block, arguments = result

    def _take_steps(self, steps: list[Step]) -> None:
        for step in steps:
            if isinstance(step, Barrier):
                self.sync(self.barrier, len(self.warps))
            elif isinstance(step, LaneBarrier):
                self.emit(Warp.join_lanes)
            elif isinstance(step, CounterWait):
                self._wait_for_counters(step)
            elif isinstance(step, TensorWait):
                self.wait_for_tensor_memory(step.stores)
            else:
                self._use_scratch(step)

    def _use_scratch(self, step: Scratch) -> None:
        site, frame = self.site(), self.frame
        for kind, masks in ((READ, step.reads), (WRITE, step.writes)):
            if any(masks):
                self.touch(self.op, kind, self.program.scratch_footprints(masks, frame), site)
        if not self.program.is_amd:  # whose lanes do run as one
            self.emit(
                lambda warp: order_lanes(warp, site, step.reads[warp.rank] << frame, step.writes[warp.rank] << frame)
            )
        if any(step.reads):  # the op itself uses what it reads
            self.wait_for_lds(self.lds_issued)

    def _wait_for_counters(self, step: CounterWait) -> None:
        if step.lds:
            self.wait_for_lds(self.lds_issued)
        if (pending := step.copies) is not None:
            self.emit(lambda warp: warp.copies.retire(warp.clock, warp.copies.issued - pending))


def _enter(loops: Loops, target: Block) -> Loops:
    """The enclosing loops and their iterations, after a branch."""
    while loops and not loops[-1][0].index <= target.index <= loops[-1][0].loop_end:
        loops = loops[:-1]
    if target.loop_end < 0:
        return loops
    if loops and loops[-1][0] is target:
        return (*loops[:-1], (target, loops[-1][1] + 1))
    return (*loops, (target, 0))
