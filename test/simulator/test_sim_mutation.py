"""A pipelined kernel's synchronisation cannot be deleted or weakened without a report, but for the listed cases."""

import re

import pytest
from support.generator.recipes import Operand, Recipe
from support.harness import MINOR, on_ends, without_code_generation
from support.simulator.mutation import mutate, runs_of_recipe

TMA = Operand("host descriptor")
# Each with how many of its mutants are among the `IMPLIED`, other than warp syncs.
KERNELS = {
    "pointers": (Recipe(), 2, ()),
    "descriptors": (Recipe(a=TMA, b=TMA, epilogue="descriptor"), 2 if MINOR == 6 else 4, on_ends),
    "attention": (Recipe(body="attention", query="loaded", epilogue="narrow", n=32), 5, on_ends),
    "a store feeds a load": (Recipe(nesting="tiles", aliasing="earlier tile feeds later"), 5, on_ends),
}
# Mutants that are as right as the kernel.
IMPLIED = [
    # Before 3.9 Triton's own analysis runs too, and puts a whole barrier after it.
    *[r"no warp sync"] * (MINOR < 9),
    # These releases add a barrier beside ours at a TMA store, and that one adds a fence.
    *[r"(no barrier|a barrier of each warp group alone) .*\)\.store\("] * (MINOR in (7, 8)),
    *[r"no proxy fence .* `acc = tl.dot"] * (MINOR == 9),
    # The arrive for the loop's first tile covers the earlier copy of Q, and its fence serves both.
    r"(no mbarrier wait|no proxy fence|an arrive ahead of its copies) .* `q = ",
    # The arrive is needed, but the producer first waits for a later one: that after the store, or that for Q.
    r"an arrive ahead of its dot's wait",
    # Before a program's first K, the producer has waited for the last V of the one before.
    r"no mbarrier wait .* `b_tile = ",
    # A second wait after the loop's guard, which is there to keep LLVM's vectoriser from a long search.
    r"(no|a later) ttng.warp_group_dot_wait .* `for ",
]


@pytest.mark.parametrize("name", [pytest.param(name, marks=marks) for name, (*_, marks) in KERNELS.items()])
def test_mutants_are_caught(name, forced):
    with without_code_generation():
        result = mutate(runs_of_recipe(KERNELS[name][0]))
    assert {"no mbarrier wait", "no arrive", "a later ttng.warp_group_dot_wait"} <= {m.change for m in result.caught}
    assert not result.unreached
    unexplained = [str(mutant) for mutant in result.missed if not re.match("|".join(IMPLIED), str(mutant))]
    assert not unexplained
    assert len([mutant for mutant in result.missed if mutant.change != "no warp sync"]) <= KERNELS[name][1]
