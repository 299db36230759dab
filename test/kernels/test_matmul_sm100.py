"""sm_100's matmul: each setting compiles without spills and is right in the simulator, or is refused."""

import itertools
import random

import numpy as np
import pytest
from bench.blackwell import count
from support.harness import DTYPES, integers, pairwise, spread, wide
from support.kernel_settings import case

import warpweave
from warpweave import kernels
from warpweave.kernels._shared.operands import MOST_SHARED_BYTES
from warpweave.kernels._sm100.matmul import Settings, alternatives, choose

_PROBLEM = (8192, 8192, 148, (False, False))


def check(layout="nn", dtype="fp16", **settings):
    """Ragged GEMMs in which a cluster has several tiles: with more steps than stages, and with one."""
    a_transposed, b_transposed = (letter == "t" for letter in layout)
    kernel = kernels.compile(
        "matmul", "sm_100", dtype=dtype, a_transposed=a_transposed, b_transposed=b_transposed, **settings
    )
    counts, s = count(kernel), choose(Settings(**settings), *_PROBLEM)
    assert counts.spilled_bytes == 0
    assert counts.shared_bytes <= MOST_SHARED_BYTES
    assert counts.tensor_columns == s.partitions * s.accumulators * s.block_n
    height = s.block_m * s.cluster
    sizes = [(2 * height + 8, s.block_n - 8, s.stages * s.block_k + 8), (height + 72, 3 * s.block_n + 8, 24)]
    for seed, (m, n, k) in enumerate(sizes):
        a, b = integers((m, k), dtype, seed=1, most=1), integers((k, n), dtype, seed=2, most=1)
        a, b = np.asfortranarray(a) if a_transposed else a, np.asfortranarray(b) if b_transposed else b
        c = np.full((m, n), np.nan, DTYPES[dtype])
        warpweave.simulate(kernel, *kernel.bind(a, b, c, processors=s.cluster * (1 + seed)), seed=seed)
        np.testing.assert_array_equal(wide(c), wide(a) @ wide(b))


@pytest.mark.parametrize(
    "settings",
    [
        case(two_ctas=True, clc=True, block=(128, 64, 64), stages=2, layout="nt"),
        case(spread, two_ctas=False, partitions=2, block=(128, 64, 64), stages=3, producer=False, layout="tn"),
    ],
)
def test_product(settings):
    check(**settings)


def combinations():
    """Every valid choice of the settings that shape the kernel. The others are drawn at random for each."""
    flags = (True, False)
    choices = {
        "block": list(itertools.product((64, 128, 256), (64, 128, 256), (64, 128))),
        **dict.fromkeys(("partitions", "accumulators"), (1, 2)),
        **dict.fromkeys(("two_ctas", "clc", "producer", "epilogue"), flags),
    }
    draw = random.Random(0)
    for values in itertools.product(*choices.values()):
        settings = dict(zip(choices, values, strict=True))
        try:
            most = choose(Settings(**settings), *_PROBLEM).stages
        except ValueError:
            continue
        settings |= {"stages": draw.randint(2, most), "persistent": settings["clc"] or draw.random() < 0.75}
        yield case(**settings, layout=draw.choice(["nn", "nt", "tn", "tt"]), dtype=draw.choice(["fp16", "bf16"]))


@spread
@pytest.mark.parametrize("settings", pairwise(combinations()))
def test_every_combination(settings):
    check(**settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"block": (96, 128, 64)}, r"block is \(M, N, K\).*not \(96, 128, 64\)"),
        ({"block": (128, 128)}, r"block is \(M, N, K\)"),
        ({"partitions": 3}, "partitions is 1 or 2, not 3"),
        ({"partitions": 0, "block": (128, 128, 64)}, "partitions is 1 or 2, not 0"),
        ({"block": (256, 128, 64), "partitions": 1}, "a block of 256 cannot have partitions=1"),
        ({"block": (64, 128, 64), "partitions": 2}, "a block of 64 cannot have partitions=2"),
        ({"block": (128, 128, 64), "partitions": 2, "two_ctas": True}, "two_ctas needs 128 rows in each partition"),
        ({"clc": True, "persistent": False}, "needs the persistent loop"),
        ({"accumulators": 3}, "accumulators is 1 or 2, not 3"),
        ({"block": (256, 256, 64), "accumulators": 2}, "do not fit in tensor memory"),
        ({"block": (256, 256, 128), "two_ctas": False}, "cannot hold two stages"),
        ({"block": (128, 256, 64), "two_ctas": False, "stages": 5}, "stages must be from 2 to 4"),
        ({"stages": 1}, "stages must be from 2"),
    ],
)
def test_settings_that_no_kernel_has(settings, message):
    with pytest.raises(ValueError, match=message):
        kernels.compile("matmul", "sm_100", **settings)


def test_defaults_follow_the_sizes_and_the_other_settings():
    large, small = choose(Settings(), *_PROBLEM), choose(Settings(), 100, 4096, 148, (False, False))
    assert (large[:3], large.cluster, large.accumulators) == ((128, 256, 64), 2, 2)
    assert (small[:3], small.cluster) == ((128, 64, 64), 1)
    assert choose(Settings(partitions=2, accumulators=2), *_PROBLEM)[:3] == (256, 128, 64)
    assert large.clc
    assert not choose(Settings(persistent=False), *_PROBLEM).clc
    tuned = alternatives(Settings(clc=True), *_PROBLEM)
    assert {(s.clc, s.cluster, s.partitions) for s in tuned} == set(itertools.product([True], (1, 2), (1, 2)))
