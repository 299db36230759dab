"""No cache serves what was made under other settings or by another build."""

import itertools
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import triton
from support.small_kernels import BOTH, MEMBAR, PIPELINE, POINTER, compile_fill, compiled_with, new_fill
from triton import knobs

import warpweave
from warpweave import _hooks
from warpweave._compat import build_id
from warpweave._runtime import launch_caches

SETTINGS = {"off": [], BOTH: None, MEMBAR: ["membar"], PIPELINE: ["warp-pipeline"]}


@pytest.fixture
def compiles(monkeypatch):
    """For each call of `triton.compile`: the kernel's settings, and whether it came from the disk."""
    seen = []

    def listener(*, metadata, cache_hit, **_):
        seen.append((metadata["warpweave"], cache_hit))

    monkeypatch.setattr(knobs.compilation, "listener", listener)
    return seen


def test_disk_cache_has_an_entry_for_each_setting(empty_cache, compiles):
    for passes in [*SETTINGS.values()] * 2:
        with warpweave.enabled(passes, strict=True):
            compile_fill()
    assert compiles == [(text, hit) for hit in (False, True) for text in SETTINGS]


def test_strict_is_not_served_a_kernel_that_may_have_fallen_back():
    warpweave.enable(strict=False)
    lenient = compile_fill()
    warpweave.enable(strict=True)
    assert compile_fill().hash != lenient.hash


def test_another_build_misses_the_disk_cache_only_when_on(monkeypatch):
    off, on = compile_fill().hash, compile_fill(warpweave=True).hash
    monkeypatch.setattr(_hooks, "cache_key", lambda: "another")
    assert compile_fill().hash == off
    assert compile_fill(warpweave=True).hash != on


def test_the_key_follows_the_driver(monkeypatch):
    before = build_id.cache_key()
    monkeypatch.setattr(build_id, "cuda_major", lambda: 99)
    assert build_id.cache_key() != before


def test_build_id_follows_the_contents_of_sources_and_extension(tmp_path, monkeypatch):
    from warpweave import _C

    original = build_id.build_id()
    package = shutil.copytree(Path(warpweave.__file__).parent, tmp_path / "warpweave")
    monkeypatch.setattr(build_id, "__file__", str(package / "_compat/build_id.py"))
    ids = [build_id.build_id.__wrapped__()]
    for name in (Path(_C.__file__).name, "_compiler/nvidia/backend.py"):
        (package / name).write_bytes((package / name).read_bytes() + b"\n")
        ids.append(build_id.build_id.__wrapped__())
    assert ids[0] == original
    assert len(set(ids)) == 3


def test_memory_cache_has_an_entry_for_each_setting(stub_driver, compiles):
    fill = new_fill()
    for passes in [*SETTINGS.values()] * 2:
        with warpweave.enabled(passes, strict=True):
            fill[(1,)](POINTER, 32)
    assert [launch.warpweave for launch in stub_driver.launches] == [*SETTINGS] * 2
    assert [text for text, _ in compiles] == [*SETTINGS]


def test_memory_cache_still_tells_options_and_arguments_apart(stub_driver):
    warpweave.enable(strict=True)
    fill = new_fill()
    variants = [(32, {}), (64, {}), (32, {"num_warps": 1}), (32, {"num_warps": 1, "warpweave": ["membar"]})]
    kernels = [fill[(1,)](POINTER, block, **options) for block, options in variants * 2]
    assert len({kernel.hash for kernel in kernels}) == 4
    assert all(first is again for first, again in zip(kernels[:4], kernels[4:], strict=True))


def test_a_string_argument_cannot_pass_for_settings(stub_driver):
    @triton.jit
    def labelled(LABEL: triton.language.constexpr):
        pass

    assert compiled_with(labelled[(1,)](launch_caches._KEY_MARK + BOTH)) == "off"


@pytest.mark.parametrize(("before", "after"), [("off", BOTH), (BOTH, "off"), (MEMBAR, PIPELINE)])
def test_a_switch_between_lookup_and_compile(before, after, stub_driver):
    """The worst moment for another thread's switch, made certain."""
    fill = new_fill()
    pack_args = fill._pack_args

    def switch_first(*arguments):
        warpweave.enable(SETTINGS[after], strict=True)
        return pack_args(*arguments)

    fill._pack_args = switch_first
    for text in (before, after, before):
        warpweave.enable(SETTINGS[text], strict=True)
        assert compiled_with(fill[(1,)](POINTER, 32)) == text


@pytest.mark.usefixtures("without_gc")
def test_threads_that_switch_and_launch_leave_a_sound_cache(stub_driver, empty_cache):
    fill = new_fill()

    def work(job):
        block, passes = job
        with warpweave.enabled(passes, strict=True):
            fill[(1,)](POINTER, block)

    jobs = list(itertools.product((32, 64), SETTINGS.values()))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, jobs * 3))
    assert compiled_with(fill[(1,)](POINTER, 32)) == "off"
    for block, (text, passes) in itertools.product((32, 64), SETTINGS.items()):
        with warpweave.enabled(passes, strict=True):
            assert compiled_with(fill[(1,)](POINTER, block)) == text


def test_async_compiles_keep_the_settings_of_their_launch(stub_driver):
    fill = new_fill()
    gate = threading.Event()
    with ThreadPoolExecutor(1) as pool, triton.AsyncCompileMode(pool):
        pool.submit(gate.wait, 60)
        for passes in SETTINGS.values():
            warpweave.enable(passes, strict=True)
            future = fill.warmup(POINTER, 32, grid=(1,))
        gate.set()
        assert "warp-pipeline" in str(warpweave.report(future))
    for text, passes in SETTINGS.items():
        warpweave.enable(passes, strict=True)
        assert compiled_with(fill[(1,)](POINTER, 32)) == text


def test_preloading_what_stock_recorded_builds_a_stock_kernel(stub_driver, monkeypatch):
    recorded = []
    monkeypatch.setattr(knobs.runtime, "jit_cache_hook", lambda compile, **_: recorded.append(compile))
    new_fill()[(1,)](POINTER, 32)
    data = json.loads(recorded[0]["specialization_data"])
    del data["options"]["warpweave"]
    fill = new_fill()
    data["name"] = fill._fn_name
    warpweave.enable(strict=True)
    assert compiled_with(fill.preload(json.dumps(data))) == "off"
    assert compiled_with(fill[(1,)](POINTER, 32)) == BOTH


def new_tuner(stub_driver, timed, configs=None, **options):
    """One warp is fastest with the passes off, and two with any on."""

    def do_bench(call, quantiles):
        call()
        launch = stub_driver.launches[-1]
        timed.append(launch.warpweave)
        return [float((launch.num_warps == 1) != (launch.warpweave == "off"))] * 3

    configs = configs or [triton.Config({}, num_warps=warps) for warps in (1, 2)]
    return triton.autotune(configs, key=["BLOCK"], do_bench=do_bench, **options)(new_fill())


def test_autotuner_remembers_a_best_config_for_each_setting(stub_driver):
    timed = []
    tuner = new_tuner(stub_driver, timed)
    for _ in range(2):
        assert tuner[(1,)](POINTER, 32).metadata.num_warps == 1
        with warpweave.enabled(strict=True):
            assert tuner[(1,)](POINTER, 32).metadata.num_warps == 2
            assert tuner[(1,)](POINTER, 32, warpweave=False).metadata.num_warps == 1
        assert tuner[(1,)](POINTER, 32, warpweave=True).metadata.num_warps == 2
    assert timed == ["off", "off", BOTH, BOTH]


def test_autotuner_results_on_disk(stub_driver, empty_cache, monkeypatch):
    timed = []

    def best(on):
        tuner = new_tuner(stub_driver, timed, cache_results=True)
        return tuner[(1,)](POINTER, 32, warpweave=on).metadata.num_warps

    assert [best(False), best(True), best(False), best(True)] == [1, 2, 1, 2]
    assert timed == ["off", "off", BOTH, BOTH]
    monkeypatch.setattr(launch_caches, "cache_key", lambda: "another")
    assert [best(False), best(True)] == [1, 2]
    assert timed[4:] == [BOTH, BOTH]


def test_autotuner_reads_a_list_of_passes_back_from_disk(stub_driver, empty_cache):
    timed = []
    configs = [triton.Config({"warpweave": option}, num_warps=2) for option in (False, ["membar"])]
    for _ in range(2):
        tuner = new_tuner(stub_driver, timed, configs, cache_results=True)
        assert compiled_with(tuner[(1,)](POINTER, 32)) == MEMBAR
    assert timed == ["off", MEMBAR]
