"""Checks generated kernels on the AMD targets in the simulator. The tests run a slice; this runs as many as asked."""

import argparse
import collections
import dataclasses
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "simulator"))

from amd_harness import DOT_TARGETS, TRIPS, reasons, without_code_generation
from amd_mutation import mutate
from amd_ring import make_ring
from sim_generator import Generated
from sim_harness import describe, launches
from sim_recipes import make_recipe

import warpweave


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
    # Half of the kernels are kept free of what makes the pass decline at once.
    plain = {"guard": "", "aliasing": "", "extra": recipe.extra * (recipe.extra in ("vector", "scalar", "sum"))}
    dtype = "fp16" if recipe.dtype in ("fp8", "tf32") and arch != "gfx950" else recipe.dtype
    hint = "" if "HINT" in recipe.hint else recipe.hint
    changes = {"warps": 8, "m": 256 if seed % 3 else 128, "dtype": dtype, "hint": hint, **(plain if seed % 4 else {})}
    return dataclasses.replace(recipe, stages=max(2, min(recipe.stages, 3 if arch == "gfx942" else 4)), **changes)


def check_loop(seed):
    """Automatic stages, or Triton's own ping-pong: no race, and the values of the loop without any schedule."""
    arch = DOT_TARGETS[seed // 4 % len(DOT_TARGETS)]
    case = Generated(_amd_recipe(seed, arch))

    def run(trips=None, case=case, **options):
        arrays = case.arrays()
        with launches(arch, seed=seed):
            return case.launch(arrays, describe, trips=trips, **options), arrays

    if case.recipe.aliasing == "feeds next trip":
        return "Triton's pipeliner misorders it"
    counts = [case.recipe.trips, *(trips for trips in (0, 1, 2) if trips < case.recipe.trips)]
    try:
        wanted = [run(trips, warpweave=False, num_stages=1)[1] for trips in counts]
        with launches(arch, run=False):
            case.launch(case.arrays(), describe, warpweave=False)
    except Exception as error:
        return f"Triton does not run it ({type(error).__name__})"
    for trips, want in zip(counts, wanted, strict=True):
        compiled, got = run(trips, warpweave=True, auto_stage=True)
        for name, array in want.items():
            np.testing.assert_array_equal(got[name], array, f"{name} of {case.recipe} on {arch}")
    if reasons(compiled, "warp-pipeline"):
        return "staged"
    if "cond_barrier" in compiled.asm["ttgir"]:
        return "Triton's ping-pong: " + (reasons(compiled, "membar") or reasons(compiled, "membar", applied=False))[:30]
    return "declined: " + reasons(compiled, "warp-pipeline", applied=False)[:50]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["ring", "loop"], help="Gluon stages as written, or automatic stages")
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1)
    args = parser.parse_args()
    warpweave.enable(strict=True)
    tally = collections.Counter()
    for seed in range(args.first, args.first + args.count):
        try:
            with without_code_generation():
                tally[(check_ring if args.kind == "ring" else check_loop)(seed)] += 1
        except Exception as error:
            tally["FAILED"] += 1
            print(f"{seed}: {type(error).__name__}: {error}", flush=True)
    print(*(f"{count:5} {verdict}" for verdict, count in tally.most_common()), sep="\n")
    return int("FAILED" in tally)


if __name__ == "__main__":
    sys.exit(main())
