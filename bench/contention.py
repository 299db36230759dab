"""Times persistent kernels on an idle GPU, and while another stream holds some SMs, as a collective does."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from examples import kernels as examples
from examples.kernels import tensors
from torch.nn import attention, functional
from triton.language.extra.cuda import globaltimer

import warpweave
from warpweave import kernels

from .harness import accuracy
from .harness.machine import describe_gpu
from .harness.options import make_parser, positive, require_gpu
from .harness.report import Report
from .harness.timing import OPERATOR_HEAD_START, Sampling, Timer
from .harness.workers import Worker, WorkerError, watch
from .inductor import cases as inductor_cases

HELD = 8
_BURST_SECONDS, _HOLD_NANOSECONDS, _REST_SECONDS = 3e-3, 30_000_000, 0.03

Call = Callable[[], Any]


class Case(NamedTuple):
    make: Callable[[], tuple[Call, Call]]  # what to compare with, and ours
    floor: float  # of ours over the other's speed, with SMs held


def _normal(*shape: int) -> Any:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def unchanged(problem: examples.Problem, config: examples.Config, **options: Any) -> tuple[Call, Call]:
    data = tensors.allocate(problem)
    launch = problem.launch(data, config)

    def run(**options: Any) -> Any:
        launch(**options)
        return data[tensors.written(problem)[0]]

    return functools.partial(run, warpweave=False), functools.partial(run, warpweave=True, **options)


def matmul(m: int, n: int, k: int) -> tuple[Call, Call]:
    a, b = _normal(m, k), _normal(k, n)
    return lambda: a @ b, lambda: kernels.matmul(a, b)


def attend(length: int, causal: bool) -> tuple[Call, Call]:
    q, k, v = _normal(3, 4, 32, length, 128)

    def cudnn() -> Any:
        with attention.sdpa_kernel(attention.SDPBackend.CUDNN_ATTENTION):
            return functional.scaled_dot_product_attention(q, k, v, is_causal=causal)

    return cudnn, lambda: kernels.attention(q, k, v, causal=causal)


def template(name: str) -> tuple[Call, Call]:
    """The other side is cuBLAS, and then a second kernel if the epilogue needs one."""
    case = inductor_cases.CASES[name]
    operands = case.inputs(_normal)
    ours = inductor_cases.compiled(case.function, True, inductor_cases.only_ours())
    return functools.partial(case.function, *operands), functools.partial(ours, *operands)


def normalise(rows: int, columns: int) -> tuple[Call, Call]:
    x = _normal(rows, columns)
    return lambda: functional.layer_norm(x, (columns,)), lambda: kernels.layer_norm(x)


_TILE = examples.Config(128, 256, 64, warps=8, stages=4)
_SIZES = (4096, 4096, 4096), (8192, 8192, 4096)
CASES = {
    **{
        f"unchanged {'×'.join(map(str, size))}": Case(
            functools.partial(unchanged, examples.Gemm(*size, layout="nn"), _TILE, warpweave_schedule="producer"), 0.95
        )
        for size in _SIZES
    },
    **{f"matmul {'×'.join(map(str, size))}": Case(functools.partial(matmul, *size), 0.9) for size in _SIZES},
    **{
        f"{'causal ' * causal}attention {length}": Case(functools.partial(attend, length, causal), 0.9)
        for length in (2048, 8192)
        for causal in (False, True)
    },
    **{f"template: {name}": Case(functools.partial(template, name), 0.9) for name in ("bias", "residual")},
    "layer norm 2048×65536": Case(functools.partial(normalise, 2048, 65536), 0.9),
}


@triton.jit
def _hold(out, nanoseconds):
    until = globaltimer() + nanoseconds
    while globaltimer() < until:
        pass
    tl.store(out + tl.arange(0, 1024), 1)


def check(other: Call, ours: Call) -> None:
    if not (error := accuracy.error(other().clone(), ours())) < 0.02:
        raise RuntimeError(f"it is wrong by {error:.2g} of the largest value")


def measure(calls: tuple[Call, ...], rounds: int) -> dict[bool, list[float]]:
    """Each call's median in µs, by whether SMs are held. A CTA of 32 warps leaves no room for a GEMM's."""
    collective, out = torch.cuda.Stream(), torch.empty(1024, device="cuda", dtype=torch.int32)
    timers = [Timer([call]) for call in calls]
    times: dict[bool, list[list[float]]] = {held: [[] for _ in calls] for held in (False, True)}
    for round_ in range(rounds):
        for held in times:
            for at in ((at + round_) % len(calls) for at in range(len(calls))):
                torch.cuda.synchronize()
                time.sleep(_REST_SECONDS)
                if held:
                    with torch.cuda.stream(collective):
                        _hold[(HELD,)](out, _HOLD_NANOSECONDS, num_warps=32)
                times[held][at].append(1e6 * timers[at].burst(_BURST_SECONDS, OPERATOR_HEAD_START))
    torch.cuda.synchronize()  # The last holder has yet to store to `out`.
    return {held: list(map(statistics.median, sides)) for held, sides in times.items()}


def _time(name: str, rounds: int) -> dict[bool, list[float]]:
    watch("compiling and checking", 300)
    warpweave.enable([], strict=True)
    with torch.cuda.stream(torch.cuda.Stream()):
        calls = CASES[name].make()
        check(*calls)
        watch("timing", 30 + rounds)
        return measure(calls, rounds)


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--only", action="append", choices=CASES, metavar="CASE", help="; ".join(CASES))
    parser.add_argument("--rounds", type=positive, default=7, help="timings of each side (default 7)")
    options = parser.parse_args()
    require_gpu(parser)
    report = Report("contention", options.json, describe_gpu(), partial=bool(options.only))
    titles = "case", "idle: other, µs", "idle: ours", f"{HELD} SMs held: other", "held: ours"
    sampling = Sampling(options.rounds, _BURST_SECONDS, _REST_SECONDS)
    report.start("held", {**dict.fromkeys(titles, ".0f"), "speed, held": ".2f"}, str(sampling))
    worker, missed = Worker(), []
    for name in options.only or CASES:
        try:
            times = worker.call(_time, name, options.rounds)
        except WorkerError as error:
            report.fail(f"{name}: {error}")
            continue
        report.add(name, *times[False], *times[True], speed := times[True][0] / times[True][1])
        if speed < CASES[name].floor:
            missed.append(f"{name} ({CASES[name].floor})")
    worker.close()
    print(f"\nUnder their floors: {', '.join(missed) or 'none'}.")
    return report.finish() or int(bool(missed))
