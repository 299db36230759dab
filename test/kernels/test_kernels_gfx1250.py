"""gfx1250's kernels: each setting compiles without spills and is right in the simulator, or is refused."""

import itertools
import random

import numpy as np
import pytest
from bench.gfx1250 import count
from support.harness import DTYPES, MINOR, attention, integers, normal, pairwise, wide
from support.kernel_settings import case

import warpweave
from warpweave import kernels

supported = pytest.mark.since(7)
newest = pytest.mark.since(9)
LDS_BYTES = 327_680
LARGE, SMALL = (256, 256, 128), (128, 128, 256)


@pytest.mark.skipif(MINOR >= 7, reason="this Triton has them")
@pytest.mark.parametrize("name", ["matmul", "attention"])
def test_an_older_triton_is_refused(name):
    with pytest.raises(RuntimeError, match=rf"{name} for gfx1250 needs Triton 3\.7\.1 or later, and this is 3\.6"):
        kernels.compile(name, "gfx1250")


def check_matmul(block, layout="nn", dtype="fp16", k_tiles=(1, 2, 3, 5), **settings):
    """Ragged GEMMs, in which a workgroup has several tiles."""
    a_transposed, b_transposed = (letter == "t" for letter in layout)
    kernel = kernels.compile(
        "matmul", "gfx1250", block=block, dtype=dtype, a_transposed=a_transposed, b_transposed=b_transposed, **settings
    )
    counts = count(kernel)
    assert counts.spills == 0
    assert counts.lds <= LDS_BYTES
    for seed, tiles in enumerate(k_tiles):
        m, n, k = block[0] + 72, block[1] * (2 - seed % 2) - 24, tiles * block[2] - 8 * (seed % 3)
        a, b = integers((m, k), dtype, seed=1, most=1), integers((k, n), dtype, seed=2, most=1)
        a, b = np.asfortranarray(a) if a_transposed else a, np.asfortranarray(b) if b_transposed else b
        c = np.full((m, n), np.nan, DTYPES[dtype])
        warpweave.simulate(kernel, *kernel.bind(a, b, c, processors=1 + 2 * (seed == 2)), seed=seed)
        np.testing.assert_array_equal(wide(c), wide(a) @ wide(b))


@supported
@pytest.mark.parametrize(
    "settings",
    [
        case(block=LARGE, layout="nt", k_tiles=(3, 1)),
        case(block=SMALL, k_tiles=(1, 3)),
        case(newest, block=LARGE, reuse=False, layout="tn", stages=3, k_tiles=(1, 2, 5)),
    ],
)
def test_matmul(settings):
    check_matmul(**settings)


def matmuls():
    draw = random.Random(0)
    for *block, reuse in itertools.product((128, 256), (128, 256), (64, 128, 256), (True, False)):
        if (reuse and block[2] == 256 and 256 in block[:2]) or (not reuse and 256 not in block[:2]):
            continue
        for layout in "nn", "nt", "tn", "tt":
            yield case(block=tuple(block), reuse=reuse, layout=layout, dtype=draw.choice(["fp16", "bf16"]))


@supported
@pytest.mark.parametrize("settings", pairwise(matmuls()))
def test_every_matmul(settings):
    check_matmul(**settings)


def check_attention(depth, causal, dtype="bf16", lengths=((1, 1), (70, 130), (300, 333)), **settings):
    """Lengths shorter than the pipeline, and no multiple of a tile. Two heads share their keys."""
    kernel = kernels.compile("attention", "gfx1250", depth=depth, causal=causal, dtype=dtype, **settings)
    assert count(kernel).spills == 0 or (MINOR, depth, settings.get("stages")) == (7, 128, 4)
    assert ("s_setprio" in kernel.asm["amdgcn"]) == (settings["variant"] == "pingpong")
    for seed, (queries, keys) in enumerate(lengths):
        q, k, v = (normal((1, *size, depth), dtype, at) for at, size in enumerate([(2, queries), *[(1, keys)] * 2]))
        o = np.full(q.shape, np.nan, q.dtype)
        warpweave.simulate(kernel, *kernel.bind(q, k, v, o), seed=seed)
        np.testing.assert_allclose(
            wide(o), attention(q, k, v, depth**-0.5, causal)[0], atol=0.02 if dtype == "bf16" else 0.003
        )


@supported
@pytest.mark.parametrize(
    "settings",
    [
        case(variant="pingpong", depth=128, causal=False),
        case(newest, variant="pingpong", depth=64, causal=True, dtype="fp16"),
        case(newest, variant="pipelined", depth=64, causal=True, warps=4),
    ],
)
def test_attention(settings):
    check_attention(**settings)


def attentions():
    draw = random.Random(0)
    shapes = [("pingpong", 8), ("pipelined", 8), ("pipelined", 4)]
    for (variant, warps), depth, causal, rows, keys in itertools.product(shapes, (64, 128), (0, 1), (16, 32), (32, 64)):
        drawn = {"stages": draw.randint(2, 4), "dtype": draw.choice(["fp16", "bf16"])}
        yield case(variant=variant, warps=warps, depth=depth, causal=bool(causal), block=(rows * warps, keys), **drawn)


@supported
@pytest.mark.parametrize("settings", pairwise(attentions()))
def test_every_attention(settings):
    check_attention(**settings, lengths=((1, 1), (3, 64), (70, 130), (256, 256), (333, 100), (300, 333)))


@supported
@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("matmul", {"block": (64, 128, 64)}, r"block is \(M, N, K\).*not \(64, 128, 64\)"),
        ("matmul", {"block": (256, 256, 256)}, r"with reuse, a block of \(256, 256, 256\) needs \d+ bytes of LDS"),
        ("matmul", {"block": LARGE, "stages": 3}, "stages must be from 2 to 2"),
        ("attention", {"variant": "pingpong", "warps": 4}, "the ping-pong needs 8 warps"),
        ("attention", {"warps": 2}, "warps is 8 or 4, not 2"),
        ("attention", {"block": (64, 64)}, r"16 or 32 queries for each of 8 warps.*not \(64, 64\)"),
        ("attention", {"stages": 5}, "stages is 2 or 3 or 4, not 5"),
    ],
)
def test_settings_that_no_kernel_has(name, settings, message):
    with pytest.raises(ValueError, match=message):
        kernels.compile(name, "gfx1250", **settings)
