"""Counts what sm_100's matmul takes under each of its settings, with no GPU. With --time, times it on such a chip."""

import argparse
import functools
import re
import statistics
import subprocess
import sys
import tempfile
from typing import Any, NamedTuple

from .workers import Worker, WorkerError, watch

TOLERANCE = 2e-2  # of the largest value; both sides round to bf16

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


def _name(settings: dict[str, Any]) -> str:
    return "`" + ", ".join(f"{name}={value}" for name, value in settings.items()) + "`"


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
        print(f"| {_name(settings)} |", *(f"{cell} |" for cell in cells), flush=True)
    return int(spilled > 0)


def _time(size: tuple[int, int, int], rounds: int) -> dict[str, float]:
    """The median seconds of each of the settings, once it is found right, and of cuBLAS."""
    watch("starting", 120)
    import torch

    from warpweave import kernels

    from .timing import OPERATOR_HEAD_START, Schedule, Timer, interleave

    if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (10, 0):
        raise RuntimeError("--time needs an sm_100 GPU")
    m, n, k = size
    a, b = (torch.randn((rows, k), device="cuda", dtype=torch.bfloat16) for rows in (m, n))
    wanted, timers = a @ b.T, {"cuBLAS": Timer([lambda: a @ b.T])}
    for settings in SETTINGS:
        watch(f"compiling and checking {_name(settings)}", 120)
        call = functools.partial(kernels.matmul, a, b.T, **settings)
        if not (error := float((call() - wanted).abs().max() / wanted.abs().max())) < TOLERANCE:
            raise RuntimeError(f"wrong by {error:.2g} of the largest value")
        timers[_name(settings)] = Timer([call])
    watch("timing", 60 + 10 * rounds)
    times = interleave(timers, Schedule(rounds, 0.01, 0.1, OPERATOR_HEAD_START))
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def _print_times(sizes: list[tuple[int, int, int]], rounds: int) -> int:
    worker = Worker()
    try:
        for m, n, k in sizes:
            times = worker.call(_time, (m, n, k), rounds)
            print(f"\n| {m} × {n} × {k} | TFLOP/s | / cuBLAS |\n|---|---|---|")
            for name, seconds in times.items():
                print(f"| {name} | {2e-12 * m * n * k / seconds:.0f} | {times['cuBLAS'] / seconds:.3f} |", flush=True)
    except WorkerError as error:
        print(str(error).splitlines()[0], file=sys.stderr)
        return 1
    finally:
        worker.close()
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.blackwell", description=__doc__)
    parser.add_argument("--time", action="store_true", help="time `a @ b.T` in bf16, beside cuBLAS")
    parser.add_argument("--size", type=int, nargs=3, action="append", metavar=("M", "N", "K"), help="may be repeated")
    parser.add_argument("--rounds", type=int, default=5, help="timings of each kernel (default 5)")
    options = parser.parse_args()
    sizes = options.size or [(4096,) * 3, (8192,) * 3]
    if options.rounds < 1 or min(map(min, sizes)) < 1:
        parser.error("--rounds and each --size must be positive")
    return _print_times(sizes, options.rounds) if options.time else _print_counts()


if __name__ == "__main__":
    sys.exit(main())
