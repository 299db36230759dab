"""Adds the GEMM's techniques one at a time, and prints what each gains. Needs a Hopper GPU.

python -m examples.matmul_steps
"""

import functools
import statistics

import torch
from bench.timing import OPERATOR_HEAD_START, Schedule, Timer, interleave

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
    "a producer warp loads": {"producer": True},
    "a CTA takes several tiles": {"persistent": True},
    "each warp group has its own rows": {"partitions": 2},
    "epilogue warps store": {"epilogue": True},
    "two CTAs share each load of b": {"multicast": True},
}
SHAPES = ((8192, 8192, 1024), (8192, 8192, 8192))


def rates(m: int, n: int, k: int) -> dict[str, float]:
    a, weight = (torch.randn(rows, k, device="cuda", dtype=torch.bfloat16) for rows in (m, n))
    calls, settings = {}, PLAIN
    for name, change in STEPS.items():
        settings = {**settings, **change}
        calls[name] = functools.partial(kernels.matmul, a, weight.T, **settings)
        torch.testing.assert_close(calls[name](), a @ weight.T, rtol=1e-2, atol=1e-1)
    timers = {name: Timer([call]) for name, call in {**calls, "cuBLAS": lambda: a @ weight.T}.items()}
    rounds = interleave(timers, Schedule(rounds=3, burst=6e-3, rest=0.05, head_start=OPERATOR_HEAD_START))
    return {name: 2e-12 * m * n * k / statistics.median(times) for name, times in rounds.items()}


def main() -> None:
    torch.cuda.set_stream(torch.cuda.Stream())
    columns = [rates(*shape) for shape in SHAPES]
    print("| TFLOP/s |", *(f"{' × '.join(map(str, shape))} |" for shape in SHAPES))
    print("|---" * (1 + len(SHAPES)) + "|")
    for name in columns[0]:
        print(f"| {name} |", *(f"{column[name]:.0f} |" for column in columns))


if __name__ == "__main__":
    main()
