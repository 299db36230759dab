"""How many programs of a compiled kernel a device holds at once."""

from __future__ import annotations

import re
from typing import Any

from .._cubin import Cubin, ctas_per_sm
from .devices import Device


def programs_per_processor(compiled: Any, device: Device) -> int:
    warps, shared = compiled.metadata.num_warps, compiled.metadata.shared
    if device.backend == "hip":
        # LLVM counts the waves that a SIMD's registers hold, and a compute unit has four SIMDs.
        waves = re.search(r"; Occupancy: (\d+)", compiled.asm["amdgcn"])
        by_shared = device.shared_bytes // max(shared, 1)
        return max(1, min(by_shared, 4 * int(waves[1]) // warps) if waves else by_shared)
    if not compiled.kernel:  # Compiled no further than the simulator reads.
        return ctas_per_sm(warps, 0, shared)
    return Cubin(compiled.kernel, compiled.name).ctas_per_sm(warps, shared)
