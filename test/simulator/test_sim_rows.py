"""`keep-rows` reads a row once, and gives stock's values whatever the stores reach."""

import numpy as np
import pytest
from support import row_numerics
from support.generator import rows
from support.generator.rows import Reduction
from support.generator.sources import kernel_of
from support.harness import integers, launches, spread, without_code_generation

import warpweave
from warpweave._simulator.memory.global_memory import GlobalMemory


@pytest.fixture(autouse=True)
def quickly():
    with without_code_generation():
        yield


@spread
@pytest.mark.parametrize("first", range(0, 14, 7))
def test_generated(first):
    seen = {each for seed in range(first, first + 7) for each in rows.compare(seed)}
    assert {"shared memory keeps", "start their loads"} <= seen


@spread
@pytest.mark.parametrize(("fold", "extra"), [("squares", "statistic"), ("maximum", "first loop")])
def test_a_cluster_folds_in_stocks_order(fold, extra):
    """Its two CTAs keep 2,048 elements, and all run the rest."""
    kernel = Reduction("fp32", 128, is_peeled=True, extra=extra, fold=fold)
    reasons = rows.compare_on(kernel, [(0, None), (2560, 0), (1200, None), (2560, None)], "keep-4-kib+cluster-of-2")
    assert "shared memory keeps 8 blocks of this row for 3 loops, in each of 2 CTAs" in reasons


@spread
@pytest.mark.parametrize("extra", ["", "first loop"])
def test_a_store_may_feed_a_later_load(extra):
    reasons = rows.compare_on(Reduction(extra=extra), [(2048, 0), (2048, 512)], "keep-16-kib")
    assert "shared memory keeps 16 blocks of this row for 3 loops" in reasons


@spread
@pytest.mark.parametrize(
    ("target", "schedule", "reads"),
    [
        ("y", "triton", 3),
        ("y", "keep-4-kib+cluster-of-2", 1),
        ("y", "keep-16-kib", 1),
        ("x", "keep-16-kib", 1),
        ("y", "keep-4-kib", 2),
        ("y", "keep-0-kib", 3),
    ],
)
def test_how_often_a_row_is_read(target, schedule, reads, monkeypatch):
    """4 KiB hold half of it."""
    counts, locate = [], GlobalMemory.locate

    def counting(self, site, pointers, mask, size, writes):
        counts.append(0 if writes else np.broadcast_to(True if mask is None else mask, np.shape(pointers)).sum())
        return locate(self, site, pointers, mask, size, writes)

    monkeypatch.setattr(GlobalMemory, "locate", counting)
    kernel, x = kernel_of(rows.source_of(Reduction("fp32", target=target))), integers(2048, "fp32")
    with launches(), warpweave.enabled(strict=True):
        kernel[(1,)](x, x.copy(), x, x, 2048, warpweave_schedule=schedule)
    assert sum(counts) == reads * 2048


@spread
@pytest.mark.parametrize("target", ["sm_80", "sm_89", "sm_100", "sm_120", "gfx942", "gfx950"])
def test_other_targets(target):
    def running(seed):
        return launches(target, seed=seed)

    assert any(
        "keeps" in each
        for each in rows.compare_on(Reduction(), [(1200, None)], "keep-4-kib+batch-2-loads", running=running)
    )


@spread
@pytest.mark.parametrize(("scaled", "schedule"), [(False, "default"), (False, "batch-2-loads"), (True, "default")])
def test_one_exponential_gives_the_sum_of_two(scaled, schedule):
    assert (row_numerics.SHARED in row_numerics.check_sum_of_exps(scaled, schedule)) != scaled
