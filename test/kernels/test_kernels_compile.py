"""`kernels.compile`, and running its result in the simulator."""

import numpy as np
import pytest
from support.harness import attention, integers, normal, spread, wide

import warpweave
from warpweave import kernels


@pytest.mark.parametrize(
    ("name", "target", "settings", "error", "message"),
    [
        ("conv", "sm_90", {}, ValueError, "no kernel is named 'conv'; choose from matmul, attention"),
        ("matmul", "sm_80", {}, ValueError, "matmul has no kernel for 'sm_80'; choose from sm_90"),
        ("layer_norm", "gfx1250", {}, ValueError, "layer_norm has no kernel for 'gfx1250'"),
        ("matmul", "sm_90", {"blok": 1}, TypeError, "matmul for sm_90 has no setting 'blok'; it has block, .*dtype"),
        ("matmul", "sm_90", {"block": 128}, TypeError, "block must be a tuple of integers, not 128"),
        ("matmul", "sm_90", {"producer": "no"}, TypeError, "producer must be True or False, not 'no'"),
        ("matmul", "sm_90", {"dtype": np.float32}, ValueError, "dtype is 'fp16' or 'bf16', not .*float32"),
        ("attention", "sm_90", {"depth": 96}, ValueError, "depth is 64 or 128, not 96"),
        ("attention", "sm_90", {"variant": "fast"}, ValueError, "variant is 'pingpong' or 'pipelined', not 'fast'"),
        ("layer_norm", "sm_90", {"columns": 100}, ValueError, "a multiple of 16 bytes; not 100"),
    ],
)
def test_refusals(name, target, settings, error, message):
    with pytest.raises(error, match=message):
        kernels.compile(name, target, **settings)


@spread
def test_one_matmul_takes_any_sizes():
    kernel = kernels.compile("matmul", "sm_90", block=(64, 64, 64), b_transposed=True)
    assert kernel.asm["cubin"]
    for m, n, k in (1, 8, 8), (130, 72, 136):
        a, b, c = integers((m, k), seed=1), integers((n, k), seed=2).T, np.full((m, n), np.nan, np.float16)
        warpweave.simulate(kernel, *kernel.bind(a, b, c, processors=2))
        np.testing.assert_array_equal(wide(c), wide(a) @ wide(b))

    for arrays, error, message in [
        ((a, b), TypeError, r"bind takes 3 arrays \(a, b, c\), not 2"),
        ((a, b, c.astype(np.float32)), TypeError, "compiled with dtype='fp16', and c is fp32"),
        ((a, b, c[1:]), ValueError, r"matmul takes shapes \(M, K\)"),
        ((a, b.copy(), c), ValueError, "b must have contiguous columns"),
    ]:
        with pytest.raises(error, match=message):
            kernel.bind(*arrays)


@spread
def test_one_attention_takes_any_lengths():
    kernel = kernels.compile("attention", "sm_90", depth=64, causal=True)
    for length in 128, 150:
        q, k, v, o = (normal((1, 1, length, 64), "fp16", seed) for seed in range(4))
        warpweave.simulate(kernel, *kernel.bind(q, k, v, o))
        np.testing.assert_allclose(wide(o), attention(q, k, v, 1 / 8, causal=True)[0], atol=2e-3)


@spread
def test_layer_norm():
    kernel = kernels.compile("layer_norm", "sm_90", columns=40, dtype="fp32")
    x, weight, bias, y = (normal(shape, seed=seed) for seed, shape in enumerate([(3, 40), 40, 40, (3, 40)]))
    warpweave.simulate(kernel, *kernel.bind(x, weight, bias, y, eps=0.5))
    unit = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 0.5)
    np.testing.assert_allclose(y, unit * weight + bias, atol=1e-5)
