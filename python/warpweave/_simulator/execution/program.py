"""A compiled kernel, made ready to simulate."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any

from ..._compat.versions import fences_async_copies
from ..._compiler.nvidia.tlx import SCHEDULED_MARK
from ..devices import DEVICES
from ..errors import UnsupportedError
from ..ir.layouts import Distribution
from ..ir.module import Op, partition_warps
from ..ir.syntax import Array, Type
from ..ir.written import written_parameters
from ..lowering import stages
from ..lowering.steps import attach_steps
from ..memory.shared_memory import View
from ..memory.tensor_memory import TensorView
from ..sync.races import Footprint, Footprints
from .handlers import HANDLERS
from .hints import hints_of

_STRUCTURE = {"builtin.module", "tt.func", "ttg.warp_specialize.partitions"}


class Program:
    def __init__(self, compiled: Any) -> None:
        target = compiled.metadata.target
        device = f"sm_{target.arch}" if target.backend == "cuda" else target.arch
        if device not in DEVICES:
            raise UnsupportedError(f"the simulator knows {', '.join(DEVICES)}, but not {device}")
        # They do the same to different parts of each tensor, so one simulated CTA stands for them all.
        self.ctas: int = compiled.metadata.num_ctas
        self.name: str = compiled.name
        self.device = DEVICES[device]
        self.arch, self.is_amd = target.arch, target.backend == "hip"
        self.fences_async_copies = fences_async_copies()
        lowered = stages.lower(compiled)
        self.module = lowered.module
        self.distributions: dict[Type, Distribution] = lowered.distributions
        _reject_unknown_ops(self.module)
        stages.mark_loads_without_other(compiled, self.module)
        attrs = self.module.attrs
        self.lanes: int = attrs["ttg.threads-per-warp"]
        self.warps: int = attrs["ttg.num-warps"]
        self.total_warps: int = attrs.get("ttg.total-num-warps", self.warps)
        self.shared_bytes: int = attrs["ttg.shared"]
        # Lowering takes tensor memory for these ops. A kernel with none takes its own, in inline PTX.
        has_buffers = any(op.name == "ttng.tmem_alloc" for op in self.module.walk())
        self.tensor_columns: int = attrs["ttg.tensor_memory_size"] if has_buffers else 0
        self.functions = {op.attrs["sym_name"]: op for op in self.module.regions[0][0].ops if op.name == "tt.func"}
        self.entry = self.functions[self.name]
        self.cluster_shape: tuple[int, ...] = tuple(
            (self.ctas == 1 and self.entry.attrs.get("nvvm.cluster_dim")) or (1, 1, 1)
        )
        is_plain = _is_plain_triton(compiled) and SCHEDULED_MARK not in attrs
        self.is_scheduled_by_triton: bool = is_plain and self.total_warps == self.warps
        self.most_mbarriers = _most_mbarriers(self.module)
        ops = {op.line: (op, warps) for op, warps in _with_warps(self.module, range(self.warps))}
        for op, _ in ops.values():
            op.hints = hints_of(op)
        self.written_parameters = written_parameters(self.entry, self.functions)
        self.intended_lines = {op.location.frames for op, _ in ops.values() if op.is_intended}
        self.prints = any(op.name == "tt.print" for op, _ in ops.values())
        attach_steps(lowered.llvm, ops, self.lanes)
        # Inline PTX takes a descriptor through a cast, and the descriptor's type says how it compares integers.
        casts = (op for op in self.module.walk() if op.name == "builtin.unrealized_conversion_cast")
        self.cast_types = {op.results[0]: op.operand_types[0].text for op in casts}
        self.footprints, self.cells = Footprints(), Footprints()  # of shared and of tensor memory
        self._views: dict[tuple[Any, ...], View] = {}
        self._owners: dict[Type, Array] = {}
        self._scratch: dict[tuple[int, int], list[Footprint]] = {}

    def view(self, buffer: Op, type_: Type, base: int, origin: tuple[int, ...] = (), fault: str = "") -> View:
        key = (buffer, type_, base, origin or (0,) * len(type_.shape), fault)
        if key not in self._views:
            self._views[key] = (TensorView if type_.encoding.startswith("#ttng.tensor_memory") else View)(*key)
        return self._views[key]

    def held_by_warps(self, view: View, tensor: Type) -> list[Footprint]:
        """For each warp, the bytes of `view` that match its elements of a tensor."""
        return view.footprints(self.footprints, tensor, self.distributions[tensor].elements)

    def owners(self, tensor: Type) -> Array:
        """The warp that accesses each element."""
        if tensor not in self._owners:
            self._owners[tensor] = self.distributions[tensor].owners().reshape(tensor.shape)
        return self._owners[tensor]

    def scratch_footprints(self, masks: list[int], frame: int) -> list[Footprint]:
        key = (id(masks), frame)  # the masks live as long as their op
        if key not in self._scratch:
            self._scratch[key] = [self.footprints.of(mask << frame) for mask in masks]
        return self._scratch[key]


_programs: weakref.WeakKeyDictionary[Any, Program] = weakref.WeakKeyDictionary()


def load(compiled: Any) -> Program:
    if not (hasattr(compiled, "asm") and hasattr(compiled, "metadata")):
        raise TypeError(f"simulate takes what triton.compile or a launch returns, not {type(compiled).__name__}")
    if compiled not in _programs:
        _programs[compiled] = Program(compiled)
    return _programs[compiled]


def _reject_unknown_ops(module: Op) -> None:
    unknown = {op.name: op for op in module.walk() if op.name not in HANDLERS and op.name not in _STRUCTURE}
    if unknown:
        listed = ", ".join(f"{name} (at {op.location})" for name, op in unknown.items())
        raise UnsupportedError(f"the simulator does not know the op {listed}")


def _is_plain_triton(compiled: Any) -> bool:
    return hasattr(compiled.src, "fn") and not compiled.src.fn.is_gluon()


def _most_mbarriers(module: Op) -> int:
    ops = list(module.walk())
    if not any(op.name in ("ttng.init_barrier", "amdg.init_barrier") for op in ops):
        return 0
    return 16 + min(1024, sum(op.type.size for op in ops if op.name == "ttg.local_alloc" and op.type.element == "i64"))


def _with_warps(op: Op, warps: range, parent: Op | None = None) -> Iterator[tuple[Op, range]]:
    yield op, warps
    splits = partition_warps(parent) if parent and op.name == "ttg.warp_specialize.partitions" else None
    if op.name == "tt.func":
        warps = range(op.attrs.get("ttg.num-warps", len(warps)))
    for at, region in enumerate(op.regions):
        for block in region:
            for inner in block.ops:
                yield from _with_warps(inner, splits[at] if splits else warps, op)
