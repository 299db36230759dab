"""Compares generated kernels whose programs share tiles, under a schedule that merges them, with stock.

Their arithmetic is exact, so the values must be equal.
"""

import random
import sys

import numpy as np

import warpweave
from support.generator import seeds
from support.generator.sources import kernel_of
from support.harness import integers, launches

KEYS, MOST_PROGRAMS, BIASES = 256, 11, 1024
MERGED = "merge-64-rows+planned+split-loops"
_SIZES = ("length", "shift", "group")
_SEQUENCES = [
    ["sequence = 0"],
    ["sequence = program // group"],
    ["sequence = program // 8"],
    ["sequence = program // 6"],
    ["sequence = tl.load(table + program // 2) % 3"],
    ["sequence = (program + 1) // 3 % 2"],
    ["sequence = 0", "while (sequence + 1) * (sequence + group) < program:", "    sequence += 1"],
    ["sequence = tl.sum((tl.arange(0, 8) * group < program).to(tl.int32))"],
    ["sequence = 1", "if program > group:", "    if program == 7:", "        return", "    sequence = 2"],
]
_ENDS = ["length", "length + tl.load(table + program) % 3 * 20", "tl.minimum(length, first + shift)"]
_EXTRAS = [
    "scores += (start + program) % 3",
    "scores += tl.load(table + (program + start // 32) % 64) % 2",
    # The last bias that a program may read is the tensor's last.
    f"scores += tl.load(bias + {BIASES} - tl.cdiv(end, 32) * 32 + columns[None, :] - own[:, None] // 64)",
    "scores = tl.where(first + own[:, None] + shift >= columns[None, :], scores, -1.0)",
    "scores = tl.where(columns[None, :] >= end - 5, 2.0, scores)",
    "scores = tl.trans(tl.trans(scores) + own[None, :] % 2)",
    "scores -= tl.max(scores, 1)[:, None]",
    "if start % 64 == 0:\n    scores = -scores",
    "if start + 40 < end:\n    scores += 1.0",
]


def _loop(dice):
    carries, lower = dice.random() < 0.3, dice.choice(["0", "0", "0", "tl.maximum(first - 70, 0) // 32 * 32"])
    at = dice.choice(["columns + sequence * 16", "tl.load(table + ((columns + sequence) & 255), inside, 0)"])
    values = "moving" if carries else "v + at[:, None] * 32 + depth[None, :]"
    return [
        *["moving = v + (depth[:, None] + sequence % 4) * 32 + depth[None, :]"] * carries,
        f"for start in range({lower}, end, 32):",
        "    columns = start + depth",
        "    inside = columns < end",
        f"    at = ({at}) & 255",
        "    keys = tl.load(k + at[None, :] * 32 + depth[:, None], inside[None, :], 1.0)",
        *["    keys = (keys * (sequence % 2 + 1.0)).to(tl.float16)"] * (dice.random() < 0.2),
        "    scores = tl.dot(queries, keys)",
        *(f"    {line}" for extra in dice.sample(_EXTRAS, dice.randint(0, 3)) for line in extra.splitlines()),
        f"    values = tl.load({values}, inside[:, None], 1.0)",
        *["    moving += 256"] * carries,
        "    total = tl.dot(scores.to(tl.float16), values, -total)",  # so that the order and the count show
        "    weight = tl.sum(scores, 1) - weight",
    ]


def source_of(seed, height, axis):
    dice = random.Random(seed)
    work = [
        f"first, own, depth = program * {height}, tl.arange(0, {height}), tl.arange(0, 32)",
        f"rows = head * {MOST_PROGRAMS * height} + first + own",
        "tile = rows[:, None] * 32 + depth[None, :]",
        "queries = tl.load(q + tile)",
        f"total, weight = tl.zeros(({height}, 32), tl.float32), tl.zeros(({height},), tl.float32)",
        *(line for _ in range(dice.choice([1, 1, 2])) for line in [f"end = {dice.choice(_ENDS)}", *_loop(dice)]),
        dice.choice(
            ["tl.store(out + tile, total)", "tl.store(out + tl.trans(tile), tl.trans(total), own[None, :] != 3)"]
        ),
        *dice.choice(
            [[], ["tl.store(weights + rows, weight)"], ["if sequence == 1:", "    tl.store(weights + rows, weight)"]]
        ),
        *["tl.store(q + tile, (total > 0).to(tl.float16))"] * (dice.random() < 0.3),
    ]
    idle = "tl.load(table + 64 + program) % 4 == 0"
    lines = [
        f"program, head = tl.program_id({axis}), tl.program_id({(axis + 1) % 3})",
        *dice.choice(_SEQUENCES),
        "sequence += head * 5",
        *dice.choice(
            [work, [f"if {idle}:", "    return", *work], [f"if not {idle}:", *(f"    {line}" for line in work)]]
        ),
    ]
    head = f"def grouped(q, k, v, bias, table, out, weights, {', '.join(_SIZES)}):\n"
    return head + "".join(f"    {line}\n" for line in lines)


def compare(seed, schedule=MERGED, running=launches):
    """The passes that applied. Raises if the values change."""
    dice, height, axis = random.Random(seed), 32 if seed % 4 == 0 else 16, seed % 3
    kernel = kernel_of(source_of(seed, height, axis), do_not_specialize=_SIZES)
    rows = 2 * MOST_PROGRAMS * height
    q, k, v = (integers((count, 32), seed=at, most=1) for at, count in enumerate((rows, KEYS, KEYS)))
    inputs = k, v, integers(BIASES, "fp32"), np.random.default_rng(seed).permutation(KEYS).astype(np.int32)
    sides = {"num_stages": 1, "warpweave": False}, {"warpweave_numerics": "fast", "warpweave_schedule": schedule}
    with running(seed=seed), warpweave.enabled(strict=True):
        for programs in 1, dice.randint(2, 8), dice.randint(9, MOST_PROGRAMS):
            sizes = dice.choice([0, 31, 64, 100, 190]), dice.choice([-20, 16, 45]), dice.choice([1, 2, 3, 8])
            grid = tuple(np.roll([programs, 1 + (programs < 5), 1], axis).tolist())
            want, got = ([q.copy(), np.full(q.shape, 7, np.float32), np.full(rows, 7, np.float32)] for _ in sides)
            for (queries, *outputs), options in zip((want, got), sides, strict=True):
                ours = kernel[grid](queries, *inputs, *outputs, *sizes, **options)
            for found, wanted in zip(got, want, strict=True):
                np.testing.assert_array_equal(found, wanted, f"{grid}, {dict(zip(_SIZES, sizes, strict=True))}")
    return {each.pass_name for each in warpweave.report(ours) if each.applied}


def main():
    parser = seeds.make_parser(__doc__)
    parser.add_argument("--schedule", default=MERGED)
    args = parser.parse_args()
    return seeds.run(args, lambda seed: compare(seed, args.schedule))


if __name__ == "__main__":
    sys.exit(main())
