"""Faults of Triton's own schedules for sm_100, and how `check-schedule` cures them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
import triton
import triton.language as tl
from support.harness import MINOR, describe, integers, launches, wide, without_code_generation
from support.simulator.examples import run_example
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import warpweave
from warpweave import RaceError
from warpweave._compiler.nvidia import blackwell


@pytest.fixture(autouse=True)
def _quickly() -> Iterator[None]:
    with without_code_generation():
        yield


def cures(compiled: Any) -> str:
    return " ".join(d.reason for d in warpweave.report(compiled) if d.pass_name == "check-schedule")


@triton.jit
def unrolled_gemm(a, b, c, k, UNROLL: tl.constexpr):
    side = tl.arange(0, 64)
    acc = tl.zeros((64, 64), tl.float32)
    for at in tl.range(0, k, 64, loop_unroll_factor=UNROLL):
        left = tl.load(a + side[:, None] * k + at + side[None, :])
        acc = tl.dot(left, tl.load(b + (at + side[:, None]) * 64 + side[None, :]), acc)
    tl.store(c + side[:, None] * 64 + side[None, :], acc)


def run_unrolled(trips: int, passes: bool) -> Any:
    a, b, c = integers((64, 64 * trips)), integers((64 * trips, 64)), np.ones((64, 64), np.float32)
    with launches("sm_100"):
        compiled = unrolled_gemm[(1,)](a, b, c, 64 * trips, 2, warpweave=passes)
    np.testing.assert_array_equal(c, wide(a) @ wide(b))
    return compiled


def test_two_dots_into_one_accumulator() -> None:
    for trips in 2, 7:
        compiled = run_unrolled(trips, True)
    assert ("not pipelined" in cures(compiled)) == (MINOR < 9)
    if MINOR < 9:
        with pytest.raises(RaceError, match="starts an MMA that writes it"):
            run_unrolled(7, False)


def test_targets_that_the_simulator_lacks_are_checked_too() -> None:
    def build(capability: int, ctas: int, unroll: int) -> Any:
        signature = {"a": "*fp16", "b": "*fp16", "c": "*fp32", "k": "i32", "UNROLL": "constexpr"}
        aligned = {(at,): [["tt.divisibility", 16]] for at in range(4)}
        source = ASTSource(unrolled_gemm, signature, {"UNROLL": unroll}, aligned)
        return triton.compile(source, GPUTarget("cuda", capability, 32), {"warpweave": True, "num_ctas": ctas})

    assert ("not pipelined" in cures(build(103, ctas=1, unroll=2))) == (MINOR < 9)
    assert "not" not in cures(build(100, ctas=2, unroll=1))


@pytest.mark.skipif(MINOR > 8, reason="this Triton's schedule is right")
def test_a_fault_without_a_cure_is_an_error(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(blackwell, "_UNPIPELINED", blackwell._UNSPECIALIZED)
    unrolled_gemm.device_caches.clear()
    with warpweave.enabled(strict=False), pytest.raises(blackwell.FaultyScheduleError, match="an MMA may still write"):
        run_unrolled(2, True)


@triton.jit
def chain(x, weights, out, k):
    """Each dot's result goes through shared memory to the next, and the last one's to the next iteration."""
    side = tl.arange(0, 64)
    tile = side[:, None] * 64 + side[None, :]
    state = tl.load(x + tile).to(tl.float32)
    for at in range(0, k, 64):
        first = tl.dot(tl.load(weights + at * 192 + tile), state.to(tl.float16))
        second = tl.dot(tl.load(weights + at * 192 + 4096 + tile), first.to(tl.float16))
        state = tl.dot(tl.load(weights + at * 192 + 8192 + tile), second.to(tl.float16), -state)
    tl.store(out + tile, state)


@pytest.mark.parametrize("stages", [2, 3])
def test_a_recurrence_through_three_dots(stages: int) -> None:
    weights = np.eye(64, dtype=np.float16)[np.random.default_rng(0).integers(0, 64, (4, 3, 64))]
    x, out = integers((64, 64)), np.zeros((64, 64), np.float32)
    with launches("sm_100"):
        chain[(1,)](x, weights, out, 256, num_stages=stages, warpweave=True)
    state = wide(x)
    for first, second, third in wide(weights):
        state = third @ second @ first @ state - state
    np.testing.assert_array_equal(out, state)


@triton.jit
def specialised_chain(q, keys, values, out, length):
    queries, acc = q.load([0, 0]), tl.zeros((128, 64), tl.float32)
    for at in tl.range(0, length, 64, warp_specialize=True):
        scores = tl.dot(queries, keys.load([at, 0]).T)
        acc = tl.dot(scores.to(tl.float16), values.load([at, 0]), acc * tl.where(tl.max(scores, 1) > 0, 1, -1)[:, None])
    out.store([0, 0], acc)


def test_a_specialised_chain_keeps_its_partitions() -> None:
    q, k, v, out = (
        integers((128, 64)),
        integers((192, 64), seed=1),
        integers((192, 64)),
        np.zeros((128, 64), np.float32),
    )
    with launches("sm_100"):
        tiles = [describe(array, (rows, 64)) for array, rows in ((q, 128), (k, 64), (v, 64), (out, 128))]
        compiled = specialised_chain[(1,)](*tiles, 192, warpweave=True)
    want = np.zeros((128, 64))
    for keys, values in zip(np.split(wide(k), 3), np.split(wide(v), 3), strict=True):
        scores = wide(q) @ keys.T
        want = want * np.where(scores.max(1) > 0, 1, -1)[:, None] + scores @ values
    np.testing.assert_array_equal(out, want)
    assert "ttg.warp_specialize" in compiled.asm["ttgir"]


@pytest.mark.parametrize("name", ["gemm_descriptor", "gemm_persistent_descriptor_flat", "attention_descriptor"])
def test_a_sound_schedule_is_left_as_it_is(name: str) -> None:
    assert not cures(run_example(name, "sm_100", run=False, warpweave=True)[0].compiled)
