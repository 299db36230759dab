"""Correct kernels with dots, as stock Triton compiles them: each must draw no report, and give NumPy's values."""

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
from examples.kernels import Config
from numpy.testing import assert_allclose, assert_array_equal
from support.harness import attention, integers, launches, spread, wide
from support.simulator.examples import run_example


def assert_close(got, want, tolerance):
    assert_allclose(wide(got), want, atol=tolerance * np.abs(want).max())


def cases(always, on_one_version):
    return [*always, *(pytest.param(*case, marks=spread) for case in on_one_version)]


@pytest.mark.parametrize(
    ("name", "device", "config"),
    cases(
        [
            ("gemm_nt", "sm_90", Config(128, 128, 64, warps=8)),
            ("gemm_descriptor_in_kernel", "sm_90", None),
            ("gemm_skinny", "sm_90", None),
            ("gemm_nn", "gfx942", Config(128, 64, 32, stages=2)),
            ("gemm_nt", "gfx950", Config(64, 64, 64, stages=3)),
        ],
        [
            ("gemm_tn", "sm_90", Config(64, 128, 64, warps=8)),
            ("gemm_tf32_nn", "sm_90", None),
            ("gemm_fp8", "sm_90", Config(64, 64, 128)),
            ("gemm_int8", "sm_90", Config(64, 64, 128)),
            ("gemm_unaligned", "sm_90", Config(64, 64, 32)),
            ("gemm_persistent", "sm_90", Config(128, 128, 64, warps=8)),
            ("gemm_persistent_descriptor_flat", "sm_90", None),
            ("gemm_descriptor", "gfx942", Config(64, 64, 32, stages=2)),
            ("gemm_int8", "gfx950", Config(64, 64, 64, stages=2)),
        ],
    ),
)
def test_matrix_products(name, device, config):
    _, arrays = run_example(name, device, config)
    a, b = wide(arrays["a"]), wide(arrays["b"])
    want = a @ (b if b.shape[0] == a.shape[1] else b.T)
    assert_close(arrays["c"], want, 0 if "int8" in name else 2**-8)


@pytest.mark.parametrize(
    ("name", "device", "config"),
    cases(
        [("attention_descriptor", "sm_90", None)],
        [
            ("attention_ragged_causal", "sm_90", Config(64, 64)),
            ("attention_d64", "gfx942", Config(128, 32, stages=2)),
            ("attention_d64", "gfx950", Config(128, 32, stages=2)),
        ],
    ),
)
def test_attention(name, device, config):
    _, t = run_example(name, device, config)
    out, log_sum = attention(t["q"], t["k"], t["v"], t["q"].shape[-1] ** -0.5, causal="causal" in name)
    assert_close(t["o"], out, 2**-7)
    assert_close(t["lse"], log_sum / np.log(2), 1e-5)


@triton.jit
def tile(ROWS: tl.constexpr, COLS: tl.constexpr):
    return tl.arange(0, ROWS)[:, None] * COLS + tl.arange(0, COLS)[None, :]


@spread
@pytest.mark.parametrize(
    ("precision", "want"), [("tf32", 1 + 2**-10), *((exact, 1 + 2**-10 + 3 * 2**-12) for exact in ("tf32x3", "ieee"))]
)
def test_tf32_drops_the_low_bits(precision, want):
    @triton.jit
    def kernel(a, b, c, PRECISION: tl.constexpr):
        product = tl.dot(tl.load(a + tile(64, 16)), tl.load(b + tile(16, 16)), input_precision=PRECISION)
        tl.store(c + tile(64, 16), product)

    a, c = np.full((64, 16), 1 + 2**-10 + 3 * 2**-12, np.float32), np.zeros((64, 16), np.float32)
    with launches():
        kernel[(1,)](a, np.eye(16, dtype=np.float32), c, precision)
    assert_array_equal(c, want)


@spread
def test_batched_dot():
    @triton.jit
    def kernel(a, b, c):
        at = tl.arange(0, 2)[:, None, None] * 1024 + tile(32, 32)[None]
        tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at)))

    a, b, c = integers((2, 32, 32)), integers((2, 32, 32), seed=1), np.zeros((2, 32, 32), np.float32)
    with launches():
        kernel[(1,)](a, b, c)
    assert_array_equal(c, wide(a) @ wide(b))


@pytest.mark.parametrize("device", [pytest.param("sm_90", marks=spread), "gfx950"])
def test_scaled_dot_of_fp4_and_fp8(device):
    @triton.jit
    def kernel(a, a_scale, b, b_scale, c):
        x, x_scale = tl.load(a + tile(64, 64)), tl.load(a_scale + tile(64, 4))
        y, y_scale = tl.load(b + tile(128, 64)), tl.load(b_scale + tile(64, 4))
        tl.store(c + tile(64, 64), tl.dot_scaled(x, x_scale, "e2m1", y, y_scale, "e4m3"))

    a, b = integers((64, 128), "fp32").astype(ml_dtypes.float4_e2m1fn), integers((128, 64), "fp8", seed=1)
    powers, c = integers((2, 64, 4), "int32", seed=2), np.zeros((64, 64), np.float32)
    codes, scales = a.view(np.uint8), (powers + 127).astype(np.uint8)
    with launches(device):
        kernel[(1,)](codes[:, ::2] | codes[:, 1::2] << 4, scales[0], b, scales[1], c)
    factors = np.repeat(2.0**powers, 32, -1)
    assert_array_equal(c, (wide(a) * factors[0]) @ (wide(b) * factors[1].T))
