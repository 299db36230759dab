"""What works under stock Triton works with the passes on: it launches, its programs can meet, and its hints count."""

import dataclasses

import numpy as np
import pytest
import triton
import triton.language as tl
from support.generator.comparison import compare, differences, simulate
from support.generator.loops import Generated
from support.generator.recipes import Operand, Recipe
from support.harness import describe, integers, is_pipelined, launches, spread, wide, without_code_generation
from triton.language import core

import warpweave
from warpweave import DeadlockError, SimulationError
from warpweave._simulator import devices
from warpweave._simulator.devices import programs_per_processor


def resident(compiled):
    return programs_per_processor(compiled, devices.DEVICES["sm_90"])


def reasons(compiled):
    return str(warpweave.report(compiled))


@triton.jit
def product(a, b, K, N: tl.constexpr, column=1):
    m, n, k = tl.program_id(0) * 128 + tl.arange(0, 128), tl.arange(0, N), tl.arange(0, 64)
    acc = tl.zeros((128, N), tl.float32)
    for at in range(0, K, 64):
        x = tl.load(a + m[:, None] * K + (at + k)[None, :] * column)
        acc = tl.dot(x, tl.load(b + (at + k)[:, None] * N + n[None, :] * column), acc)
    return acc, m[:, None] * N + n[None, :]


@core.extern
def foreign(value, _semantic=None):
    functions = {(core.int32,): ("barrier_of_a_library", core.int32)}
    return core.extern_elementwise("", "", [value], functions, is_pure=False, _semantic=_semantic)


@triton.jit
def product_then(a, b, c, flag, K, WHAT: tl.constexpr):
    acc, offsets = product(a, b, K, 128)
    tl.store(c + offsets, acc)
    if WHAT == "volatile":
        tl.atomic_add(flag, 1)
        while tl.load(flag, volatile=True) < tl.num_programs(0):
            pass
    elif WHAT == "lock":
        while tl.atomic_cas(flag, tl.program_id(0), -1) != tl.program_id(0):
            pass
        tl.atomic_xchg(flag, tl.program_id(0) + 1)
    elif WHAT == "extern":
        foreign(K)


def compile_then(what, **options):
    x = np.zeros(16, np.float16)
    with launches(run=False):
        return product_then[(1,)](x, x, x, np.zeros(4, np.int32), 512, what, num_warps=8, **options)


@spread
@pytest.mark.parametrize(
    ("what", "options"), [("volatile", {}), ("lock", {}), ("nothing", {"launch_cooperative_grid": True})]
)
def test_programs_that_wait_keep_stocks_ctas(what, options, forced):
    stock, ours = (compile_then(what, warpweave=on, **options) for on in (False, True))
    assert resident(stock) == resident(ours) == 2
    assert "programs may wait for each other" in reasons(ours)


def test_they_get_a_producer_where_stock_has_one_cta_too(forced):
    assert is_pipelined(compile_then("volatile", warpweave=True, num_stages=5))


def test_an_extern_function_keeps_its_ctas_size():
    with without_code_generation():
        compiled = compile_then("extern", warpweave=True, num_stages=5)
    assert compiled.metadata.num_warps == 8
    assert "may depend on the number of warps" in reasons(compiled)


@triton.jit
def meet(flag):
    tl.atomic_add(flag, 1)
    while tl.load(flag, volatile=True) < tl.num_programs(0):
        pass


def test_the_simulator_holds_as_many_programs_as_the_binary_allows(monkeypatch):
    monkeypatch.setitem(devices.DEVICES, "sm_90", devices.DEVICES["sm_90"]._replace(num_sms=3))
    with launches(max_steps=2000):
        meet[(6,)](np.zeros(4, np.int32), num_warps=32)
        with pytest.raises(DeadlockError, match="let 6 of the 7 programs run at once, 2 on each of 3 SMs"):
            meet[(7,)](np.zeros(4, np.int32), num_warps=32)
        with pytest.raises(SimulationError, match="cooperative launch would be refused"):
            meet[(7,)](np.zeros(4, np.int32), num_warps=32, launch_cooperative_grid=True)


@spread
def test_a_guessed_stride_gives_up_stages_rather_than_the_launch():
    @triton.jit
    def kernel(a, b, c, K, column: tl.int64):
        acc, offsets = product(a, b, K, 256, column)
        tl.store(c + offsets, acc)

    a, b, c = integers((128, 320)), integers((320, 256), seed=1), np.zeros((128, 256), np.float32)
    with launches():
        compiled = kernel[(1,)](a, b, c, 320, 1, num_warps=8, num_stages=6, warpweave=True)
    assert "a copy of the kernel with wide loads" in reasons(compiled)
    np.testing.assert_array_equal(c, wide(a) @ wide(b))


@pytest.mark.parametrize(("programs", "seed"), [(1, 0), (2, 0), (3, 0), (9, 0), (16, 1), (23, 2)])
def test_ctas_share_out_each_program_once(programs, seed, forced):
    """`%nsmid` is `seed + 1`. A program that ran twice would add twice."""

    @triton.jit
    def kernel(a, b, c, K):
        acc, offsets = product(a, b, K, 128)
        tl.store(c + offsets, tl.load(c + offsets) + acc.to(tl.float16))

    a, b, c = integers((128 * programs, 64)), integers((64, 128), seed=1), np.ones((128 * programs, 128), np.float16)
    with launches(seed=seed):
        compiled = kernel[(programs,)](a, b, c, 64, num_warps=8, num_stages=5, warpweave=True)
    assert "a CTA runs several programs" in reasons(compiled)
    np.testing.assert_array_equal(c, 1 + wide(a) @ wide(b))


DESCRIPTOR = Operand("kernel descriptor")
HINTED = Recipe(a=DESCRIPTOR, b=DESCRIPTOR, hint="warp_specialize=HINT", warps=4, n=128, step_bytes=128, grid=(2,))


@spread
@pytest.mark.parametrize("nesting", ["", "tiles"])
def test_a_hint_that_triton_handles_rightly_stays(nesting):
    case = Generated(dataclasses.replace(HINTED, epilogue="descriptor", nesting=nesting))
    with without_code_generation():
        stock, ours = (simulate(case, 0, "sm_90", warpweave=on, hint=True) for on in (False, True))
    assert (stock.fault, ours.fault, differences(ours.arrays, stock.arrays)) == ("", "", "")
    assert ours.compiled.metadata.num_warps == stock.compiled.metadata.num_warps == 12
    assert not any(decision.applied for decision in warpweave.report(ours.compiled))


@spread
@pytest.mark.parametrize("changes", [{}, {"body": "attention", "query": "descriptor"}, {"a": Operand()}])
def test_any_other_hint_still_gets_two_warp_groups(changes):
    recipe = dataclasses.replace(HINTED, **changes)
    case = Generated(recipe)
    with without_code_generation():
        assert compare(recipe).verdict in ("pipelined", "not pipelined")
        with launches(run=False):
            compiled = case.launch(case.arrays(), describe, warpweave=True)
    assert compiled.metadata.num_warps == 8 + 4 * is_pipelined(compiled)


@triton.jit
def mix(h):
    for i in tl.static_range(48):
        h = (h * (2 * i + 3)) ^ (h >> 3)
    return h


@triton.jit
def double(h):
    for _ in tl.static_range(48):
        h = h + h * 3
    return h


@spread
@pytest.mark.parametrize("scramble", [mix, double], ids=["mix", "double"])
@pytest.mark.parametrize("kind", [tl.int32, tl.int64], ids=str)
def test_values_that_are_used_twice_are_analysed_once(scramble, kind, forced):
    """An analysis that followed each use would take 2⁴⁸ steps."""

    @triton.jit
    def kernel(a, b, c, K, SCRAMBLE: tl.constexpr, KIND: tl.constexpr):
        m, k = tl.arange(0, 128).to(KIND), tl.arange(0, 32).to(KIND)
        acc, at = tl.zeros((128, 128), tl.float32), 0
        while at < SCRAMBLE(K):
            rows = SCRAMBLE(m + at)[:, None]
            x = tl.load(a + rows * K + (SCRAMBLE(at) * 32 + k)[None, :], rows < K, 0.0)
            acc = tl.dot(x, tl.load(b + (at + k)[:, None] * 128 + m[None, :]), acc)
            at += 32
        tl.store(c + SCRAMBLE(m)[:, None] * 128 + m[None, :], acc)

    x = np.zeros(16, np.float16)
    with without_code_generation(), launches(run=False):
        assert is_pipelined(kernel[(1,)](x, x, x, 64, scramble, kind, num_warps=8, warpweave=True))
