"""The devices that the simulator can stand in for."""

from __future__ import annotations

import functools
import re
from typing import Any, NamedTuple

from .._compiler.nvidia.cubin import HOPPER, Cubin, Multiprocessor, ctas_per_sm


class Device(NamedTuple):
    backend: str
    arch: int | str
    lanes: int
    shared_bytes: int  # of one program
    processors: int
    capability: tuple[int, int]  # as PyTorch gives it
    l2_bytes: int
    sm: Multiprocessor = HOPPER


DEVICES = {
    "sm_80": Device("cuda", 80, 32, 163 * 1024, 108, (8, 0), 40 << 20, Multiprocessor(164 * 1024, 64, 32)),  # A100
    "sm_86": Device("cuda", 86, 32, 99 * 1024, 82, (8, 6), 6 << 20, Multiprocessor(100 * 1024, 48, 16)),  # RTX 3090
    "sm_89": Device("cuda", 89, 32, 99 * 1024, 128, (8, 9), 72 << 20, Multiprocessor(100 * 1024, 48, 24)),  # RTX 4090
    "sm_90": Device("cuda", 90, 32, 227 * 1024, 132, (9, 0), 50 << 20),
    "sm_100": Device("cuda", 100, 32, 227 * 1024, 148, (10, 0), 126 << 20),
    "sm_120": Device(
        "cuda", 120, 32, 99 * 1024, 170, (12, 0), 96 << 20, Multiprocessor(100 * 1024, 48, 24)
    ),  # RTX 5090
    "gfx942": Device("hip", "gfx942", 64, 64 * 1024, 304, (9, 4), 4 << 20),
    "gfx950": Device("hip", "gfx950", 64, 160 * 1024, 256, (9, 5), 4 << 20),
    "gfx1250": Device("hip", "gfx1250", 32, 320 * 1024, 256, (12, 5), 4 << 20),
}


def programs_per_processor(compiled: Any, device: Device) -> int:
    """How many CTAs of a compiled kernel an SM holds at once."""
    warps, shared = compiled.metadata.num_warps, compiled.metadata.shared
    if device.backend == "hip":
        # LLVM counts the waves that a SIMD's registers hold, and a compute unit has four SIMDs.
        waves = re.search(r"; Occupancy: (\d+)", compiled.asm["amdgcn"])
        by_shared = device.shared_bytes // max(shared, 1)
        return max(1, min(by_shared, 4 * int(waves[1]) // warps) if waves else by_shared)
    if not compiled.kernel:  # Compiled no further than the simulator reads.
        return ctas_per_sm(warps, 0, shared, device.sm)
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
    warps = max(warps for warps in range(33) if not warps or ctas_per_sm(warps, cubin.registers, 0, device.sm))
    return Usage(cubin.registers, cubin.stack_bytes // 4, 32 * warps)


def _packed_integer(data: bytes, key: bytes) -> int:
    at = data.index(key) + len(key)
    return data[at] if data[at] < 0x80 else int.from_bytes(data[at + 1 : at + 1 + (1 << data[at] - 0xCC)], "big")
