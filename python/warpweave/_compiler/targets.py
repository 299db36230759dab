"""The architectures as lib/Target describes them, and their rules of occupancy."""

from __future__ import annotations

from typing import NamedTuple

from .. import _C

# An SM's registers lie in four files, and a warp runs on one. AMD calls each a SIMD.
QUADRANTS = 4
_SHARED_STEP = 128
_MOST_REGISTERS = 255
_HOPELESS_BYTES = 1024


class Usage(NamedTuple):
    """Of a CTA."""

    warps: int
    registers: int
    shared: int
    spilled: int  # bytes

    @property
    def is_hopeless(self) -> bool:
        """Whether it spills more than any schedule can mend. Each try would take `ptxas` seconds."""
        return self.spilled > _HOPELESS_BYTES


class Target(NamedTuple):
    name: str
    backend: str
    arch: str
    mma: str
    lanes: int
    # The most that an SM holds.
    shared_bytes: int
    registers: int
    warps: int
    ctas: int
    reserved_bytes: int  # of shared memory, for each CTA
    register_step: int

    def shared_bytes_per_cta(self, ctas: int = 1) -> int:
        return self.shared_bytes // ctas - self.reserved_bytes

    def warps_per_quadrant(self, registers: int) -> int:
        """As many as it has registers for, if each thread takes `registers`."""
        return self.registers // QUADRANTS // (self.lanes * _round_up(max(registers, 1), self.register_step))

    def ctas_per_sm(self, warps: int, registers: int, shared: int) -> int:
        """CUDA's rule. `registers` are a thread's; 0 if they are not known."""
        by_registers = QUADRANTS * self.warps_per_quadrant(registers) // warps
        by_shared = self.shared_bytes // _round_up(shared + self.reserved_bytes, _SHARED_STEP)
        return min(self.ctas, self.warps // warps, by_registers, by_shared)

    def most_registers(self, warps: int, ctas: int) -> int:
        """The registers a thread can have if `ctas` CTAs are to share an SM."""
        threads = _round_up(warps * ctas, QUADRANTS) * self.lanes
        return min(_MOST_REGISTERS, self.registers // threads // self.register_step * self.register_step)


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step


TARGETS = {fields["name"]: Target(**fields) for fields in _C.targets()}
HOPPER = TARGETS["sm_90"]


def find(arch: int | str) -> Target | None:
    """The description of a `GPUTarget.arch`, if there is one."""
    return next((target for target in TARGETS.values() if target.arch == str(arch)), None)


def mma_of(arch: int | str) -> str | None:
    return target.mma if (target := find(arch)) else None
