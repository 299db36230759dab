"""Counts what sm_100's matmul takes under each of its settings, with no GPU. With --time, times it on such a chip."""

import argparse
import re
import subprocess
import sys
import tempfile
from typing import Any, NamedTuple

from . import settings_timing

SETTINGS: list[dict[str, Any]] = [
    {"two_ctas": False, "producer": False, "epilogue": False, "persistent": False},
    {"two_ctas": False, "epilogue": False},
    {"two_ctas": False},
    {"two_ctas": False, "clc": True},
    {"two_ctas": False, "partitions": 2},
    {"two_ctas": True},
    {"two_ctas": True, "clc": True},
    {"two_ctas": True, "partitions": 2},
    {"two_ctas": True, "partitions": 2, "clc": True},
]


class Counts(NamedTuple):
    registers: int
    spilled_bytes: int  # the stack, which holds nothing else
    shared_bytes: int
    tensor_columns: int


def count(compiled: Any) -> Counts:
    from triton import knobs

    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(compiled.asm["cubin"])
        file.flush()
        usage = subprocess.check_output([knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True)
    found = re.search(r"REG:(\d+) STACK:(\d+)", usage)
    if not found:
        raise RuntimeError(f"cuobjdump gave no counts: {usage}")
    return Counts(int(found[1]), int(found[2]), compiled.metadata.shared, compiled.metadata.tmem_size)


def _print_counts() -> int:
    from warpweave import kernels

    print(
        "| settings | registers | spilled bytes | shared memory, KiB | tensor memory, columns |\n|---|---|---|---|---|"
    )
    spilled = 0
    for settings in SETTINGS:
        counts = count(kernels.compile("matmul", "sm_100", **settings))
        spilled += counts.spilled_bytes
        cells = counts._replace(shared_bytes=round(counts.shared_bytes / 1024))
        print(f"| {settings_timing.title(settings)} |", *(f"{cell} |" for cell in cells), flush=True)
    return int(spilled > 0)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.blackwell", description=__doc__)
    options = settings_timing.parse(parser)
    return settings_timing.print_times("sm_100", {"matmul": SETTINGS}, options) if options.time else _print_counts()


if __name__ == "__main__":
    sys.exit(main())
