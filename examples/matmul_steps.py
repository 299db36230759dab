"""Adds the GEMM's techniques one at a time, and prints what each gains. Needs a Hopper GPU.

python -m examples.matmul_steps
"""

import functools
import statistics

import torch
from bench.harness.machine import describe_gpu
from bench.harness.options import make_parser, require_gpu
from bench.harness.report import Report
from bench.harness.timing import OPERATOR_HEAD_START, Sampling, Timer, interleave

from warpweave import kernels

PLAIN = {
    "block": (128, 256, 64),
    "producer": False,
    "epilogue": False,
    "persistent": False,
    "partitions": 1,
    "multicast": False,
}
STEPS = {
    "eight warps do everything": {},
    "`producer`": {"producer": True},  # A warp of its own loads.
    "`persistent`": {"persistent": True},  # A CTA takes several tiles.
    "`partitions=2`": {"partitions": 2},  # Each warp group has its own rows.
    "`epilogue`": {"epilogue": True},  # Warps of their own store.
    "`multicast`": {"multicast": True},  # Two CTAs share each load of b.
}
SAMPLING = Sampling(rounds=3, burst=6e-3, rest=0.05, head_start=OPERATOR_HEAD_START)
SHAPES = ((8192, 8192, 1024), (8192, 8192, 8192))


def rates(m: int, n: int, k: int) -> dict[str, float]:
    a, weight = (torch.randn(rows, k, device="cuda", dtype=torch.bfloat16) for rows in (m, n))
    calls, settings = {}, PLAIN
    for name, change in STEPS.items():
        settings = {**settings, **change}
        calls[name] = functools.partial(kernels.matmul, a, weight.T, **settings)
        torch.testing.assert_close(calls[name](), a @ weight.T, rtol=1e-2, atol=1e-1)
    timers = {name: Timer([call]) for name, call in {**calls, "cuBLAS": lambda: a @ weight.T}.items()}
    rounds = interleave(timers, SAMPLING)
    return {name: 2e-12 * m * n * k / statistics.median(times) for name, times in rounds.items()}


def main() -> None:
    parser = make_parser(__doc__)
    path = parser.parse_args().json
    require_gpu(parser)
    report = Report("kernels", path, describe_gpu())
    torch.cuda.set_stream(torch.cuda.Stream())
    columns = {" × ".join(map(str, shape)): rates(*shape) for shape in SHAPES}
    report.start("matmul-steps", dict.fromkeys(["TFLOP/s", *columns], ".0f"), f"In bf16. {SAMPLING}")
    for name in *STEPS, "cuBLAS":
        report.add(name, *(column[name] for column in columns.values()))
    report.finish()


if __name__ == "__main__":
    main()
