"""What `fast` numerics promise, and merged programs."""

import pytest
from support import numerics
from support.generator import groups
from support.harness import MINOR, launches, spread, without_code_generation
from support.numerics import EXP2, FAST, IN_MMA, ONE_SCALE, WIDER

import warpweave
from warpweave._compiler import scheduling, targets
from warpweave._compiler.nvidia import ptxas
from warpweave._compiler.schedules import named


@pytest.fixture(scope="module", autouse=True)
def quick_and_strict():
    with without_code_generation(), warpweave.enabled([], strict=True):
        yield


@spread
@pytest.mark.parametrize(
    ("target", "form", "dtype", "schedule", "done"),
    [
        ("sm_90", "plain", "fp16", "default", {ONE_SCALE, IN_MMA}),
        ("sm_90", "plain", "bf16", "merge-64-rows", {ONE_SCALE, IN_MMA}),
        ("sm_90", "base 2", "fp16", "split-loops", {ONE_SCALE, IN_MMA}),
        (
            "sm_90",
            "plain",
            "fp16",
            "merge-64-rows+planned+split-loops+take-128-keys+producer",
            {ONE_SCALE, IN_MMA, WIDER},
        ),
        ("sm_80", "plain", "bf16", "split-loops+take-128-keys", {ONE_SCALE, IN_MMA, WIDER}),
        ("sm_80", "lse", "fp16", "default", {EXP2, IN_MMA}),
        ("sm_80", "plain", "fp32", "default", {EXP2}),
        ("gfx942", "plain", "fp16", "default", {EXP2, IN_MMA}),
    ],
)
def test_the_error_is_stocks(target, form, dtype, schedule, done):
    assert numerics.check_error(target, form, dtype, schedule) == done


@spread
@pytest.mark.parametrize(
    ("form", "schedule"),
    [
        ("plain", "default"),
        ("unguarded", "merge-64-rows"),
        ("finite mask", "default"),
        ("plain", "split-loops+take-128-keys"),
        ("unguarded", "split-loops+take-128-keys"),
    ],
)
def test_nan_and_infinity_come_as_under_stock(form, schedule):
    assert ONE_SCALE in numerics.check_odd_values(form, schedule)


@spread
def test_the_default_keeps_stocks_bits_and_says_what_fast_would_do():
    assert numerics.check_bits("default") > {
        f"it takes `fast` numerics: {ONE_SCALE}",
        "it takes `fast` numerics: 4 programs along axis 0 of the grid run as one, with dots of 64 rows",
    }
    assert any(
        each == "not as `merge-64-rows`: a sum could round differently" for each in numerics.check_bits("merge-64-rows")
    )


@spread
@pytest.mark.parametrize(
    ("height", "mode", "rows"), [(16, "fast", {64, 128}), (64, "fast", {128}), (16, "exact", {32})]
)
def test_exact_numerics_merge_only_within_a_kind_of_mma(height, mode, rows):
    with launches(run=False):
        compiled, *_ = numerics.launch(
            *numerics.operands(), form="unscaled values", height=height, warpweave=True, warpweave_numerics=mode
        )
    assert {named(name).rows for name in compiled.metadata.warpweave_candidates} == {0, *rows}


@spread
def test_a_sums_rounding_is_told_apart_without_line_information(monkeypatch):
    digests, stock = [], scheduling._rounding
    monkeypatch.setenv("TRITON_DISABLE_LINE_INFO", "1")
    monkeypatch.setattr(scheduling, "_rounding", lambda ttgir: digests.append(str(ttgir)) or stock(ttgir))
    numerics.check_bits("split-loops+triton-2-stages")
    assert [text.count('.mlir":') > 50 for text in digests] == [True, True]


@spread
@pytest.mark.parametrize(("keys", "added"), [(64, 0), (128, 1)])
def test_a_long_deferred_dots_wait_is_pinned_for_a_newer_ptxas(monkeypatch, keys, added):
    def run(first):
        monkeypatch.setattr(ptxas, "HOISTS_WAITS", first)
        numerics.attend.device_caches.clear()
        options = {"height": 64, "narrow": True, "warpweave_schedule": f"split-loops+take-{keys}-keys+producer"}
        with without_code_generation(), launches():
            compiled, out, _ = numerics.launch(*numerics.operands(), **FAST, **options)
        return compiled.asm["ttgir"].count("ttng.wait_barrier"), out.tolist()

    (waits, want), pinned = run((99,)), run((0,))
    assert pinned == (waits + added, want)


@spread
def test_an_fp8_cache_gets_a_producer():
    assert any(
        "a producer fills" in each for each in numerics.check_bits("split-loops+producer", 64, "unscaled values", "fp8")
    )


@spread
def test_a_kernel_that_would_not_fit_stays_exact(monkeypatch):
    monkeypatch.setattr(targets, "find", lambda _: targets.TARGETS["sm_86"]._replace(shared_bytes=1024 + 1000))
    with launches("sm_86", run=False):
        compiled, *_ = numerics.launch(*numerics.operands(), **FAST)
    assert not numerics.folds(compiled)
    assert "math.exp2" not in compiled.asm["ttgir"]
    assert "bytes of shared memory, and 1000 may" in str(warpweave.report(compiled))


@spread
@pytest.mark.parametrize(
    ("schedule", "first"), [("merge-64-rows+split-loops", 0), ("merge-128-rows+planned+split-loops+producer", 50)]
)
def test_generated_groups(schedule, first):
    seeds = range(MINOR * 100 + first, MINOR * 100 + first + 4)
    assert sum("merge-programs" in groups.compare(seed, schedule) for seed in seeds) >= 3


@spread
def test_generated_pages():
    assert sum("prefetch-indices" in groups.compare(seed, "prefetch-indices") for seed in range(5)) >= 2
