"""A launch chooses how its rows are read, by their length and number."""

import re
from types import SimpleNamespace

import pytest
import triton.language as tl
from support import row_numerics, stub_gpu
from support.generator import rows
from support.generator.sources import kernel_of

import warpweave
from warpweave._compiler.cost.formulas import Facts
from warpweave._compiler.cost.rows import RowChooser, RowProfile
from warpweave._compiler.schedules import named
from warpweave._compiler.targets import HOPPER


def tensor(start, dtype=tl.float16):
    storage = SimpleNamespace(data_ptr=lambda: start, nbytes=lambda: 1 << 20)
    return SimpleNamespace(dtype=dtype, data_ptr=lambda: start, untyped_storage=lambda: storage)


@pytest.mark.spread
def test_the_length_and_the_tensors_decide(stub_driver):
    kernel, x = kernel_of(rows.source_of(rows.Reduction(block=1024))), tensor(1 << 20)
    rest = tensor(3 << 20, tl.float32), tensor(4 << 20, tl.float32)
    with warpweave.enabled(strict=True):
        for y, length in (tensor(2 << 20), 2048), (tensor(2 << 20), 8192), (x, 8192), (tensor(2 << 20), 1 << 17):
            compiled = kernel[(8192,)](x, y, *rest, length)
    assert list(map(stub_gpu.schedule_of, stub_driver.launches)) == [
        "default",
        "apart+keep-16-kib+batch-2-loads",
        "keep-16-kib+batch-2-loads",
        "keep-32-kib+cluster-of-8+batch-4-loads",
    ]
    assert compiled.kernel == kernel.warmup(x, x, *rest, 2048, grid=(1,), warpweave=False).kernel


@pytest.mark.parametrize(("programs", "is_planned"), [(64, False), (512, False), (1 << 14, True)])
def test_a_short_launch_takes_no_plan(programs, is_planned):
    chosen = RowChooser(RowProfile((1, 14), 4, 2048, 3, 0, True, True, True)).best(Facts((programs, 1, 1), {}, 132))
    assert "keep" in chosen.name and bool(chosen.planned) == is_planned


@pytest.mark.parametrize("warps", [1, 4, 16, 32])
@pytest.mark.parametrize("programs", [1, 200, 1 << 16])
def test_a_choice_fits_on_an_sm_and_a_cluster_holds_its_row(warps, programs):
    for blocks in (1 << bit | bit for bit in range(14)):
        profile = RowProfile((1, blocks), warps, 512 * warps, 2, 0, True, True, True)
        schedule = named(RowChooser(profile).best(Facts((programs, 1, 1), {}, 132)).name)
        assert HOPPER.ctas_per_sm(warps, 0, schedule.row_bytes or 0) >= 1
        assert schedule.cluster == 1 or schedule.cluster * schedule.row_bytes >= blocks * profile.block_bytes


@pytest.mark.spread
@pytest.mark.parametrize(("blocks", "welford"), [(64, True), (0, False), (63, False)])
def test_rows_that_could_round_differently_take_fast_numerics(stub_driver, blocks, welford):
    tensors = tensor(1 << 20, tl.float32), tensor(2 << 20, tl.float32)
    with warpweave.enabled(strict=True):
        exact, _ = (
            row_numerics.centre[(4096,)](*tensors, 8192, blocks, welford, warpweave_numerics=numerics)
            for numerics in ("exact", "fast")
        )
    assert ["keep" in stub_gpu.schedule_of(each) for each in stub_driver.launches] == [not blocks, True]
    assert any("it takes `fast` numerics" in each.reason for each in warpweave.report(exact)) == bool(blocks)


@pytest.mark.spread
@pytest.mark.parametrize(("kib", "own", "limit"), [(96, None, ["64"]), (96, 48, ["48"]), (16, None, [])])
def test_ptxas_may_use_the_registers_that_shared_memory_leaves(stub_driver, kib, own, limit):
    tensors = tensor(1 << 20, tl.float32), tensor(2 << 20, tl.float32)
    options = {"num_warps": 16, "maxnreg": own, "warpweave_schedule": f"keep-{kib}-kib"}
    with warpweave.enabled(strict=True):
        compiled = row_numerics.centre.warmup(*tensors, 8192, 0, True, grid=(1,), **options)
    assert re.findall(r"\.maxnreg (\d+)", compiled.asm["ptx"]) == limit
