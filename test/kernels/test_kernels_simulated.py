"""The kernels in the simulator: right values, and no race, hang or access out of bounds."""

import numpy as np
import pytest
from support.harness import DTYPES, attention, integers, launches, normal, spread, wide

from warpweave._simulator.driver import HostTensor
from warpweave.kernels._shared import shapes
from warpweave.kernels._sm90 import attention as attention_kernel
from warpweave.kernels._sm90 import layer_norm, matmul

NUM_SMS = 2


def on_host(*arrays):
    return [None if array is None else HostTensor(array) for array in arrays]


def poisoned(shape, dtype="fp32"):
    return np.full(shape, np.nan, DTYPES[dtype])


def assert_close(found, wanted, tolerance):
    assert np.abs(wide(found) - wanted).max() <= tolerance * np.abs(wanted).max()


def case(*values, wide=False, **settings):
    """One that is `wide` runs on one version of Triton only."""
    name = "-".join([*map(str, values), *(f"{key}={value}" for key, value in settings.items())])
    return pytest.param(*values, settings, id=name, marks=[spread] if wide else [])


@pytest.mark.parametrize(
    ("shape", "layout", "settings"),
    [
        case((504, 520, 328), "nt", block=(128, 256, 64), multicast=True),
        case((264, 264, 200), "tn", block=(128, 128, 64), multicast=True, epilogue=False, stages=2),
        case((264, 136, 8), "nn", block=(128, 128, 64), partitions=1, multicast=False, wide=True),
        case((136, 136, 456), "tt", block=(128, 64, 64), producer=False, persistent=False, stages=3, wide=True),
        case((264, 264, 264), "nt", block=(64, 128, 64), producer=False, multicast=True, stages=2, wide=True),
        case((1, 200, 392), "nt", wide=True),
    ],
)
def test_matmul(shape, layout, settings):
    m, n, k = shape
    a, b, c = integers((m, k), seed=1, most=1), integers((k, n), seed=2, most=1), poisoned((m, n), "fp16")
    transposed = tuple(letter == "t" for letter in layout)
    a, b = (np.asfortranarray(array) if flag else array for array, flag in zip((a, b), transposed, strict=True))
    schedule = matmul.choose(matmul.Settings(**settings), m, n, NUM_SMS, transposed)
    with launches():
        matmul.plan(*on_host(a, b, c), schedule, NUM_SMS if settings.get("persistent", True) else None).run()
    np.testing.assert_array_equal(wide(c), wide(a) @ wide(b))


@pytest.mark.parametrize(("garbage", "multicast"), [(0, False), (0xFF, True), pytest.param(7, False, marks=spread)])
def test_a_tile_queue_needs_no_zeroing_and_leaves_nothing_behind(garbage, multicast):
    a, b = integers((256, 64), seed=1, most=1), integers((64, 640), seed=2, most=1)
    settings = matmul.Settings(block=(64, 128, 64), multicast=multicast)
    schedule = matmul.choose(settings, 256, 640, NUM_SMS, (False, False))
    c = poisoned((256, 640), "fp16")
    launch = matmul.plan(*on_host(a, b, c), schedule, NUM_SMS)
    launch.args[3].array.view(np.uint8)[:] = garbage
    for seed in range(2):
        c[:] = np.nan
        with launches(seed=seed):
            launch.run()
        np.testing.assert_array_equal(wide(c), wide(a) @ wide(b))


@pytest.mark.parametrize(
    ("lengths", "depth", "causal", "variant", "settings"),
    [
        case((300, 300), 128, True, "pingpong"),
        case((130, 384), 64, False, "pipelined"),
        case((256, 100), 64, True, "pipelined", wide=True),
        case((100, 300), 128, True, "pipelined", wide=True),
        case((1, 257), 128, False, "pingpong", wide=True),
    ],
)
def test_attention(lengths, depth, causal, variant, settings):
    (queries, keys), scale = lengths, 0.11
    # Two heads share each head of keys, and the queries lie by position first.
    q = normal((1, queries, 2, depth), "fp16", 1).swapaxes(1, 2)
    k, v = (normal((1, 1, keys, depth), "fp16", seed) for seed in (2, 3))
    do, o = normal(q.shape, "fp16", 4), poisoned(q.shape, "fp16")
    lse, delta = (poisoned(shapes.lse_shape(q)) for _ in range(2))
    scratch = delta, poisoned(attention_kernel.sums_shape(q))
    gradients = [poisoned(array.shape, "fp16") for array in (q, k, v)]
    schedule = attention_kernel.choose(attention_kernel.Settings(variant), depth, causal, (q.shape[:3], keys, NUM_SMS))
    with launches():
        attention_kernel.plan(*on_host(q, k, v, o, lse), scale, schedule, NUM_SMS).run()
        attention_kernel.backward(
            on_host(q, k, v), *on_host(o, lse, do), on_host(*scratch), on_host(*gradients), scale, causal
        )

    wanted, log_sums = attention(q, k, v, scale, causal)
    assert_close(o, wanted, 2e-3)
    weights = np.exp(wide(q) @ wide(k).swapaxes(2, 3) * scale - log_sums[..., None])
    weights *= np.tri(queries, keys) if causal else 1
    d_scores = weights * (wide(do) @ wide(v).swapaxes(2, 3) - (wanted * do).sum(3, keepdims=True)) * scale
    assert_close(gradients[0], d_scores @ wide(k), 3e-3)
    assert_close(gradients[1], (d_scores.swapaxes(2, 3) @ wide(q)).sum(1, keepdims=True), 3e-3)
    assert_close(gradients[2], (weights.swapaxes(2, 3) @ wide(do)).sum(1, keepdims=True), 3e-3)


@pytest.mark.parametrize(
    ("shape", "dtype", "affine", "settings"),
    [
        case((37, 1000), "fp32", True),
        case((21, 20000), "fp16", True),
        case((3, 8), "fp16", False, wide=True),
        case((9, 131072), "fp16", True, wide=True),
    ],
)
def test_layer_norm(shape, dtype, affine, settings):
    # A mean far from zero shows a variance that is computed by cancellation.
    x, dy = (normal(shape, seed=1) + 100).astype(DTYPES[dtype]), normal(shape, dtype, 2)
    weight, bias = (normal(shape[1], dtype, seed) if affine else None for seed in (3, 4))
    y, dx, mean, rstd = poisoned(shape, dtype), poisoned(shape, dtype), poisoned(shape[0]), poisoned(shape[0])
    sums = poisoned(layer_norm.sums_shape(x, NUM_SMS))
    with launches():
        # Only a GPU with room for several clusters gives some of them long runs.
        layer_norm.plan(*on_host(x, weight, bias, y, mean, rstd), 1e-5, 24 if shape[1] > 65536 else NUM_SMS).run()
        layer_norm.backward(*on_host(x, dy, weight, mean, rstd, dx, sums))

    factor = (wide(x).var(1, keepdims=True) + 1e-5) ** -0.5
    unit = (wide(x) - wide(x).mean(1, keepdims=True)) * factor
    assert_close(y, unit * weight + bias if affine else unit, 1e-3)
    incoming = wide(dy) * (weight if affine else 1)
    wanted = incoming - incoming.mean(1, keepdims=True) - unit * (incoming * unit).mean(1, keepdims=True)
    assert_close(dx, wanted * factor, 1e-3)
    assert_close(sums.sum(0), np.stack([(dy * unit).sum(0), wide(dy).sum(0)]), 1e-3)
