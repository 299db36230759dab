"""Compares generated GEMMs, block-scaled ones and mixtures of experts under a schedule with a launch plan, with stock.

Their arithmetic is exact, so the values must be equal.
"""

import random
import sys
from typing import NamedTuple

import numpy as np

import warpweave
from support.generator import seeds
from support.generator.sources import kernel_of
from support.harness import integers, launches
from warpweave._compiler.plans import PLAN

SCHEDULES = [
    "tma-stores+uniform-scales",
    "apart+tma-stores+uniform-scales+producer",
    "tma+uniform-scales+producer-uneven",
    "tma+uniform-scales+merge-128-rows+planned",
    "tma+merge-128-rows",
    "spread-tiles+tma+merge-128-rows+planned+producer-uneven",
    "spread-tiles+uniform-scales",
    "apart+multicast+producer",
]
ROWS, EXPERTS, PERSISTENT = 64, 3, 2
_SIZES = "M, N, K, am, ak, be, bk, bn, cm, group, shift"
_EDGES = {
    "wrap": "{0} % {1}",
    "where": "tl.where({0} < {1}, {0}, 0)",
    "clamp": "tl.minimum({0}, {1} - 1)",
    "mask": "{0}",
}
_ORDERS = {
    "axes": ["down, across = tl.program_id(0), tl.program_id(1)"],
    "columns": ["down, across = tile % height, tile // height"],
    "groups": [
        "first = tile // (2 * width) * 2",
        "size = min(height - first, 2)",
        "down, across = first + tile % size, tile % (2 * width) // size",
    ],
}
_EPILOGUES = {
    "plain": [],
    "accumulate": ["total += tl.load(c + at, inside)"],
    # These two show the lanes that lie beyond an edge.
    "row sum": ["total += tl.sum(total, 1)[:, None]"],
    "column sum": ["total -= tl.sum(total, 0)[None, :]"],
    "shifted mask": ["inside = (rows[:, None] < M) & (columns[None, :] < N + 16)"],
    "twice": ["tl.store(c + at, -total, inside)"],
}


class Gemm(NamedTuple):
    dtype: str = "fp16"
    columns: int = 64
    a_has_k_last: bool = True
    b_has_k_last: bool = True
    row_edge: str = "wrap"
    column_edge: str = "wrap"
    depth_mask: str = "remaining"
    is_carried: bool = True
    counts_steps: bool = True
    is_wide: bool = False
    order: str = "groups"
    is_persistent: bool = False
    experts: str = ""
    is_gathered: bool = False
    scales: str = ""
    epilogue: str = "plain"
    is_dependent: bool = False
    is_shifted: bool = False
    is_static: bool = False
    warps: int = 4

    @property
    def depth(self):
        return {"fp8": 64, "int8": 64}.get(self.dtype, 32)


def gemm_of(seed):
    dice = random.Random(seed)
    pick, dtype = dice.choice, dice.choice(["fp16", "fp16", "bf16", "fp8", "fp8", "int8", "tf32"])
    order, experts = pick(list(_ORDERS)), pick(["", "", "batch", "loaded", "loaded", "zeroed", "narrow"])
    return Gemm(
        dtype,
        pick([32, 64, 128]),
        *(dice.random() < chance for chance in (0.85, 0.7)),
        *(pick(list(_EDGES)) for _ in range(2)),
        pick(["remaining", "index", "at most", "", "ones"]),
        *(dice.random() < chance for chance in (0.5, 0.5, 0.3)),
        order,
        order != "axes" and experts != "zeroed" and dice.random() < 0.35,
        experts,
        bool(experts) and dice.random() < 0.5,
        pick(["", "", "", "columns", "columns", "carried", "constant", "depth"]),
        pick([*_EPILOGUES, *["plain"] * 6]),
        *(dice.random() < chance for chance in (0.25, 0.15, 0.3)),
        pick([4, 4, 8]),
    )


def _indented(lines):
    return [f"    {line}" for line in lines]


def _expert(gemm):
    if gemm.experts in ("", "batch"):
        return ["expert = tl.program_id(2)", "at += expert * M * cm"] if gemm.experts else ["expert = 0"]
    lines = [f"expert = tl.load(table + down){'.to(tl.int64)' * (gemm.experts != 'narrow')}"]
    if gemm.experts != "zeroed":
        return [*lines, "expert = tl.maximum(expert, 0)"]
    return [*lines, "if expert == -1:", "    tl.store(c + at, 5.0, inside)", "    return"]


def _loop(gemm):
    depth = gemm.depth
    step, start = ("step", f"step * {depth}") if gemm.counts_steps else (f"start // {depth}", "start")
    limits = {"remaining": f"ks < K - {start}", "at most": f"K - 1 >= {start} + ks"}
    limit = limits.get(gemm.depth_mask, f"{start} + ks < K")

    def load(name, stride, lanes, across, edge):
        masks = [f"({limit}){lanes}"] * bool(gemm.depth_mask) + [across] * (edge == "mask")
        pointers = f"{name}s" if gemm.is_carried else f"{name}s + {start} * {stride}"
        other = float(gemm.depth_mask == "ones")
        return f"tl.load({pointers}, {' & '.join(masks)}, {other})" if masks else f"tl.load({pointers})"

    body = [
        f"left = {load('a_', 'ak', '[None, :]', '(rows[:, None] < M)', gemm.row_edge)}",
        f"right = {load('b_', 'bk', '[:, None]', '(columns[None, :] < N)', gemm.column_edge)}",
    ]
    if gemm.scales == "depth":
        scales = f"tl.load(s + (({start} + ks) // group)[:, None] * 8 + js[None, :] % 8)"
        body += [f"right = (right.to(tl.float32) * {scales}).to(left.dtype)"]
    scale = {"carried": "tl.load(b_scales)"}.get(gemm.scales, f"tl.load(b_scales + {step})")
    if gemm.scales in ("", "depth"):
        body += ["total += tl.dot(left, right).to(tl.float32)"]
    else:
        body += [f"total += tl.dot(left, right) * tl.load(s + own % 5 + {step})[:, None] * {scale}[None, :]"]
    body += [f"b_scales += {step} % 2"] * (gemm.scales == "carried")
    body += [f"a_s += {depth} * ak", f"b_s += {depth} * bk"] * gemm.is_carried
    head = f"for step in range(tl.cdiv(K, {depth})):" if gemm.counts_steps else f"for start in range(0, K, {depth}):"
    return [head, *_indented(body)]


def source_of(gemm):
    wide = ".to(tl.int64)" * gemm.is_wide
    own = _EDGES[gemm.row_edge].format("rows", "M")
    work = [
        *_ORDERS[gemm.order],
        f"rows = (down * {ROWS} + tl.arange(0, {ROWS}){' + shift' * gemm.is_shifted}){wide}",
        f"columns = across * {gemm.columns} + js{wide}",
        f"own, theirs = {own}, {_EDGES[gemm.column_edge].format('columns', 'N')}",
        *["own = tl.load(table + 8 + own % 64) % M"] * gemm.is_gathered,
        "at, inside = rows[:, None] * cm + columns[None, :], (rows[:, None] < M) & (columns[None, :] < N)",
        *_expert(gemm),
        "a_s = a + own[:, None] * am + ks[None, :] * ak",
        "b_s = b + expert * be + (ks[:, None] * bk + theirs[None, :] * bn)",
        f"b_scales = s + theirs // {128 if gemm.scales == 'constant' else 'group'} * 3",
        f"total = tl.zeros(({ROWS}, {gemm.columns}), tl.float32)",
        *_loop(gemm),
        *_EPILOGUES[gemm.epilogue],
        "tl.store(c + at, total, inside)",
    ]
    lines = [
        *["tl.extra.cuda.gdc_wait()"] * gemm.is_dependent,
        f"height, width = tl.cdiv(M, {ROWS}), tl.cdiv(N, {gemm.columns})",
        f"ks, js = tl.arange(0, {gemm.depth}), tl.arange(0, {gemm.columns})",
        *(
            [f"for tile in range(tl.program_id(0), height * width, {PERSISTENT}):", *_indented(work)]
            if gemm.is_persistent
            else ["tile = tl.program_id(0)", *work]
        ),
        *["tl.extra.cuda.gdc_launch_dependents()"] * gemm.is_dependent,
    ]
    sizes = ", ".join(name + ": tl.constexpr" * gemm.is_static for name in _SIZES.split(", "))
    return f"def gemm(a, b, c, s, table, {sizes}):\n" + "".join(f"{line}\n" for line in _indented(lines))


class Problem(NamedTuple):
    m: int = 144
    n: int = 144
    k: int = 112
    group: int = 128
    shift: int = 0
    # In elements: of each row of `b`, and ahead of it.
    padding: int = 0
    lead: int = 0


def problems_of(seed):
    """The second is one that each guard admits, if the kernel masks its edges."""
    pick = random.Random(seed).choice
    odd = [{"k": 0}, {"k": 40}, {"n": 72}, {"group": 16}, {"padding": 2}, {"lead": 1}, {"m": 1}]
    return [
        Problem(**pick(odd)),
        Problem(pick([64, 192, 256]), pick([128, 256]), pick([64, 192]), pick([128, 256]), pick([0, 64])),
        Problem(pick([16, 80, 208]), pick([16, 144, 176]), pick([16, 112, 144]), 128, pick([0, 16]), pick([0, 16])),
    ]


def _matrices(count, across, k, has_k_last, gemm, problem, seed):
    """With room for the reads that no mask prevents. Gives the strides of a matrix, across and along K too."""
    k = -(-max(k, 1) // gemm.depth) * gemm.depth if not gemm.depth_mask else max(k, 16)
    across = -(-across // 16) * 16
    rows, pitch = (across, k + problem.padding) if has_k_last else (k, across + problem.padding)
    values = integers(problem.lead + count * rows * pitch, gemm.dtype, seed, most=1)[problem.lead :]
    return values, rows * pitch, *((pitch, 1) if has_k_last else (1, pitch))


def launch(kernel, gemm, problem, **options):
    m, n, k, group, shift = problem[:5]
    a, _, am, ak = _matrices(1, m, k, gemm.a_has_k_last, gemm, Problem(), 0)
    b, be, bn, bk = _matrices(EXPERTS, n, k, gemm.b_has_k_last, gemm, problem, 1)
    batches, cm = 1 + (gemm.experts == "batch"), -(-n // 16) * 16 + 16
    c = np.full((batches * m, cm), 7, np.float32)
    table = np.concatenate([[0, 0, -1, 2, 2, 1, 1, 1], np.random.default_rng(0).permutation(64)]).astype(np.int32)
    height, width = -(-m // ROWS), -(-n // gemm.columns)
    grid = (height, width) if gemm.order == "axes" else (PERSISTENT if gemm.is_persistent else height * width, 1)
    sizes = m, n, k, am, ak, be, bk, bn, cm, group, shift
    return c, kernel[(*grid, batches)](
        a, b, c, integers(256, "fp32", 2), table, *sizes, num_warps=gemm.warps, **options
    )


def compare_on(gemm, problems, schedule, seed=0, running=launches, numerics="exact"):
    """For each problem, the passes that applied in the binary which ran. Raises if the values change."""
    kernel, found = kernel_of(source_of(gemm)), []
    with running(seed=seed) as calls, warpweave.enabled(strict=True):
        for problem in problems:
            want, _ = launch(kernel, gemm, problem, num_stages=1, warpweave=False)
            got, named = launch(kernel, gemm, problem, warpweave_schedule=schedule, warpweave_numerics=numerics)
            np.testing.assert_array_equal(got, want, f"{schedule}, {problem}")
            ran = calls[-1].compiled if calls else named
            found.append({each.pass_name for each in warpweave.report(ran) if each.applied})
            found[-1] |= {"a plan"} if hasattr(ran.metadata, PLAN) else set()
            found[-1] |= {"multicast"} if "multicast::cluster" in ran.asm["llir"] else set()
    return found


def compare(seed, schedule=None, running=launches):
    schedule, numerics = schedule or SCHEDULES[seed % len(SCHEDULES)], "fast" if seed % 3 == 0 else "exact"
    return [
        name
        for each in compare_on(gemm_of(seed), problems_of(seed), schedule, seed, running, numerics)
        for name in each
    ]


def main():
    parser = seeds.make_parser(__doc__)
    parser.add_argument("--schedule", help="by default, the seed picks one")
    args = parser.parse_args()
    return seeds.run(args, lambda seed: compare(seed, args.schedule), lambda seed: str(gemm_of(seed)))


if __name__ == "__main__":
    sys.exit(main())
