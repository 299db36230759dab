"""Compares generated kernels that load a row in several loops, under a schedule that keeps the row, with stock."""

import random
import sys
from typing import NamedTuple

import numpy as np

import warpweave
from support.generator import seeds
from support.generator.sources import kernel_of
from support.harness import integers, launches

PROGRAMS, PITCH = 2, 2560
# What an iteration does with its `values`, along `axis`.
FOLDS = {
    "sum": ["total = tl.sum(values, axis, keep_dims=True) - total"],
    "squares": ["total += tl.sum(values * values, axis, keep_dims=True)"],
    "a tile of squares": ["each += values * values"],
    "maximum": ["most = tl.max(tl.maximum(values, most))"],
    "online": [
        "higher = tl.maximum(most, tl.max(values))",
        "total = total * (most - higher + 1) + tl.sum(values - higher, axis, keep_dims=True)",
        "most = higher",
    ],
    "welford": ["count += 1", "each += (values - each) / count"],
    "two exponentials": [
        "peak = tl.where(each > values, each, values)",
        "shrink = tl.where(peak == 2, 1.0, tl.extra.cuda.libdevice.exp(each - peak))",
        "count = count * shrink + tl.where(peak == 2, 1.0, tl.extra.cuda.libdevice.exp(values - peak))",
        "each = peak",
    ],
}
SCHEDULES = (
    "keep-4-kib",
    "keep-16-kib+batch-4-loads",
    "keep-4-kib+batch-2-loads",
    "batch-4-loads",
    "keep-4-kib+cluster-of-2",
    "keep-4-kib+cluster-of-4+batch-2-loads",
    "keep-8-kib+cluster-of-8",
)
KINDS = "shared memory keeps", "in each of", "start their loads", "carries one number", "one exponential", "is rounded"


class Reduction(NamedTuple):
    dtype: str = "fp16"
    block: int = 512
    height: int = 1  # the rows of a program; over 1, its tiles are matrices
    other: tuple = ("0.0", "1.0", None)  # of each loop's load
    is_carried: bool = False
    is_peeled: bool = False
    has_second_input: bool = False
    # Where the last loop stores, and which other store there is.
    target: str = "y"
    extra: str = ""
    length: int | None = None  # if it is a constant
    fold: str = "sum"  # among `FOLDS`
    is_centred: bool = False  # whether each later loop subtracts a mean


def reduction_of(seed):
    dice = random.Random(seed)
    pick, is_carried = dice.choice, dice.random() < 0.3
    return Reduction(
        pick(["fp16", "bf16", "fp32", "int8"]),
        pick([128, 512, 512, 1024]),
        pick([1, 1, 2]),
        (*(pick(["0.0", "-1.0"]) for _ in range(pick([1, 2]))), pick([None, "0.0", "2.0"])),
        is_carried,
        not is_carried and dice.random() < 0.25,
        dice.random() < 0.3,
        pick(["y", "y", "y", "x"]),
        pick(["", "", "statistic", "first loop", "other mask"]),
        pick([None, None, 2048, 1200]),
        pick(list(FOLDS)),
        dice.random() < 0.3,
    )


def source_of(kernel):
    block, is_matrix = kernel.block, kernel.height > 1
    lines = [
        *[f"n = {kernel.length}"] * bool(kernel.length),
        f"rows = tl.program_id(0) * {kernel.height}{f' + tl.arange(0, {kernel.height})[:, None]' * is_matrix}",
        f"lanes = tl.arange(0, {block}){'[None, :]' * is_matrix}",
        f"total = tl.zeros({(kernel.height, 1) if is_matrix else (1,)}, tl.float32)",
        f"axis: tl.constexpr = {int(is_matrix)}",
        "most, each = -9.0, tl.zeros((rows + lanes).shape, tl.float32)",
        "count = tl.zeros_like(each)",
    ]
    for number, other in enumerate(kernel.other):
        is_last, pointers = number + 1 == len(kernel.other), "moving" if kernel.is_carried else "x + at"
        limit = "n - 16" if is_last and kernel.extra == "other mask" else "n"
        body = [
            f"at, inside = rows * {PITCH} + (start + lanes), start + lanes < {limit}",
            f"values = tl.load({pointers}, inside, {other}).to(tl.float32)",
            *["values += tl.load(z + at, inside, 0.0)"] * kernel.has_second_input,
            *["values -= mean"] * (kernel.is_centred and number > 0),
            *[f"moving += {block}"] * kernel.is_carried,
        ]
        if is_last:
            body += [f"tl.store({kernel.target} + at, (values + total + most + each + count) % 7, inside)"]
        else:
            body += FOLDS[kernel.fold]
            body += ["tl.store(y + at, values + 1, inside)"] * (kernel.extra == "first loop")
        lines += [f"moving = x + rows * {PITCH} + lanes"] * kernel.is_carried
        lines += [f"for start in range({block * (kernel.is_peeled and number == 0)}, n, {block}):"]
        lines += [f"    {line}" for line in body]
        lines += ["mean = tl.sum(each + total) / (n + 3)"] * kernel.is_centred
        lines += ["tl.store(statistics + rows + tl.arange(0, 1), total)"] * (kernel.extra == "statistic" and not number)
    return "def reduce(x, y, z, statistics, n):\n" + "".join(f"    {line}\n" for line in lines)


def _launch(compiled, kernel, length, overlap, **options):
    """With `overlap`, the output is that many elements behind the input, in one array."""
    size = PROGRAMS * kernel.height * PITCH
    memory, statistics = integers(3 * size, kernel.dtype), np.zeros(PROGRAMS * kernel.height, np.float32)
    x, y = memory[:size], memory[2 * size if overlap is None else overlap :][:size]
    z = integers(size, "fp32", seed=1)
    if kernel.dtype != "int8":  # The order of a sum is to show, and so is a product that is fused with it.
        memory *= np.random.default_rng(0).random(memory.shape).astype(memory.dtype)
    return [memory, statistics], compiled[(PROGRAMS,)](x, y, z, statistics, length, **options)


def compare_on(kernel, sizes, schedule, seed=0, running=launches):
    """The reasons of the last launch's decisions. `sizes` are lengths with overlaps. Raises if the values change."""
    compiled = kernel_of(source_of(kernel))
    with running(seed=seed), warpweave.enabled(strict=True):
        for length, overlap in sizes:
            want, _ = _launch(compiled, kernel, length, overlap, warpweave=False)
            got, ours = _launch(compiled, kernel, length, overlap, warpweave_schedule=schedule)
            for found, wanted in zip(got, want, strict=True):
                np.testing.assert_array_equal(found, wanted, f"{schedule}, {length}, {overlap}")
    return [each.reason for each in warpweave.report(ours)]


def compare(seed, running=launches):
    pick = random.Random(seed).choice
    sizes = [(pick([0, 1, 77]), None), (pick([512, 2048]), 0), (pick([16, 1200, 2560]), None)]
    reasons = compare_on(reduction_of(seed), sizes, SCHEDULES[seed % len(SCHEDULES)], seed, running)
    return [kind for kind in KINDS if any(kind in reason for reason in reasons)]


def main():
    args = seeds.make_parser(__doc__).parse_args()
    return seeds.run(args, compare, lambda seed: str(reduction_of(seed)))


if __name__ == "__main__":
    sys.exit(main())
