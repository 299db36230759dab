"""Compiles TTGIR to a cubin ahead of Triton's stages, checks the machine code, and hands the stages the result."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from triton import knobs
from triton.runtime.errors import PTXASError

from ..._compat import versions
from ..._compat.driver_version import cuda_major
from .. import exchange
from ..compilation import REPORT, Metadata
from ..passes import decision
from ..search import Rejection, search
from ..targets import HOPPER, Usage
from . import ptxas, sass, wgmma_faults
from .cubin import Cubin
from .wgmma_faults import Fault, Kind

CHECK = "check-binary"


class Workarounds(NamedTuple):
    """Changes to a kernel's lowering that keep an old `ptxas` from going wrong."""

    separate_descriptors: bool = False
    await_operands: bool = False
    each: bool = False  # whether they apply to each wgmma, needed or not

    @staticmethod
    def against(kinds: set[Kind]) -> list[Workarounds]:
        """The cheapest first."""
        first = Workarounds(bool(kinds - {Kind.REUSED_OPERAND}), Kind.REUSED_OPERAND in kinds)
        return [first, first._replace(each=True)]


class _Cure(NamedTuple):
    workarounds: Workarounds | None
    assembler: ptxas.Assembler | None  # in place of the one in use

    def __str__(self) -> str:
        if not self.workarounds:
            return f"assembled with {self.assembler}"
        return "compiled again with a workaround" + (f" and {self.assembler}" if self.assembler else "")


# Takes TTGIR, the metadata, the options and the workarounds, and returns LLVM IR.
Lowering = Callable[[Any, Metadata, Any, Workarounds], str]


@dataclasses.dataclass(frozen=True)
class Binary:
    llir: str
    ptx: str
    cubin: bytes
    log: ptxas.Log
    # As the later stages leave it. Its report has only their decisions.
    metadata: Metadata
    # What is known to be wrong with the machine code.
    fault: str = ""

    @property
    def shared(self) -> int:
        return int(self.metadata["shared"]) + self.log.static_shared

    @property
    def usage(self) -> Usage:
        return Usage(self.metadata["num_warps"], self.log.registers, self.shared, self.log.spilled_bytes)

    @property
    def ctas_per_sm(self) -> int:
        return HOPPER.ctas_per_sm(self.metadata["num_warps"], self.log.registers, self.shared)

    def with_decision(self, name: str, reason: str) -> Binary:
        report = [*self.metadata[REPORT], decision(name, reason, applied=True)]
        return dataclasses.replace(self, metadata={**self.metadata, REPORT: report})


class Lookahead:
    """Good for one compile. It builds each module once, however often it is asked."""

    def __init__(self, backend: Any, lower: Lowering) -> None:
        self._backend, self._lower = backend, lower
        self._built: dict[tuple[str, Workarounds], Binary] = {}
        self._checked: dict[str, Binary] = {}
        self._accepted: Binary | None = None

    @classmethod
    def of_stock(cls, backend: Any) -> Lookahead:
        """It lowers as `backend` does."""

        def lower(module: Any, metadata: Metadata, options: Any, _: object) -> Any:
            return backend.make_llir(module, metadata, options, backend.target.arch)

        return cls(backend, lower)

    @property
    def assembler(self) -> ptxas.Assembler:
        return ptxas.in_use(self._backend.target.arch)

    def build(self, ttgir: Any, metadata: Metadata, options: Any, workarounds: Workarounds | None = None) -> Binary:
        """The binary as `ptxas` makes it, unchecked. This leaves `ttgir` and `metadata` as they are."""
        key = text, workarounds = str(ttgir), workarounds or Workarounds()
        if key not in self._built:
            later, arch = {**metadata, REPORT: []}, self._backend.target.arch
            llir = self._lower(exchange.from_generic(text, ttgir.context), later, options, workarounds)
            ptx = self._backend.make_ptx(llir, later, options, arch)
            self._built[key] = Binary(llir, ptx, *ptxas.assemble(self._backend, ptx, later, options, arch), later)
        return self._built[key]

    def check(self, ttgir: Any, metadata: Metadata, options: Any) -> Binary:
        """A binary whose wgmmas are right: from another assembler, or with workarounds, if need be."""
        rebuild = functools.partial(self.build, ttgir, metadata, options)
        if (text := str(ttgir)) not in self._checked:
            self._checked[text] = self._cure(self.build(ttgir, metadata, options), options, rebuild)
        return self._checked[text]

    def accept(self, binary: Binary, metadata: Metadata) -> str:
        """Stands for `make_llir`."""
        self._accepted = binary
        metadata.update(binary.metadata, **{REPORT: [*metadata.get(REPORT, ()), *binary.metadata[REPORT]]})
        return binary.llir

    def has_made(self, code: str) -> bool:
        """Whether that is the accepted LLVM IR or PTX. A user can override either."""
        return self._accepted is not None and code in (self._accepted.llir, self._accepted.ptx)

    def make_ptx(self, llir: str, *args: Any) -> Any:
        return self._accepted.ptx if self._accepted and self.has_made(llir) else self._backend.make_ptx(llir, *args)

    def make_cubin(self, ptx: str, metadata: Metadata, options: Any, arch: int) -> Any:
        binary = self._accepted
        if not binary or not self.has_made(ptx):
            if not self._is_at_risk(ptx):
                return self._backend.make_cubin(ptx, metadata, options, arch)
            cubin, log = ptxas.assemble(self._backend, ptx, metadata, options, arch)
            binary = self._cure(Binary("", ptx, cubin, log, {**metadata, REPORT: []}), options, None)
            self.accept(binary, metadata)
        if binary.fault:
            raise PTXASError(binary.fault)
        if knobs.nvidia.dump_ptxas_log:
            print(binary.log.text)
        return binary.cubin

    def _is_at_risk(self, ptx: str) -> bool:
        return "wgmma.mma_async" in ptx and bool(_risks(self.assembler))

    def _cure(self, first: Binary, options: Any, rebuild: Callable[[Workarounds], Binary] | None) -> Binary:
        faults = _faults(first, self.assembler) if self._is_at_risk(first.ptx) else []
        if not faults:
            return first
        problem = f"in {self.assembler}'s code, {faults[0]}"
        newer = ptxas.newer_than(self.assembler)
        usable = [each for each in newer if each.version[0] <= max(cuda_major(), self.assembler.version[0])]
        kinds = {fault.kind for fault in faults}

        def cures() -> Iterator[_Cure]:
            # One that makes the same mistake is of no use alone.
            yield from (
                _Cure(None, each) for each in usable if not (rebuild and Kind.REUSED_OPERAND in kinds & _risks(each))
            )
            for workarounds in Workarounds.against(kinds) if rebuild else ():
                yield from (_Cure(workarounds, each) for each in (None, *usable))

        def build(cure: _Cure) -> tuple[Binary, list[Fault]]:
            binary = rebuild(cure.workarounds) if rebuild and cure.workarounds else first
            binary = self._reassemble(binary, options, cure.assembler) if cure.assembler else binary
            return binary.with_decision(CHECK, f"{cure}: {problem}"), _faults(binary, cure.assembler or self.assembler)

        def inspect(_: _Cure, result: tuple[Binary, list[Fault]]) -> Rejection[_Cure] | None:
            kinds.update(fault.kind for fault in result[1])
            return Rejection(str(result[1][0])) if result[1] else None

        trials = search(cures(), build, inspect)
        if trials and not trials[-1].rejection:
            return trials[-1].result[0]
        tried = [(first, faults), *(trial.result for trial in trials)]
        # A doubt that every assembler raises comes from the PTX.
        doubts = wgmma_faults.doubts(first.ptx)
        doubtful = [(binary, left) for binary, left in tried if all(fault.kind in doubts for fault in left)]
        others = (self._reassemble(first, options, assembler) for assembler in newer if assembler not in usable)
        if doubtful and all(map(_inspect, others)):
            return min(doubtful, key=lambda attempt: len(attempt[1]))[0]
        remedy = (
            "With a driver for CUDA 13, install `nvidia-cuda-nvcc>=13.3`, whose ptxas warpweave then uses. "
            "Otherwise try other block sizes."
        )
        return dataclasses.replace(first, fault=f"{first.metadata['name']} is miscompiled: {problem}. {remedy}")

    def _reassemble(self, binary: Binary, options: Any, assembler: ptxas.Assembler) -> Binary:
        arch = self._backend.target.arch
        cubin, log = ptxas.assemble(self._backend, binary.ptx, binary.metadata, options, arch, assembler=assembler)
        return dataclasses.replace(binary, cubin=cubin, log=log)


def _risks(assembler: ptxas.Assembler) -> set[Kind]:
    if assembler.version < ptxas.FIXED:
        return set(Kind)
    return set() if versions.guards_register_operands() else {Kind.REUSED_OPERAND}


def _faults(binary: Binary, assembler: ptxas.Assembler) -> list[Fault]:
    risks = _risks(assembler)
    return [fault for fault in _inspect(binary) if fault.kind in risks] if risks else []


def _inspect(binary: Binary) -> list[Fault]:
    return wgmma_faults.find(sass.blocks_of(Cubin(binary.cubin, binary.metadata["name"])))
