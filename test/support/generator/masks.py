"""Compares generated attention-like kernels under a `split-loops` schedule with stock, at many lengths and windows."""

import os
import random
import sys

import numpy as np

import warpweave
from support.generator import seeds
from support.generator.sources import kernel_of
from support.harness import integers, launches

KEYS, STEP, PROGRAMS = 256, 32, 3
_SIZES = ("shift", "window", "length", "lower", "upper")
_MASKS = [
    "rows[:, None] >= columns[None, :]",
    "columns[None, :] < rows[:, None]",
    "~(columns[None, :] > rows[:, None])",
    "rows[:, None] - columns[None, :] < window",
    "rows[:, None] <= columns[None, :] + window",
    "rows[:, None] * 2 > columns[None, :] * 3 - window",
    "((rows[:, None] >= columns[None, :]) | (columns[None, :] < window))",
    "(tl.where(rows < length, 1, 0).to(tl.int1))[:, None]",
    "(length - start > tl.arange(0, 32))[None, :]",
    "(columns % 5 != 0)[None, :]",
    "(columns.to(tl.uint32) < length.to(tl.uint32))[None, :]",
    "start < window",
]


def source_of(seed, height):
    dice = random.Random(seed)
    mask = " & ".join(["inside[None, :]", *(f"({each})" for each in dice.sample(_MASKS, dice.randint(1, 3)))])
    upper = dice.choice(["upper", f"tl.minimum(upper, tl.maximum(shift + first + {height}, 0))"])
    counting = dice.choice(["keys", "keys", "blocks", "carried", "wide"])
    loop = {
        "blocks": [f"for block in range(lower // 32, tl.cdiv({upper}, 32)):", "    start = block * 32"],
        "wide": [f"for start in range(lower.to(tl.int64), {upper}, 32):"],
    }.get(counting, [f"for start in range(lower, {upper}, 32):"])
    work = [
        dice.choice(["at = columns & 255", "at = tl.load(pages + (columns & 255), inside, 0)"]),
        "keys = tl.load(k + at[None, :] * 32 + depth[:, None], inside[None, :], 1.0)",
        dice.choice(["scores = tl.dot(queries, keys)", "scores = tl.dot(queries, keys) * 0.5"]),
        dice.choice(
            [
                "scores = tl.where(mask, scores, -1.0)",
                "scores = tl.where(mask == 0, -1.0, scores)",
                "scores += tl.where(mask, 0.0, -4.0)",
                "scores *= mask",
            ]
        ),
        "values = tl.load(v + at[:, None] * 32 + depth[None, :], inside[:, None], 0.0)",
        "total = tl.dot(scores.to(tl.float16), values, -total)",  # so that the order and the count show
    ]
    skip = dice.choice(["", "if tl.max(tl.max(mask.to(tl.int32), 1), 0) != 0:", "if tl.sum(mask.to(tl.int32)) > 0:"])
    body = [
        *["columns = start + tl.arange(0, 32)"] * (counting != "carried"),
        "inside = columns < length",
        f"mask = tl.broadcast_to({mask}, {height}, 32)",
        *([skip, *(f"    {line}" for line in work)] if skip else work),
        *["columns += 32"] * (counting == "carried"),
        *["total += 1.0"] * (dice.random() < 0.1),
    ]
    lines = [
        f"first, own, depth = tl.program_id(0) * {height}, tl.arange(0, {height}), tl.arange(0, 32)",
        *["length += tl.load(pages + tl.program_id(0)) % 8"] * (dice.random() < 0.5),
        *["if first >= length:", "    return"] * (dice.random() < 0.3),
        f"rows = shift + first + {dice.choice(['own', 'own // 4', 'own.to(tl.int64)'])}",
        "tile = (first + own)[:, None] * 32 + depth[None, :]",
        f"queries, total = tl.load(q + tile), tl.zeros(({height}, 32), tl.float32)",
        *["columns = lower + tl.arange(0, 32)"] * (counting == "carried"),
        *loop,
        *(f"    {line}" for line in body),
        "tl.store(out + tile, total)",
    ]
    return f"def masked(q, k, v, pages, out, {', '.join(_SIZES)}):\n" + "".join(f"    {line}\n" for line in lines)


def _sizes(dice):
    """Near multiples of the step, where an iteration changes sides; and so large that indices wrap."""

    def near(*blocks):
        return STEP * dice.choice(blocks) + dice.choice([-2, -1, 0, 0, 1, 2, 13])

    for _ in range(8):
        yield near(0, 2, 4), near(0, 3, 5, 9), near(1, 5, 7, 9), dice.choice([0, 0, 32, -64, 7]), near(0, 6, 8)
    top = 2**31 - 1
    yield top - near(1, 2, 3), near(3), near(7), 0, near(5)
    yield near(3), top - near(1, 3), near(7), 0, near(5)
    yield top - 300, near(3), top - 9, top - 200, top - 40


def compare(seed, device="sm_90", schedule="split-loops", running=launches):
    """What the passes did, in their own words. Raises if the values change."""
    height = 64 if seed % 4 == 0 else 16
    kernel = kernel_of(source_of(seed, height), do_not_specialize=_SIZES)
    q, k, v = (integers((rows, 32), seed=at, most=1) for at, rows in enumerate((PROGRAMS * height, KEYS, KEYS)))
    pages = np.random.default_rng(seed).permutation(KEYS).astype(np.int32)
    with running(device, seed=seed):
        for sizes in _sizes(random.Random(seed)):
            want, got = np.zeros((2, *q.shape), np.float32)
            kernel[(PROGRAMS,)](q, k, v, pages, want, *sizes, num_stages=1, warpweave=False)
            ours = kernel[(PROGRAMS,)](q, k, v, pages, got, *sizes, warpweave=True, warpweave_schedule=schedule)
            np.testing.assert_array_equal(got, want, str(dict(zip(_SIZES, sizes, strict=True))))
    done = (each for each in warpweave.report(ours) if each.applied and each.pass_name != "membar")
    return {" ".join(decision.reason.split()[:3]) for decision in done}


def main():
    parser = seeds.make_parser(__doc__)
    parser.add_argument("--target", default="sm_90")
    parser.add_argument("--schedule", default="split-loops")
    args = parser.parse_args()
    os.environ.update(WARPWEAVE_FORCE="1")
    return seeds.run(args, lambda seed: compare(seed, args.target, args.schedule))


if __name__ == "__main__":
    sys.exit(main())
