"""Counts what sm_100's matmul takes under each of its settings, with no GPU. With --time, times it on such a GPU."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from .harness import settings_timing
from .harness.options import make_parser
from .harness.report import Report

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


def _report_counts(path: Path | None) -> int:
    import triton

    from warpweave import kernels

    report = Report("blackwell", path, f"Compiled for sm_100 with Triton {triton.__version__}")
    titles = "settings", "registers", "spilled bytes", "shared memory, KiB", "tensor memory, columns"
    report.start("counts", dict.fromkeys(titles, ".0f"), "Registers and spills are as `cuobjdump` gives them.")
    for settings in SETTINGS:
        counts, title = count(kernels.compile("matmul", "sm_100", **settings)), settings_timing.title(settings)
        report.add(title, *counts._replace(shared_bytes=round(counts.shared_bytes / 1024)))
        if counts.spilled_bytes:
            report.fail(f"{title} spills")
    return report.finish()


def main() -> int:
    options = settings_timing.parse(make_parser(__doc__))
    if options.time:
        return settings_timing.report_times("blackwell", "sm_100", {"matmul": SETTINGS}, options)
    return _report_counts(options.json)
