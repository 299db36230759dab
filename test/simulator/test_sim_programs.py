"""Races between programs, and the protocols that have none."""

import numpy as np
import pytest
import triton
import triton.language as tl
from support.harness import MINOR, describe, integers, launches, on_ends, spread, without_code_generation

from warpweave import RaceError
from warpweave._simulator.execution.program import load

SIZE = 256
N = tl.constexpr(SIZE)


@pytest.fixture(autouse=True)
def _quickly():
    with without_code_generation():
        yield


def zeros(*shape, dtype=np.int32):
    return np.zeros(shape, dtype)


@triton.jit
def share(data, out, CASE: tl.constexpr):
    pid, at = tl.program_id(0), tl.arange(0, N)
    if CASE == "two values":
        tl.store(data + at, at + pid)
    elif CASE == "no atomic":
        tl.store(data, tl.load(data) + 1)
    elif CASE == "another's output":
        tl.store(data + pid * N + at, at + 1)
        tl.store(out + pid * N + at, tl.load(data + tl.maximum(pid - 1, 0) * N + at))
    elif CASE == "another's input":
        tl.store(data + pid * N + at, tl.load(data + tl.minimum(pid + 1, 3) * N + at) + 1)
    elif CASE == "zeroed by one":
        if pid == 0:
            tl.store(data + at, 7)
        tl.atomic_add(data + at, 1)
    elif CASE == "a sum in progress":
        tl.atomic_add(data, 1)
        tl.store(out + pid, tl.load(data))
    elif CASE == "narrow atomics":
        tl.atomic_add(data + at, 1, scope="cta")
    elif CASE == "bytes of a word":
        tl.store(data + pid, 1)
        tl.store(data.to(tl.pointer_type(tl.int8)) + 4 * (pid + 1) + 1, 1)
    elif CASE == "equal values":
        tl.store(data + at, at + 1)
        tl.store(out + pid * N + at, tl.load(data + at))
    elif CASE == "atomics":
        tl.atomic_add(data + at, pid, sem="relaxed")
        tl.atomic_max(out + at % 7, at * pid)
    elif CASE == "neighbouring bytes":
        tl.store(data.to(tl.pointer_type(tl.int8)) + pid, 1)
    elif CASE == "marked":
        tl.store(data + at, at + pid)  # warpweave: intended


@spread
@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("two values", r"element \d+ of data.*program \(0, 0, 0\) writes it.*program \(1, 0, 0\) writes it"),
        ("no atomic", r"element 0 of data.*writes it.*reads it.*takes an atomic"),
        ("another's output", r"writes it at \S+:\d+\s+tl.store\(data.*reads it at \S+:\d+\s+tl.store\(out"),
        ("another's input", r"program \(0, 0, 0\) reads it.*program \(1, 0, 0\) writes it"),
        ("zeroed by one", "writes it.*updates it atomically"),
        ("a sum in progress", "reads it.*updates it atomically"),
        ("narrow atomics", 'scope "cta"'),
        ("bytes of a word", "element 1 of data"),
    ],
)
def test_races(case, words):
    with launches(), pytest.raises(RaceError, match=f"(?s)between programs.*{words}"):
        share[(4,)](zeros(4 * SIZE), zeros(4 * SIZE), case)
    with launches(seed=5), pytest.raises(RaceError):
        share[(4,)](zeros(4 * SIZE), zeros(4 * SIZE), case)


@spread
@pytest.mark.parametrize("case", ["equal values", "atomics", "neighbouring bytes", "marked"])
def test_what_is_no_race(case):
    data = zeros(4 * SIZE)
    with launches():
        share[(4,)](data, zeros(4 * SIZE), case)
    assert data.any()


def test_arguments_that_overlap_race_too():
    @triton.jit
    def mirror(source, target):
        at = tl.program_id(0) * N + tl.arange(0, N)
        tl.store(target + at, tl.load(source + 2 * N - 1 - at))

    x = np.arange(2 * SIZE, dtype=np.int32)
    with launches():
        mirror[(2,)](x, np.zeros_like(x))
        with pytest.raises(RaceError, match=r"of (source|target), which is element \d+ of (source|target)"):
            mirror[(2,)](x, x)


@pytest.mark.parametrize("target", ["sm_90", pytest.param("gfx1250", marks=spread)])
def test_descriptor_stores_race_too(target):
    if target == "gfx1250" and MINOR == 7:
        pytest.skip("stock Triton 3.7 crashes on this kernel")

    @triton.jit
    def fill(out, STEP: tl.constexpr):
        out.store([tl.program_id(0) * STEP, 0], tl.full((32, 32), 1, tl.float32) + tl.program_id(0))

    with launches(target):
        fill[(2,)](describe(zeros(64, 32, dtype=np.float32), (32, 32)), 32)
        with pytest.raises(RaceError, match="between programs"):
            fill[(2,)](describe(zeros(64, 32, dtype=np.float32), (32, 32)), 16)


@triton.jit
def locked(total, lock, TAKE: tl.constexpr, FREE: tl.constexpr, SCOPE: tl.constexpr, BARRIER: tl.constexpr):
    at = tl.arange(0, N)
    while tl.atomic_cas(lock, 0, 1, sem=TAKE, scope=SCOPE) != 0:
        pass
    tl.store(total + at, tl.load(total + at) + at)
    if BARRIER:
        tl.debug_barrier()
    tl.atomic_xchg(lock, 0, sem=FREE, scope=SCOPE)


def run_lock(target="sm_90", take="acquire", free="release", scope="gpu", barrier=True):
    total = zeros(SIZE)
    with launches(target, seed=1):
        locked[(6,)](total, zeros(1), take, free, scope, barrier)
    np.testing.assert_array_equal(total, 6 * np.arange(SIZE))


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_a_lock(target):
    run_lock(target)


@on_ends
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"take": "relaxed"}, "is relaxed.*atomic_cas"),
        ({"free": "relaxed"}, "is relaxed.*atomic_xchg"),
        ({"free": "acquire"}, "only acquires.*atomic_xchg"),
        ({"scope": "cta"}, '"cta"'),
    ],
)
def test_a_lock_that_orders_nothing(change, words):
    with pytest.raises(RaceError, match=f"(?s){words}"):
        run_lock(**change)


@on_ends
def test_a_lock_that_is_released_early():
    if MINOR >= 9:  # Triton adds the barrier.
        run_lock(barrier=False)
        return
    with pytest.raises(RaceError, match=r"(?s)releases at .*atomic_xchg.*tl.debug_barrier"):
        run_lock(barrier=False)


@triton.jit
def _fence():
    tl.inline_asm_elementwise("fence.acq_rel.gpu; mov.u32 $0, 0;", "=r", [], tl.int32, False, 1)


@triton.jit
def combine(parts, flags, out, HOW: tl.constexpr):
    """Each program makes a part, and some program sums them all."""
    pid, count, at = tl.program_id(0), tl.num_programs(0), tl.arange(0, N)
    total = at + pid
    if HOW == "look-back" and pid > 0:
        while tl.atomic_add(flags + pid - 1, 0, sem="acquire") == 0:
            pass
    tl.store(parts + pid * N + at, total)
    tl.debug_barrier()
    sums = pid == count - 1
    if HOW == "split-K":
        sums = tl.atomic_add(flags, 1) == count - 1
    elif HOW == "two levels":
        sums = pid < 0
        if tl.atomic_add(flags + 1 + pid // 4, 1) == 3:
            sums = tl.atomic_add(flags, 1) == count // 4 - 1
    elif HOW == "look-back":
        tl.atomic_xchg(flags + pid, 1, sem="release")
    elif HOW == "stream-K" or HOW == "one is not awaited":
        tl.atomic_xchg(flags + pid, 1, sem="release")
        sums = pid == 0
        for other in range(1, (count - (HOW != "stream-K")) * sums):
            while tl.atomic_cas(flags + other, 1, 1) != 1:
                pass
    elif HOW == "grid barrier":
        tl.atomic_add(flags, 1, sem="release")
        while tl.atomic_add(flags, 0, sem="acquire") < count:
            pass
        sums = pid >= 0
    else:
        _fence()
        tl.atomic_add(flags, 1, sem="relaxed")
        while tl.load(flags, volatile=True) < count:
            pass
        if HOW == "fences":
            _fence()
    if sums:
        total = tl.zeros_like(at)
        for other in range(count):
            total += tl.load(parts + other * N + at)
        tl.store(out + at, total)
        if HOW == "split-K":
            tl.store(flags, 0)


def run_combine(how, **options):
    out = zeros(SIZE)
    with launches(**options):
        combine[(8,)](zeros(8, SIZE), zeros(8), out, how)
    return out


@spread
@pytest.mark.parametrize("how", ["split-K", "two levels", "look-back", "stream-K", "grid barrier", "fences"])
def test_protocols(how):
    for seed in range(3):
        np.testing.assert_array_equal(run_combine(how, seed=seed), 8 * np.arange(SIZE) + 28)


@spread
@pytest.mark.parametrize(("how", "words"), [("one is not awaited", r"program \(7, 0, 0\)"), ("no fence", "volatile")])
def test_broken_protocols(how, words):
    with pytest.raises(RaceError, match=words):
        run_combine(how)


@spread
@pytest.mark.parametrize("how", ["stream-K", "grid barrier", "look-back"])
def test_a_sample_takes_in_the_programs_that_it_waits_for(how):
    np.testing.assert_array_equal(run_combine(how, programs=3), 8 * np.arange(SIZE) + 28)


def test_a_sample_has_the_edges_and_their_neighbours():
    @triton.jit
    def mark(out):
        tl.store(out + tl.program_id(1) * 1000 + tl.program_id(0), 1)

    out = zeros(1000, 1000, dtype=np.int8)
    with launches(programs=8):
        mark[(1000, 1000)](out)
    wanted = {(0, 0), (0, 1), (1, 0), (999, 999), (999, 998), (998, 999), (0, 999), (999, 0)}
    assert set(map(tuple, np.argwhere(out).tolist())) == wanted


@spread
def test_duplicate_addresses_in_one_store():
    @triton.jit
    def scatter(out, places, values):
        at = tl.arange(0, N)
        tl.store(out + tl.load(places + at), tl.load(values + at))

    places, values = np.arange(SIZE, dtype=np.int32), integers(SIZE, "int32")
    places[200], values[[9, 200]] = 9, 5
    with launches():
        scatter[(1,)](zeros(SIZE), places, values)
        values[200] = 6
        with pytest.raises(RaceError, match=r"(?s)element 9 of out.*elements \[9\] and \[200\] of one store"):
            scatter[(1,)](zeros(SIZE), places, values)


def test_only_what_a_kernel_may_write_needs_a_record():
    """A producer computes its addresses in PTX, which stores nothing."""

    @triton.jit
    def kernel(read, written):
        later = tl.inline_asm_elementwise("add.s64 $0, $1, 4;", "=l,l", [read], read.dtype, True, 1)
        tl.inline_asm_elementwise("st.global.b32 [$1], $2;", "=r,l,r", [written, tl.load(later)], tl.int32, False, 1)

    with launches(run=False):
        compiled = kernel[(1,)](zeros(2, dtype=np.int32), zeros(1, dtype=np.int32))
    assert load(compiled).written_parameters == {1}
