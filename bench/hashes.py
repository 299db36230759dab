"""Hashes the PTX and AMDGCN that the passes give, to show that a change leaves the machine code alone. Needs no GPU.

    python -m bench hashes --json before.json
    python -m bench hashes --against before.json

The cubins are no use for this: sm_100's `ptxas` does not always give the same one for the same PTX.
"""

import hashlib
import importlib
import importlib.util
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import triton
from examples.kernels import VARIANTS
from triton.backends.compiler import GPUTarget

import warpweave
from warpweave import kernels
from warpweave._compat.versions import triton_minor
from warpweave._simulator.devices import DEVICES
from warpweave.kernels._architectures import ARCHITECTURES
from warpweave.kernels._shared.launch import Launch

from .harness.options import make_parser
from .harness.report import Report
from .harness.workers import WorkerError, run_all, watch

_AMD = "default", "stages"
SCHEDULES = {"sm_90": ("default", "producer"), "sm_100": ("default",), "gfx942": _AMD, "gfx950": _AMD, "gfx1250": _AMD}


def _digest(compiled: Any) -> str:
    code = compiled.asm["ptx" if compiled.metadata.target.backend == "cuda" else "amdgcn"]
    launch = f"{compiled.metadata.num_warps} warps, {compiled.metadata.shared} bytes"
    return f"{hashlib.sha256(code.encode()).hexdigest()[:16]}, {launch}"


def _cases(suite: str) -> dict[str, Any]:
    return dict(importlib.import_module(f"bench.{suite}.cases").CASES)


def _hash(group: str, name: str, arch: str, schedule: str = "") -> dict[str, str]:
    watch("compiling", 900)
    if group == "kernels":
        return {"": _digest(kernels.compile(name, arch))}
    if group == "examples":
        (problem, config), device = VARIANTS[name], DEVICES[arch]
        launch, target = problem.launch(problem.specs(), config), GPUTarget(device.backend, device.arch, device.lanes)
        options = {**launch.kwargs, "warpweave": True, "warpweave_schedule": schedule}
        with warpweave.enabled(strict=True):
            source, parsed = Launch(launch.kernel, launch.grid, launch.args, options).specialize(target)
            return {"": _digest(triton.compile(source, target=target, options=parsed))}
    from .harness.packages.offline import call_without_running

    found = {}

    def handle(label: str, launch: Any) -> Any:
        for each in SCHEDULES[arch]:
            found[f" {label} {each}"] = _digest(compiled := launch(each, warmup=True))
        return compiled

    call_without_running(_cases(group)[name], handle)
    return found


def _jobs() -> Iterator[tuple[str, ...]]:
    """Those of the other projects are there if PyTorch and their package are."""
    for arch, schedules in SCHEDULES.items():
        if arch != "gfx1250" or triton_minor() > 6:  # Triton 3.6 never finishes some of its dots.
            yield from (("examples", name, arch, schedule) for name in VARIANTS for schedule in schedules)
            yield from (("kernels", name, arch) for name in getattr(ARCHITECTURES.get(arch), "kernels", ()))
    for suite in ("corpus", "serving") if importlib.util.find_spec("torch") else ():
        cases = _cases(suite).items()
        yield from ((suite, name, "sm_90") for name, case in cases if importlib.util.find_spec(case.package.module))


def _run_by_group(jobs: list[tuple[str, ...]]) -> Iterator[tuple[str, Any]]:
    """Each group has new processes: FlagGems imports the vLLM that `serving` has to isolate."""
    for group in dict.fromkeys(job[0] for job in jobs):
        members = [job for job in jobs if job[0] == group]
        for index, found in run_all(_hash, members, len(os.sched_getaffinity(0))):
            yield " ".join(members[index]), found


def differences(before: dict[str, str], now: dict[str, str]) -> list[str]:
    keys = [key for key in {**before, **now} if before.get(key) != now.get(key)]
    return [f"{key}: {before.get(key, 'absent')} -> {now.get(key, 'absent')}" for key in keys]


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--against", type=Path, metavar="FILE", help="an earlier --json; lists what differs")
    parser.add_argument("--only", action="append", metavar="TEXT", help="such as 'serving', or 'gemm_nt gfx942'")
    options = parser.parse_args()
    report = Report("hashes", options.json, f"Triton {triton.__version__}", partial=bool(options.only))
    try:
        earlier = options.against and json.loads(options.against.read_bytes())["details"]
        if earlier and earlier["triton"] != triton.__version__:
            parser.error(f"{options.against} is of Triton {earlier['triton']}, and this is {triton.__version__}")
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot read hashes from {options.against}: {error!r}")

    def is_chosen(job: str) -> bool:
        return any(text in job for text in options.only or [""])

    if not (jobs := [job for job in _jobs() if is_chosen(" ".join(job))]):
        parser.error(f"no job has any of {options.only} in its group, name, target and schedule")
    hashes: dict[str, dict[str, str]] = {}
    report.details = {"triton": triton.__version__, "hashes": hashes}
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TRITON_CACHE_DIR=cache, TRITON_DISABLE_LINE_INFO="1")
        for job, found in _run_by_group(jobs):
            if isinstance(found, WorkerError):  # as where a target lacks a type; a new failure shows as a difference
                print(f"{job}: {str(found).splitlines()[0]}", flush=True)
                found = {"": "does not compile"}
            hashes[job] = found
            report.save()

    def flat(jobs: dict[str, dict[str, str]]) -> dict[str, str]:
        return {job + key: value for job in sorted(jobs) if is_chosen(job) for key, value in jobs[job].items()}

    print(f"{len(flat(hashes))} hashes, of {', '.join(dict.fromkeys(job[0] for job in jobs))}.")
    changed = differences(flat(earlier["hashes"]), flat(hashes)) if earlier else []
    if earlier:
        print(*changed, f"{len(changed)} differ from {options.against}.", sep="\n")
    return report.finish() or int(bool(changed))
