"""A loop that stores: its producer runs ahead exactly when the run-time test finds the addresses apart."""

import random

import numpy as np
import pytest
import triton
import triton.language as tl
from support.harness import integers, is_pipelined, launches, spread, without_code_generation

import warpweave
from warpweave._simulator.execution.handlers import HANDLERS

SIDE = 64
TILE, TILES = SIDE * SIDE, 16


@triton.jit(do_not_specialize=["turns", "read", "read_step", "write", "write_step", "detour"])
def recurrence(x, y, turns, read, read_step, write, write_step, detour, CARRIED: tl.constexpr):
    """Each turn adds the square of one tile of `x`, and stores the sum to one of `y`."""
    offsets = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    source, target = x + read * 4096 + offsets, y + write * 4096 + offsets
    acc = tl.zeros((64, 64), tl.float32)
    for turn in range(turns):
        if not CARRIED:
            # With a `detour` of 2 ** 20, the second term wraps to zero.
            source = x + ((read + turn * read_step) * 4096 + (turn + 1) * detour * 4096) + offsets
            target = y + (write + turn * write_step).to(tl.int64) * 4096 + offsets
        tile = tl.load(source)
        acc = tl.dot(tile, tile, acc)
        tl.debug_barrier()
        tl.store(target, (tl.abs(acc).to(tl.int32) % 3).to(tl.float16))
        tl.debug_barrier()
        if CARRIED:
            source += read_step * 4096
            target += write_step * 4096


def expected(x, turns, read, read_step, write, write_step):
    x, acc = x.astype(np.float32), 0
    for turn in range(turns):
        acc = acc + x[read + turn * read_step] @ x[read + turn * read_step]
        x[write + turn * write_step] = np.abs(acc) % 3
    return x


@pytest.fixture
def hands_over(monkeypatch):
    """Runs the kernel, checks its values, and says whether its producer waited for the stores."""
    verdicts, stock = set(), HANDLERS["ttng.wait_barrier"]

    def wait(partition, op, *operands):
        verdicts.update(bool(predicate) for predicate in operands[2:])
        return stock.run(partition, op, *operands)

    def run(sizes, detour=0, carried=False):
        verdicts.clear()
        x = integers((TILES, SIDE, SIDE), most=1)
        want = expected(x, *sizes)
        with launches():
            compiled = recurrence[(1,)](x, x, *sizes, detour, carried, warpweave_schedule="producer")
        assert is_pipelined(compiled) and np.array_equal(x, want)
        (verdict,) = verdicts
        return verdict

    monkeypatch.setitem(HANDLERS, "ttng.wait_barrier", stock._replace(run=wait))
    with warpweave.enabled(strict=True), without_code_generation():
        yield run


@spread
@pytest.mark.parametrize("carried", [False, True])
def test_the_producer_waits_when_the_ranges_meet(hands_over, carried):
    dice, seen = random.Random(carried), set()
    for _ in range(24):
        turns, sizes, ranges = dice.randint(1, 5), [], []
        for step in (dice.randint(-2, 2), dice.randint(-2, 2)):
            start = dice.choice([at for at in range(TILES) if 0 <= at + (turns - 1) * step < TILES])
            sizes += [start, step]
            ranges.append(sorted((start, start + (turns - 1) * step)))
        meet = ranges[0][0] <= ranges[1][1] and ranges[1][0] <= ranges[0][1]
        assert hands_over((turns, *sizes), carried=carried) == meet, (turns, sizes)
        seen.add(meet)
    assert seen == {False, True}


def test_the_edges_and_arithmetic_that_wraps(hands_over):
    assert not hands_over((4, 0, 1, 4, 1)), "the stores start where the loads end"
    assert hands_over((4, 0, 1, 3, 1)), "the last load reads the first store"
    assert hands_over((4, 0, 1, 1, 1), detour=1 << 20), "exact arithmetic would put the loads far beyond the stores"


def test_the_rules_leave_such_a_loop_to_the_tuning_mode():
    x = integers((TILES, SIDE, SIDE))
    with warpweave.enabled(strict=True), without_code_generation(), launches(run=False):
        compiled = recurrence[(1,)](x, x, 4, 0, 1, 4, 1, 0, False)
    assert not is_pipelined(compiled) and "the tuning mode tries one" in warpweave.report(compiled)[0].reason
