"""The tuning mode, on a GPU whose clock is the test's."""

import collections
import json
import subprocess
import sys
import threading
import time

import pytest
import triton
import triton.language as tl
from support import children, stub_gpu
from support.small_kernels import GFX942, POINTER, compile_matmul, matmul, new_fill
from support.stub_gpu import schedule_of

import warpweave
from warpweave import _C, _settings
from warpweave._runtime import clock
from warpweave._runtime.tuning import records, run, triton_kernels

HALF = triton.MockTensor(tl.float16)
# Forced, the default is "producer".
DISTINCT = ("default", "triton", "producer-one-program")
TRIALS = run.ROUNDS * len(DISTINCT)


class Gpu(stub_gpu.Gpu):
    def run(self, count, depth=4096, **options):
        return self.repeat(count, lambda: matmul[(1,)](HALF, HALF, HALF, depth, num_warps=8, **options))

    def repeat(self, count, launch):
        """The schedule of each launch."""
        earlier = len(self.launches)
        for _ in range(count):
            launch()
        return list(map(schedule_of, self.launches[earlier:]))


@pytest.fixture
def gpu(stub_driver, monkeypatch, tmp_path, forced):
    gpu = Gpu(stub_driver.launches)
    stub_driver.get_device_interface = lambda: gpu
    # Records go to a folder of this test's own, and kernels to the shared cache.
    monkeypatch.setattr(records.Entry, "_cache", lambda entry: in_folder(tmp_path / entry._key))
    monkeypatch.setattr(clock, "_pending", collections.deque())
    # The others would only make each run longer.
    listed = triton_kernels.candidates
    monkeypatch.setattr(
        triton_kernels, "candidates", lambda kernel: tuple(n for n in listed(kernel) if n in (*DISTINCT, "producer"))
    )
    matmul.device_caches.clear()
    warpweave.enable(strict=True, tune=True)
    yield gpu
    matmul.device_caches.clear()


def in_folder(folder):
    cache = object.__new__(triton.runtime.cache.FileCacheManager)
    folder.mkdir(exist_ok=True)
    cache.cache_dir, cache.lock_path = str(folder), str(folder / "lock")
    return cache


def restart():
    clock.collect()
    matmul.device_caches.clear()
    records._started = time.time()


@pytest.mark.parametrize("fastest", DISTINCT)
def test_the_fastest_is_kept_and_no_launch_is_added(gpu, fastest):
    gpu.cost = lambda metadata: 1.0 if schedule_of(metadata) == fastest else 1.1
    ran = gpu.run(1 + TRIALS + 3)
    assert ran[0] == "default" and ran[1 + TRIALS :] == [fastest] * 3
    assert collections.Counter(ran[1 : 1 + TRIALS]) == dict.fromkeys(DISTINCT, run.ROUNDS)


def test_the_schedules_are_what_they_say(gpu):
    gpu.run(1 + TRIALS)
    kernels = {schedule_of(metadata): metadata for metadata in gpu.launches}
    assert [kernels[name].num_warps for name in DISTINCT] == [12, 8, 12]
    shares = ["several programs" in kernels[name].warpweave_report[0]["reason"] for name in DISTINCT]
    assert shares == [True, False, False]


def test_one_slow_trial_does_not_decide(gpu):
    slow = iter([50.0])
    gpu.cost = lambda metadata: next(slow, 1.0) if schedule_of(metadata) == "triton" else 2.0
    assert gpu.run(TRIALS + 2)[-1] == "triton"


def test_a_record_serves_later_processes_and_near_sizes(gpu):
    gpu.run(TRIALS + 2)
    restart()
    assert gpu.run(2) == gpu.run(2, depth=3072) == ["triton"] * 2
    assert gpu.run(1, depth=8192) == gpu.run(1, num_stages=4) == ["default"]
    restart()
    gpu.name = "H200"
    assert gpu.run(1) == ["default"]


def test_sizes_that_never_return_are_not_timed(gpu):
    assert {gpu.run(1, depth=2048 + 16 * i)[0] for i in range(1, 40)} == {"default"}


DAMAGE = [b"", b'{"winner": "tri', b"\xff\xfe\x00", b"[]", b'{"winner": ["triton"]}', b'{"winner": "stages"}']


@pytest.mark.parametrize("damage", [*DAMAGE, b"[" * 200_000], ids=range(len(DAMAGE) + 1))
def test_a_damaged_record_is_measured_again(gpu, tmp_path, damage):
    gpu.run(TRIALS + 2)
    (path,) = tmp_path.glob(f"*/{records.FILE}")
    path.write_bytes(damage)
    restart()
    ran = gpu.run(TRIALS + 2)
    assert (ran[0], ran[-1]) == ("default", "triton") and json.loads(path.read_text())["winner"] == "triton"


def test_a_record_saved_by_an_editor(gpu, tmp_path):
    gpu.run(TRIALS + 2)
    (path,) = tmp_path.glob(f"*/{records.FILE}")
    path.write_bytes(b'\xef\xbb\xbf{\r\n"winner": "producer-one-program"\r\n}\r\n')
    restart()
    assert gpu.run(1) == ["producer-one-program"]


def test_a_record_that_cannot_be_written(gpu, tmp_path):
    gpu.run(1)
    (folder,) = tmp_path.iterdir()
    (folder / records.FILE).unlink()
    (folder / records.FILE).mkdir()
    with pytest.warns(RuntimeWarning, match="cannot save a tuned schedule"):
        assert gpu.run(TRIALS + 2)[-2:] == ["triton"] * 2


@pytest.mark.filterwarnings("ignore:warpweave's warp-pipeline pass failed")
def test_a_run_with_a_fallback_leaves_no_record(gpu, tmp_path, monkeypatch, empty_cache):
    def run(text, pipeline, *rest, stock=_C.run):
        if "persistent=false" in pipeline:
            raise _C.Error("planted failure")
        return stock(text, pipeline, *rest)

    monkeypatch.setattr(_C, "run", run)
    warpweave.enable(tune=True)
    assert gpu.run(TRIALS + 2)[-1] == "triton"
    monkeypatch.setattr(_C, "run", run.__kwdefaults__["stock"])
    restart()
    assert set(gpu.run(4)) == set(DISTINCT)


def test_readers_see_whole_records_while_others_write(empty_cache):
    record, seen = records.Record("kernel", "H100", (64,), DISTINCT), set()
    record.write("triton", {})

    def work(name):
        for _ in range(50):
            record.write(name, dict.fromkeys(map(str, range(500)), 1.0))
            seen.add(record.read())

    threads = [threading.Thread(target=work, args=(name,)) for name in DISTINCT]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen and seen <= set(DISTINCT)


def test_the_host_never_waits_and_a_capture_is_left_alone(gpu):
    gpu.capturing = True
    assert set(gpu.run(TRIALS + 2)) == {"default"}
    gpu.capturing, gpu.busy = False, True
    assert gpu.run(TRIALS + 2)[TRIALS:] == ["default"] * 2
    gpu.busy = False
    assert gpu.run(1) == ["triton"]


def test_a_schedule_that_does_not_fit_stays_out(gpu):
    assert set(gpu.run(TRIALS, num_stages=16)) == {"default", "producer-one-program"}


def test_what_is_not_tuned(gpu, tmp_path):
    assert set(gpu.run(4, warpweave=["membar"])) == {"default"}
    assert set(gpu.run(4, warpweave_schedule="triton")) == {"triton"}
    fill = new_fill()
    assert {schedule_of(fill[(1,)](POINTER, 32).metadata) for _ in range(4)} == {"default"}
    with warpweave.enabled(strict=True):
        assert set(gpu.run(4)) == {"default"}
    assert not list(tmp_path.iterdir())


def test_the_autotuner_compares_configs_with_their_winners(gpu):
    def do_bench(call, quantiles):
        for _ in range(8):
            call()
        return [sum(map(gpu.cost, gpu.launches[-8:]))] * 3

    # The second config is the slower one until its tuning run is over.
    gpu.cost = lambda metadata: 2.0 if metadata.num_stages == 3 else 1.0 if schedule_of(metadata) == "triton" else 9.0
    configs = [triton.Config({}, num_warps=8, num_stages=stages) for stages in (3, 4)]

    def launch(depth):
        gpu.launches.clear()
        compiled = triton.autotune(configs, key=["K"], do_bench=do_bench)(matmul)[(1,)](HALF, HALF, HALF, depth)
        assert (compiled.metadata.num_stages, schedule_of(compiled.metadata)) == (4, "triton")
        restart()
        return len(gpu.launches)

    assert launch(4096) > TRIALS and launch(4096) == 1, "the configs' times are on record too"
    assert launch(3072) > 1


def test_a_short_run_leaves_the_schedule_that_is_clearly_ahead(gpu):
    gpu.run(1, depth=512), gpu.run(3, depth=1024)
    clock.collect()
    gpu.cost = lambda metadata: {"triton": 0.99}.get(schedule_of(metadata), 1.0)
    gpu.run(3, depth=2048)
    restart()
    events = gpu.events
    assert [set(gpu.run(4, depth)) for depth in (512, 1024, 2048)] == [{"default"}, {"triton"}, {"default"}]
    assert gpu.events == events


def test_an_unfinished_run_neither_stops_nor_overwrites_one_beside_it(gpu):
    gpu.run(3)
    assert set(gpu.run(TRIALS + 2, depth=3072)) == set(DISTINCT)
    gpu.cost = lambda metadata: 1.0
    gpu.run(8)
    restart()
    assert gpu.run(1) == ["triton"]


def launch_by_run(compiled, *args, stream=0, **replaced):
    launcher, parts = compiled.run, {"function": compiled.function, "packed": compiled.packed_metadata, **replaced}
    launcher(1, 1, 1, stream, parts["function"], parts["packed"], None, None, None, *args)


KEEPERS = {
    "warmup": lambda: matmul.warmup(HALF, HALF, HALF, 4096, grid=(1,), num_warps=8),
    "a trial": lambda: [matmul[(1,)](HALF, HALF, HALF, 64, num_warps=8) for _ in range(3)][-1],
    "compile": compile_matmul,
}


@pytest.mark.parametrize("keep", KEEPERS)
def test_a_kept_kernel_is_tuned_and_each_binary_has_its_own_launch(gpu, stub_driver, keep):
    def launcher_cls(source, metadata):
        def launch(x, y, z, stream, function, packed, *rest):
            assert (function, packed[0], packed[2]) == (loaded[metadata.hash], metadata.num_warps, metadata.shared)
            gpu.launches.append(metadata)

        loaded[metadata.hash] = len(loaded)
        return launch

    loaded = {}
    stub_driver.launcher_cls = launcher_cls
    stub_driver.utils.load_binary = lambda *_: ("module", len(loaded) - 1, 0, 0, 1024)
    stub_driver.utils.unload_module = lambda module: None
    gpu.cost = lambda metadata: 1.0 if schedule_of(metadata) == "producer-one-program" else 2.0
    compiled = KEEPERS[keep]()
    own = compiled.metadata, compiled.kernel
    addresses = iter(range(1 << 40, 1 << 41, 256))
    try:
        for launch in (
            lambda: compiled[(1, 1, 1)](HALF, HALF, HALF, 4096),
            lambda: launch_by_run(compiled, next(addresses), HALF, HALF, 1024),
        ):
            ran = gpu.repeat(TRIALS + 3, launch)
            assert (len(ran), set(ran), ran[-2:]) == (TRIALS + 3, set(DISTINCT), ["producer-one-program"] * 2)
        assert (compiled.metadata, compiled.kernel) == own
    finally:  # Triton would unload them later, through another driver.
        for variant in compiled._warpweave_tuned._variants.values():
            variant.handle[0].module = None


def test_a_launch_with_another_function_or_stream_is_left_alone(gpu):
    compiled = compile_matmul()
    for change in {"function": 7}, {"packed": (8, 1, 0)}, {"stream": 5}:
        assert set(gpu.repeat(4, lambda: launch_by_run(compiled, HALF, HALF, HALF, 64, **change))) == {"default"}  # noqa: B023
    assert not gpu.events


def test_hooks_run_once_and_a_launch_returns_what_ran(gpu, monkeypatch):
    calls = []
    monkeypatch.setattr(matmul, "pre_run_hooks", [lambda *args, **kwargs: calls.append(args)])
    returned = [matmul[(1,)](HALF, HALF, HALF, 4096, num_warps=8).metadata for _ in range(4)]
    assert (returned, len(calls)) == (gpu.launches, 4)


SCALE = tl.constexpr(2)


def test_a_kernel_whose_global_has_changed_is_not_compiled_again(gpu, monkeypatch):
    @triton.jit
    def scaled(a, b, out, K):
        matmul(a, b, out, K * SCALE)

    compiled = scaled.warmup(HALF, HALF, HALF, 4096, grid=(1,), num_warps=8)
    monkeypatch.setitem(globals(), "SCALE", tl.constexpr(3))
    assert set(gpu.repeat(6, lambda: compiled[(1, 1, 1)](HALF, HALF, HALF, 4096))) == {"default"}


PROGRAM = """
import json, os, signal, sys
from support import stub_gpu
gpu = stub_gpu.install()
import triton, triton.language as tl
from support.small_kernels import matmul

compiles, half = [], triton.MockTensor(tl.float16)
triton.knobs.compilation.listener = lambda *, cache_hit, **_: cache_hit or compiles.append(True)
kept = matmul.warmup(half, half, half, 64, grid=(1,), num_warps=8)
for _ in range(int(sys.argv[1])):
    matmul[(1,)](half, half, half, 4096, num_warps=8)
    kept[(1, 1, 1)](half, half, half, 1024)
graph = gpu.CUDAGraph()
graph.capture_begin()
kept[(1, 1, 1)](half, half, half, 1024)
graph.capture_end()
print(json.dumps([len(compiles), gpu.events, list(map(stub_gpu.schedule_of, gpu.launches))]), flush=True)
os.kill(os.getpid(), signal.SIGTERM)
"""


@pytest.mark.spread
def test_a_short_warm_up_serves_a_server(empty_cache, forced):
    def launches(count):
        command = [sys.executable, "-m", "warpweave", "run", "--tune", sys.executable, "-c", PROGRAM, str(count)]
        return json.loads(subprocess.run(command, env=children.environment(), stdout=-1).stdout)

    compiles, events, ran = launches(3)
    assert compiles and events and ran == ["default"] * 4 + ["triton"] * 3
    assert launches(20) == [0, 0, ["triton"] * 41]


def test_stages_on_amd():
    warpweave.enable(strict=True)
    kernels = [compile_matmul(GFX942, warpweave_schedule=name, num_stages=2) for name in ("producer", "stages")]
    staged = [any(d.applied and d.pass_name == "warp-pipeline" for d in warpweave.report(k)) for k in kernels]
    assert staged == [False, True]


def test_bad_values():
    with pytest.raises(ValueError, match=r"warpweave_schedule takes default, triton.*not 'fast'"):
        compile_matmul(warpweave_schedule="fast")
    with pytest.raises(TypeError, match="tune takes True or False"):
        warpweave.enable(tune="yes")
    with pytest.raises(ValueError, match="WARPWEAVE_TUNE='often'"):
        _settings.from_environment({"WARPWEAVE_TUNE": "often"})
