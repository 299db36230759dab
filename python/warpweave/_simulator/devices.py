"""The devices that the simulator can stand in for."""

from __future__ import annotations

import functools
import re
from typing import Any, NamedTuple

from .._compiler.nvidia.cubin import Cubin
from .._compiler.targets import QUADRANTS, TARGETS, Target


class Device(NamedTuple):
    """One model of GPU."""

    sm: Target
    num_sms: int
    capability: tuple[int, int]  # as PyTorch gives it
    l2_bytes: int

    @property
    def backend(self) -> str:
        return self.sm.backend

    @property
    def arch(self) -> int | str:
        return int(self.sm.arch) if self.backend == "cuda" else self.sm.arch

    @property
    def lanes(self) -> int:
        return self.sm.lanes

    @property
    def shared_bytes(self) -> int:
        """Of one program."""
        return self.sm.shared_bytes_per_cta()


DEVICES = {
    device.sm.name: device
    for device in (
        Device(TARGETS["sm_80"], 108, (8, 0), 40 << 20),  # A100
        Device(TARGETS["sm_86"], 82, (8, 6), 6 << 20),  # RTX 3090
        Device(TARGETS["sm_89"], 128, (8, 9), 72 << 20),  # RTX 4090
        Device(TARGETS["sm_90"], 132, (9, 0), 50 << 20),
        Device(TARGETS["sm_100"], 148, (10, 0), 126 << 20),
        Device(TARGETS["sm_120"], 170, (12, 0), 96 << 20),  # RTX 5090
        Device(TARGETS["gfx942"], 304, (9, 4), 4 << 20),
        Device(TARGETS["gfx950"], 256, (9, 5), 4 << 20),
        Device(TARGETS["gfx1250"], 256, (12, 5), 4 << 20),
    )
}


def programs_per_processor(compiled: Any, device: Device) -> int:
    """How many CTAs of a compiled kernel an SM holds at once."""
    warps, shared = compiled.metadata.num_warps, compiled.metadata.shared
    if device.backend == "hip":
        # LLVM counts the waves that a SIMD's registers hold.
        waves = re.search(r"; Occupancy: (\d+)", compiled.asm["amdgcn"])
        by_shared = device.shared_bytes // max(shared, 1)
        return max(1, min(by_shared, QUADRANTS * int(waves[1]) // warps) if waves else by_shared)
    if not compiled.kernel:  # Compiled no further than the simulator reads.
        return device.sm.ctas_per_sm(warps, 0, shared)
    return Cubin(compiled.kernel, compiled.name).ctas_per_sm(warps, shared, device.sm)


class Usage(NamedTuple):
    """As Triton's driver gives it."""

    registers: int
    spills: int  # in words
    most_threads: int


@functools.lru_cache(maxsize=256)
def usage_of(binary: bytes, name: str, device: Device) -> Usage:
    if not binary:
        return Usage(0, 0, 1024)
    if device.backend == "hip":  # The code object's metadata is MessagePack.
        registers, stack = (_packed_integer(binary, key) for key in (b".vgpr_count", b".private_segment_fixed_size"))
        return Usage(registers, stack // 4, 1024)
    cubin = Cubin(binary, name)
    warps = max(warps for warps in range(33) if not warps or device.sm.ctas_per_sm(warps, cubin.registers, 0))
    return Usage(cubin.registers, cubin.stack_bytes // 4, 32 * warps)


def _packed_integer(data: bytes, key: bytes) -> int:
    at = data.index(key) + len(key)
    return data[at] if data[at] < 0x80 else int.from_bytes(data[at + 1 : at + 1 + (1 << data[at] - 0xCC)], "big")
