"""`with warp_pipeline_stage(...)`: where it may stand, what it says when misused, and where it does nothing."""

import linecache
import pickle
import re

import numpy as np
import pytest
import triton
import triton.language as tl
from support.amd.harness import build, reasons
from support.amd.ring import Ring
from support.harness import MINOR, launches
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

import warpweave
from warpweave import StageError
from warpweave import warp_pipeline_stage as stage

pytestmark = pytest.mark.usefixtures("quickly")

X = np.arange(4096, dtype=np.float32)
barrier = gl.barrier if MINOR > 6 else gl.thread_barrier
BLOCKED = gl.constexpr(gl.BlockedLayout([1], [64], [8], [0]))
SHARED = gl.constexpr(gl.SwizzledSharedLayout(1, 1, 1, [0]))


@triton.jit
def outside(x, n):
    with stage("a"):  # here
        tl.store(x, 1.0)


@triton.jit
def unrolled(x, n):
    for i in tl.static_range(2):
        with stage("a"):  # here
            tl.store(x + i, 1.0)


@triton.jit
def in_while(x, n):
    while n > 0:
        with stage("a"):  # here
            n -= 1


@triton.jit
def conditional(x, n):
    for i in range(n):
        if i > 1:
            with stage("a"):  # here
                tl.store(x + i, 1.0)


@triton.jit
def nested(x, n):
    for i in range(n):
        with stage("a"):  # noqa: SIM117
            with stage("b"):  # here
                tl.store(x + i, 1.0)


@triton.jit
def alone(x, n):
    for i in range(n):
        with stage("a"):  # here
            tl.store(x + i, 1.0)


@triton.jit
def two_levels(x, n):
    for i in range(n):
        with stage("a"):
            tl.store(x + i, 1.0)
        for j in range(n):
            with stage("b"):  # here
                tl.store(x + j, 2.0)
            with stage("c"):
                tl.store(x + j, 3.0)
        with stage("d"):
            tl.store(x + i, 4.0)


@gluon.jit
def sums_across_waves(x, n):
    total = 0.0
    for i in range(n):
        with stage("load"):
            values = gl.load(x + i * 512 + gl.arange(0, 512, BLOCKED))
        with stage("convert"):
            total += gl.sum(values, 0)  # here
    gl.store(x, total)


@gluon.jit
def barrier_inside(x, n):
    buffer = gl.allocate_shared_memory(gl.float32, [512], SHARED)
    values = gl.load(x + gl.arange(0, 512, BLOCKED))
    for _ in range(n):
        with stage("a"):
            buffer.store(values)
            barrier()  # here
            values = buffer.load(BLOCKED)
        with stage("b"):
            values *= 2
    gl.store(x + gl.arange(0, 512, BLOCKED), values)


@pytest.mark.parametrize(
    ("kernel", "text"),
    [
        (outside, "directly in a `for` loop"),
        (unrolled, "directly in a `for` loop"),
        (in_while, "directly in a `for` loop"),
        (conditional, "cannot be conditional"),
        (nested, "cannot be inside another, 'a'"),
        (alone, "at least two stages"),
        (two_levels, "cannot be inside another"),
        (sums_across_waves, "passes data between waves"),
        (barrier_inside, "would cut a stage in two"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_misuse_is_an_error_at_its_line(kernel, text):
    with warpweave.enabled(strict=False), pytest.raises(StageError, match=re.escape(text)) as caught:
        build("gfx942", kernel, X, 4, num_warps=8)
    file, line = re.match(r"(.*?):(\d+): ", str(caught.value)).groups()
    assert file == __file__
    assert linecache.getline(file, int(line)).strip().endswith("# here")
    assert str(caught.value).endswith("# here")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    ("ring", "text"),
    [
        (Ring(write=1), r"read touches the bytes of the write at ring.py:\d+, less than two stages later"),
        (Ring(slots=1, stages=3, write=1), "write touches the bytes of the read"),
        (Ring(fill="copy", wait=1), "wait one stage earlier"),
        (Ring(fill="copy", pending=1), "no wait for that copy"),
    ],
)
def test_a_dependence_that_no_barrier_can_order_is_an_error(ring, text):
    with pytest.raises(StageError, match=text):
        ring.run(3)


@triton.jit
def double(x, out, n, NAME: tl.constexpr, PRIORITY: tl.constexpr):
    for i in range(n):
        at = i * 512 + tl.arange(0, 512)
        with stage(NAME, priority=PRIORITY):
            values = tl.load(x + at)
        with stage("store"):
            tl.store(out + at, 2 * values)


def run_double(device, n=8, name="load", priority=3, **options):
    out = np.zeros_like(X)
    with launches(device):
        compiled = double[(1,)](X, out, n, name, priority, num_warps=8, **options)
    np.testing.assert_array_equal(out[: 512 * n], 2 * X[: 512 * n])
    return compiled


def test_a_loop_without_lds_gets_bare_barriers_and_its_priorities():
    compiled = run_double("gfx1250", warpweave=True)
    assert "2 stages (load | store), 0 with a wait for LDS" in reasons(compiled, "warp-pipeline")
    assert re.findall(r"setprio (\d)", compiled.asm["ttgir"]) == ["3", "0", "3", "0"]


def test_a_name_is_only_text():
    name = 'a "$0"\ns_endpgm \\ é'
    compiled = run_double("gfx942", name=name, warpweave=True)
    assert f"({name} | store)" in reasons(compiled, "warp-pipeline")
    assert "s_endpgm" not in compiled.asm["llir"]


@pytest.mark.parametrize(
    ("name", "priority", "text"), [("a", 4, "0 to 3, not 4"), ("a", True, "0 to 3"), (7, 0, "string")]
)
def test_bad_arguments_are_refused_even_while_the_passes_are_off(name, priority, text):
    with pytest.raises(triton.CompilationError, match=text):
        run_double("gfx942", name=name, priority=priority, warpweave=False)


def test_a_loop_of_one_turn_is_folded_away_without_complaint():
    assert "no loop is left" in reasons(run_double("gfx942", n=1, warpweave=True), "warp-pipeline", applied=False)


@pytest.mark.parametrize(("device", "passes"), [("gfx942", False), ("gfx942", ["membar"]), ("sm_90", True)])
def test_elsewhere_the_statement_does_nothing(device, passes):
    assert not re.search("barrier|inline_asm", run_double(device, warpweave=passes).asm["ttgir"])


def test_it_is_no_context_manager_for_python():
    with pytest.raises(RuntimeError, match="statement of a kernel"):
        stage("load")
