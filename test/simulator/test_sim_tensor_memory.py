"""Faults around sm_100's tensor memory, and the barriers that `membar` adds against them."""

import contextlib
from unittest import mock

import numpy as np
import pytest
import triton
import triton.language as tl
from support.generator.loops import Generated
from support.generator.recipes import Operand, Recipe
from support.harness import MINOR, describe, integers, launches, spread, wide, without_code_generation
from support.simulator.examples import run_example
from support.simulator.mutation import mutate
from support.simulator.tensor_memory import one_accumulator, product, run

import warpweave
from warpweave import DeadlockError, RaceError, SimulationError, tlx
from warpweave._simulator.execution.program import load


def simulate(kernel, fault="", seed=0, **options):
    with launches("sm_100", seed=seed):
        return run(kernel, fault, **options)


def test_a_kernel_that_needs_no_barrier_keeps_its_code():
    off, on = (simulate(product, warpweave=on) for on in (False, True))
    assert [decision.reason for decision in warpweave.report(on)] == ["Triton's own barriers are enough"]
    assert on.asm["ptx"] == off.asm["ptx"]


@spread
@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        ("refill", RaceError, r"(?s)race on buffer 'b'.*starts an MMA that reads it.*b\.store"),
        ("no commit", DeadlockError, "phase 0 lacks 1 of 1 arrivals"),
        ("a dot after the commit", RaceError, r"(?s)of tensor memory.*tcgen05_mma\(a, b, acc\).*acc\.load"),
        ("no wait", RaceError, r"(?s)starts an MMA that writes it.*iteration 3.*starts a load from it"),
        ("no first value", SimulationError, "read of unwritten tensor memory"),
    ],
)
def test_faults(fault, error, message):
    with without_code_generation(), pytest.raises(error, match=message):
        simulate(product, fault)


def test_one_accumulator_is_safe_with_the_passes_on():
    if MINOR < 8:
        with pytest.raises((RaceError, DeadlockError)):
            simulate(one_accumulator, warpweave=False)
    for seed in range(4):
        compiled = simulate(one_accumulator, seed=seed, warpweave=True)
    assert sum(decision.applied for decision in warpweave.report(compiled)) == (2 if MINOR < 8 else 0)


@pytest.mark.skipif(MINOR >= 8, reason="Triton's lowering has these barriers")
@pytest.mark.parametrize(
    ("before", "error", "message"),
    [
        ("mbarrier.arrive(drained)", RaceError, r"(?s)of tensor memory(?=.*starts a load from it)(?=.*starts an MMA)"),
        ("blackwell.tcgen05_commit(summed)", DeadlockError, r"(?s)missed phase.*mbarrier\.wait\(drained"),
    ],
)
def test_each_added_barrier_is_needed(before, error, message):
    program = load(simulate(one_accumulator, warpweave=True))
    with contextlib.ExitStack() as stack, pytest.raises(error, match=message):
        for op in (op for op in program.entry.walk() if op.location.code == before):
            stack.enter_context(mock.patch.multiple(op, before=[], attrs={**op.attrs, "asm_string": ""}))
        simulate(one_accumulator, warpweave=True)


@triton.jit
def _one_accumulator_in_tlx(a_ptr, b_ptr, c_ptr, turns, FAULT: tl.constexpr):
    rows, columns = tl.arange(0, 128)[:, None] * 64, tl.arange(0, 64)
    a, b = tlx.local_alloc((128, 64), tl.float16, 1), tlx.local_alloc((64, 64), tl.float16, 1)
    acc = tlx.local_alloc((128, 64), tl.float32, 1, tlx.storage_kind.tmem)
    summed, drained = tlx.alloc_barriers(1), tlx.alloc_barriers(1)
    tlx.local_store(a, tl.load(a_ptr + rows + columns[None, :]))
    tlx.local_store(b, tl.load(b_ptr + columns[:, None] * 64 + columns[None, :]))
    with tlx.async_tasks():
        with tlx.async_task("default"):
            total = tl.zeros((128, 64), tl.float32)
            for turn in range(turns):
                tlx.barrier_wait(summed, turn & 1)
                total += tlx.local_load(acc)
                tlx.barrier_arrive(drained)
            tl.store(c_ptr + rows + columns[None, :], total)
        with tlx.async_task(num_warps=4):
            for turn in range(turns):
                tlx.barrier_wait(drained, turn & 1 ^ 1)
                tlx.async_dot(a, b, acc, use_acc=False, force_async=True)
                tlx.tcgen05_commit(summed)


def test_mutants_of_one_accumulator_in_tlx():
    with without_code_generation():
        result = mutate([lambda: simulate(_one_accumulator_in_tlx)])
    needed = {"one arrival fewer", "no arrive", *["no barrier"] * (MINOR < 8)}
    assert needed <= {mutant.change for mutant in result.caught}
    # A warp loads tensor memory as one, and Triton adds a proxy fence beside ours.
    assert {mutant.change for mutant in result.missed} <= {"no warp sync", "no proxy fence"}


@triton.jit
def _ordinary_product(left, right, result, K, SPECIALISE: tl.constexpr):
    for row in tl.range(0, 256, 128, flatten=SPECIALISE, warp_specialize=SPECIALISE):
        acc = tl.zeros((128, 64), tl.float32)
        for k in range(0, K, 64):
            acc = tl.dot(left.load([row, k]), right.load([k, 0]), acc)
        result.store([row, 0], acc)


@pytest.mark.parametrize("specialise", [pytest.param(False, marks=spread), True])
def test_tritons_own_schedules_with_the_passes_on(specialise):
    for k in 8, 200:
        a, b, c = integers((256, k), seed=1), integers((k, 64), seed=2), np.zeros((256, 64), np.float32)
        with launches("sm_100"):
            descriptors = describe(a, (128, 64)), describe(b, (64, 64)), describe(c, (128, 64))
            _ordinary_product[(1,)](*descriptors, k, specialise, warpweave=True)
        np.testing.assert_array_equal(c, wide(a) @ wide(b))


def test_an_operand_is_not_refilled_under_its_mma():
    def product(on):
        return run_example("gemm_nonzero_other", "sm_100", warpweave=on, sizes={"m": 48, "n": 48, "k": 336})[1]

    with without_code_generation():
        with pytest.raises(RaceError, match=r"(?s)starts an MMA that reads it.*writes it"):
            product(False)
        found = product(True)
        wanted = run_example("gemm_nonzero_other", warpweave=True, sizes={"m": 48, "n": 48, "k": 336})[1]
    np.testing.assert_allclose(wide(found["c"]), wide(wanted["c"]), rtol=2**-7)


@spread
def test_garbage_may_pass_through_shared_memory():
    """Triton peels a turn of this attention off its loop, and with no turns only the dots of that one are skipped."""
    case = Generated(Recipe(body="attention", epilogue="narrow", dtype="fp8", step_bytes=128, stages=2, trips=0))
    results = {device: case.arrays() for device in ("sm_90", "sm_100")}
    for device, arrays in results.items():
        with without_code_generation(), launches(device):
            case.launch(arrays, describe, warpweave=False)
    np.testing.assert_array_equal(wide(results["sm_100"]["out"]), wide(results["sm_90"]["out"]))


@pytest.mark.skipif(MINOR not in (7, 8), reason="only these releases leave the fence out")
def test_a_fence_that_triton_leaves_out_once_ours_are_there():
    a, b = Operand("host descriptor", k_major=False, mask="whole steps", negated=True), Operand("gathered")
    shape = {"hint": "loop_unroll_factor=2", "nesting": "tiles", "extra": "sum", "epilogue": "descriptor"}
    case = Generated(Recipe(a=a, b=b, body="attention", grid=(2,), m=64, step_bytes=128, warps=4, trips=7, **shape))
    with without_code_generation(), launches("sm_100"):
        compiled = case.launch(case.arrays(), describe, warpweave=True)
    assert str(warpweave.report(compiled)).count("proxy fence added") >= 2


def test_an_operand_of_two_mmas_is_not_refilled_under_the_second():
    a, b = Operand("carried", k_major=False, negated=True), Operand("host descriptor")
    case = Generated(Recipe(a=a, b=b, body="two accumulators", n=128, step_bytes=128, stages=2, trips=3))
    results = {device: case.arrays() for device in ("sm_90", "sm_100")}
    for device, arrays in results.items():
        with without_code_generation(), launches(device):
            compiled = case.launch(arrays, describe, warpweave=True)
    np.testing.assert_array_equal(wide(results["sm_100"]["out"]), wide(results["sm_90"]["out"]))
    if MINOR == 9:
        assert "the wait for the previous MMA moved" in str(warpweave.report(compiled))
