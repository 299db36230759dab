"""Checks generated kernels on the AMD targets in the simulator. The tests run a slice; this runs as many as asked."""

import argparse
import ast
import collections
import dataclasses
import functools
import itertools
import random
import sys
from unittest import mock

import numpy as np

import warpweave
from support.amd.harness import DOT_TARGETS, TRIPS, reasons, without_code_generation
from support.amd.mutation import mutate
from support.amd.ring import make_ring
from support.generator.loops import Generated, _Writer
from support.generator.recipes import make_recipe
from support.harness import MINOR, describe, launches


def check_ring(seed):
    """Stages as written: the pass refuses exactly the unsafe ones, and orders the others with no fence to spare."""
    ring = make_ring(seed)
    try:
        compiled = ring.run(TRIPS[0], seed)
    except warpweave.StageError as error:
        assert not ring.is_safe, f"{ring}: {error}"
        return "refused"
    assert ring.is_safe, ring
    assert reasons(compiled, "warp-pipeline").startswith(f"{ring.stages} stages")
    for trips in TRIPS[1:]:
        ring.run(trips, seed)
    caught, missed = mutate(lambda trips: ring.run(trips, seed), waits=False)
    assert not missed, f"{ring}: {missed}"
    return f"staged, {len(caught)} mutants caught"


def _amd_recipe(seed, arch):
    recipe = make_recipe(seed)
    if arch == "gfx1250" and MINOR == 7:  # whose compiler crashes on descriptors there
        a, b = (dataclasses.replace(operand, style="carried") for operand in (recipe.a, recipe.b))
        recipe = dataclasses.replace(recipe, a=a, b=b, query="loaded", epilogue="plain")
    # Most of the kernels are kept free of what makes the pass decline at once.
    plain = {"guard": "", "aliasing": "", "extra": recipe.extra * (recipe.extra in ("vector", "scalar", "sum"))}
    dtype = "fp16" if recipe.dtype in ("fp8", "tf32") and arch != "gfx950" else recipe.dtype
    hint = "" if "HINT" in recipe.hint else recipe.hint
    changes = {
        "warps": 8,
        "m": 128 if recipe.body == "one dot" and seed % 3 else 256,
        "dtype": dtype,
        "hint": hint,
        **(plain if seed % 4 else {}),
    }
    return dataclasses.replace(recipe, stages=max(2, min(recipe.stages, 3 if arch == "gfx942" else 4)), **changes)


def _with_stages(recipe, seed):
    """The recipe's kernel, with the statements of each innermost loop cut into stages at random."""
    dice, tree = random.Random(seed), ast.parse(Generated(recipe).source)
    for loop in [node for node in ast.walk(tree) if isinstance(node, ast.For)]:
        if len(loop.body) < 2 or sum(isinstance(node, (ast.For, ast.While)) for node in ast.walk(loop)) > 1:
            continue
        cuts = sorted(dice.sample(range(1, len(loop.body)), min(dice.randint(1, 4), len(loop.body) - 1)))
        parts = [loop.body[start:stop] for start, stop in itertools.pairwise([0, *cuts, len(loop.body)])]
        calls = (ast.parse(f"stage('part', priority={dice.randrange(4)})", mode="eval").body for _ in parts)
        loop.body = [ast.With([ast.withitem(call)], part, lineno=0) for call, part in zip(calls, parts, strict=True)]
    with mock.patch.object(_Writer, "source", return_value=ast.unparse(tree) + "\n"):
        case = Generated(recipe)
    case.kernel.fn.__globals__["stage"] = warpweave.warp_pipeline_stage
    return case


def check_loop(seed, written=False):
    """Stages in a `triton.jit` loop, or Triton's own: no race, and the values of the loop without any schedule."""
    arch = DOT_TARGETS[seed // 4 % len(DOT_TARGETS)]
    case = _with_stages(_amd_recipe(seed, arch), seed) if written else Generated(_amd_recipe(seed, arch))

    def run(trips, **options):
        arrays = case.arrays()
        with launches(arch, seed=seed):
            return case.launch(arrays, describe, trips=trips, **options), arrays

    if case.recipe.aliasing == "feeds next trip":
        return "Triton's pipeliner misorders it"
    counts = [case.recipe.trips, *(trips for trips in (0, 1) if trips < case.recipe.trips)]
    try:
        wanted = [run(trips, warpweave=False, num_stages=1)[1] for trips in counts]
        with launches(arch, run=False):
            case.launch(case.arrays(), describe, warpweave=False)
    except Exception as error:
        return f"Triton does not run it ({type(error).__name__})"
    for trips, want in zip(counts, wanted, strict=True):
        try:
            compiled, got = run(trips, warpweave=True, auto_stage=not written)
        except warpweave.StageError as error:
            return "refused: " + str(error).partition("warp_pipeline_stage: ")[2][:50]
        for name, array in want.items():
            np.testing.assert_array_equal(got[name], array, f"{name} of {case.recipe} on {arch}")
    if reasons(compiled, "warp-pipeline"):
        return "staged"
    if "cond_barrier" in compiled.asm["ttgir"]:
        return "Triton's ping-pong: " + (reasons(compiled, "membar") or reasons(compiled, "membar", applied=False))[:30]
    return "declined: " + reasons(compiled, "warp-pipeline", applied=False)[:50]


CHECKS = {"ring": check_ring, "written": functools.partial(check_loop, written=True), "automatic": check_loop}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=CHECKS, help="stages written in Gluon, written in triton.jit, or automatic")
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1)
    args = parser.parse_args()
    warpweave.enable(strict=True)
    tally = collections.Counter()
    for seed in range(args.first, args.first + args.count):
        try:
            with without_code_generation():
                tally[CHECKS[args.kind](seed)] += 1
        except Exception as error:
            tally["FAILED"] += 1
            print(f"{seed}: {type(error).__name__}: {error}", flush=True)
    print(*(f"{count:5} {verdict}" for verdict, count in tally.most_common()), sep="\n")
    return int("FAILED" in tally)


if __name__ == "__main__":
    sys.exit(main())
