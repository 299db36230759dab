"""Times Meta's TLX tutorials, unchanged, as warpweave compiles them and as Meta's fork of Triton does.

    pip install --no-deps --target FORK fbtriton==3.7.4
    python -m bench.tlx FORK

Each compiler has a process of its own, as each is a package named `triton`. They take turns on the GPU.
"""

import argparse
import fnmatch
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from . import tlx_blackwell_cases, tlx_cases
from .tlx_cases import TUTORIALS, Device, kernel_of
from .workers import Worker, WorkerError, run_all, watch

CASES = {**tlx_cases.CASES, **tlx_blackwell_cases.CASES}
CHIPS = {name: "sm_90" if name in tlx_cases.CASES else "sm_100" for name in CASES}
FLOOR = 0.98
TOLERANCE = 5e-3  # of the largest value; fp16 rounds by up to 5e-4

_COMPILERS = ("warpweave", "fork")
_timer: Any = None


def choose_compiler(compiler: str, fork: Path) -> Device:
    if compiler == "fork" and "triton" not in sys.modules:
        os.environ["WARPWEAVE"] = "0"
        sys.path.insert(0, str(fork))
    import torch
    import triton
    from triton.tools.tensor_descriptor import TensorDescriptor

    if Path(triton.__file__).is_relative_to(fork) != (compiler == "fork"):
        raise RuntimeError(f"the process for {compiler} has imported {triton.__file__}")
    if compiler == "warpweave":
        import warpweave

        warpweave.enable(strict=True)
    torch.manual_seed(0)
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    return Device(
        torch,
        torch.cuda.get_device_properties(0).multi_processor_count,
        lambda shape, dtype: torch.randn(shape, dtype=getattr(torch, dtype), device="cuda"),
        TensorDescriptor.from_tensor,
        lambda tensor: tensor.float(),
    )


def _prepare(compiler: str, fork: Path, name: str, size: tuple[int, ...]) -> float:
    """Compiles and checks a case, and makes it the one that `_burst` times. Returns its error."""
    global _timer
    watch("compiling", 300)
    _timer = None
    launch = CASES[name].launch(choose_compiler(compiler, fork), *size)
    kernel = kernel_of(CASES[name], fork)
    kernel.warmup(*launch.args, grid=launch.grid, **launch.kwargs)
    watch("running", 30)
    from .timing import Timer

    _timer = Timer([lambda: kernel[launch.grid](*launch.args, **launch.kwargs)])
    return launch.error()


def _burst(seconds: float) -> float:
    watch("timing", 30)
    return float(_timer.burst(seconds))


def _measure(workers: dict[str, Worker], name: str, size: tuple[int, ...], options: Any) -> list[float]:
    """Each compiler's median time. Raises `WorkerError` if a kernel fails or is wrong."""
    for compiler, worker in workers.items():
        if not (error := worker.call(_prepare, compiler, options.fork, name, size)) < TOLERANCE:
            raise WorkerError(f"{compiler} is wrong by {error:.2g} of the largest value")
    times: dict[str, list[float]] = {compiler: [] for compiler in workers}
    for turn in range(options.rounds):
        for compiler in _COMPILERS[:: 1 if turn % 2 else -1]:
            time.sleep(options.rest)
            times[compiler].append(workers[compiler].call(_burst, options.burst))
    return [statistics.median(times[compiler]) for compiler in _COMPILERS]


def _parse() -> Any:
    parser = argparse.ArgumentParser(
        prog="python -m bench.tlx", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("fork", type=lambda text: Path(text).resolve(), help="the folder that fbtriton is installed in")
    parser.add_argument("--chip", default="sm_90", choices=("sm_90", "sm_100"), help="the GPU's (default sm_90)")
    parser.add_argument("--only", default="*", help=f"a pattern for some of: {', '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=7, help="timings of each kernel (default 7)")
    parser.add_argument("--burst", type=float, default=0.01, help="seconds of work in a timing (default 0.01)")
    parser.add_argument("--rest", type=float, default=0.1, help="seconds ahead of each timing (default 0.1)")
    options = parser.parse_args()
    options.names = [name for name in fnmatch.filter(CASES, options.only) if CHIPS[name] == options.chip]
    if not (options.fork / TUTORIALS).is_dir():
        parser.error(
            f"{options.fork} has no {TUTORIALS}; run pip install --no-deps --target {options.fork} fbtriton==3.7.4"
        )
    if not options.names:
        parser.error(f"no case for {options.chip} matches {options.only!r}; the cases are {', '.join(CASES)}")
    if options.rounds < 1 or options.burst <= 0 or options.rest < 0:
        parser.error("--rounds and --burst must be positive, and --rest must not be negative")
    if not Path("/dev/nvidiactl").exists():
        parser.error(f"this needs an {options.chip} GPU")
    return options


def main() -> int:
    options = _parse()
    import torch  # noqa: F401  (Once, for all the processes. It loads neither Triton nor CUDA.)

    for compiler in _COMPILERS:  # Fills Triton's cache, in parallel. A failure shows again below.
        jobs = [(compiler, options.fork, name, CASES[name].sizes[0]) for name in options.names]
        list(run_all(_prepare, jobs, min(len(jobs), os.cpu_count() or 1)))
    workers, ratios, failures = {compiler: Worker() for compiler in _COMPILERS}, [], 0
    print("| kernel | size | warpweave, µs | fork, µs | speed |\n|---|---|---|---|---|")
    for name in options.names:
        for size in CASES[name].sizes:
            row = f"| {name} | {' × '.join(map(str, size))} |"
            try:
                ours, theirs = _measure(workers, name, size, options)
            except WorkerError as error:
                print(row, "failed | | |", flush=True)
                print(error, file=sys.stderr)
                failures += 1
                continue
            ratios.append(theirs / ours)
            print(row, f"{ours * 1e6:.1f} | {theirs * 1e6:.1f} | {ratios[-1]:.3f} |", flush=True)
    for worker in workers.values():
        worker.close()
    if ratios:
        print(f"\ngeomean {statistics.geometric_mean(ratios):.3f}, lowest {min(ratios):.3f}, floor {FLOOR}")
    return int(failures > 0 or min(ratios) < FLOOR)


if __name__ == "__main__":
    sys.exit(main())
