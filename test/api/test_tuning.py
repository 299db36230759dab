"""The tuning mode, on a GPU whose clock is the test's."""

import collections
import json
import threading

import pytest
import triton
import triton.language as tl
from api_kernels import GFX942, POINTER, compile_matmul, matmul, new_fill

import warpweave
from warpweave import _C, _settings
from warpweave._runtime import tuning
from warpweave._runtime.tuning import contest, records

HALF = triton.MockTensor(tl.float16)
# For this kernel the default is "producer", and no dot runs late.
DISTINCT = ("default", "triton", "producer-one-program")
TRIALS = contest.ROUNDS * len(DISTINCT)


def schedule_of(metadata):
    return getattr(metadata, "warpweave_schedule", "default")


class Gpu:
    """Each launch takes as long as `cost` says."""

    def __init__(self, driver):
        self.launches, self.name = driver.launches, "H100"
        self.capturing = self.busy = False
        self.cost = lambda metadata: {"triton": 1.0}.get(schedule_of(metadata), 2.0)

    def Event(gpu, enable_timing):
        class Event:
            def record(self):
                assert not gpu.capturing
                self.at = len(gpu.launches)

            def query(self):
                assert not gpu.capturing
                return not gpu.busy

            def elapsed_time(self, end):
                assert not gpu.busy
                return sum(map(gpu.cost, gpu.launches[self.at : end.at]))

        return Event()

    def _sleep(self, cycles):
        pass

    def get_device_name(self):
        return self.name

    def is_current_stream_capturing(self):
        return self.capturing

    def run(self, count, depth=4096, **options):
        """The schedule of each launch."""
        earlier = len(self.launches)
        for _ in range(count):
            matmul[(1,)](HALF, HALF, HALF, depth, num_warps=8, **options)
        return list(map(schedule_of, self.launches[earlier:]))


@pytest.fixture
def gpu(stub_driver, monkeypatch, tmp_path):
    gpu = Gpu(stub_driver)
    stub_driver.get_device_interface = lambda: gpu
    # Records go to a folder of this test's own, and kernels to the shared cache.
    monkeypatch.setattr(records.Record, "_cache", lambda record: in_folder(tmp_path / record._key))
    monkeypatch.setattr(tuning, "_problems", {})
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
    tuning._problems.clear()


@pytest.mark.parametrize("fastest", DISTINCT)
def test_the_fastest_is_kept_and_no_launch_is_added(gpu, fastest):
    gpu.cost = lambda metadata: 1.0 if schedule_of(metadata) == fastest else 1.1
    ran = gpu.run(1 + TRIALS + 3)
    assert ran[0] == "default" and ran[1 + TRIALS :] == [fastest] * 3
    assert collections.Counter(ran[1 : 1 + TRIALS]) == dict.fromkeys(DISTINCT, contest.ROUNDS)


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
    (folder / records.FILE).mkdir()
    with pytest.warns(RuntimeWarning, match="cannot save a tuned schedule"):
        assert gpu.run(TRIALS + 2)[-2:] == ["triton"] * 2


@pytest.mark.filterwarnings("ignore:warpweave's warp-pipeline pass failed")
def test_a_contest_with_a_fallback_leaves_no_record(gpu, tmp_path, monkeypatch, empty_cache):
    def run(text, pipeline, *rest, stock=_C.run):
        if "programs=false" in pipeline:
            raise _C.Error("planted failure")
        return stock(text, pipeline, *rest)

    monkeypatch.setattr(_C, "run", run)
    warpweave.enable(tune=True)
    assert gpu.run(TRIALS + 2)[-1] == "triton"
    assert not list(tmp_path.glob(f"*/{records.FILE}"))


def test_readers_see_whole_records_while_others_write(empty_cache):
    record, seen = records.Record("kernel", "H100", (64,)), set()
    record.write("triton", {})

    def work(name):
        for _ in range(50):
            record.write(name, dict.fromkeys(map(str, range(500)), 1.0))
            seen.add(record.read(DISTINCT))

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

    # The second config is the slower one until its contest is over.
    gpu.cost = lambda metadata: 2.0 if metadata.num_stages == 3 else 1.0 if schedule_of(metadata) == "triton" else 9.0
    configs = [triton.Config({}, num_warps=8, num_stages=stages) for stages in (3, 4)]
    compiled = triton.autotune(configs, key=["K"], do_bench=do_bench)(matmul)[(1,)](HALF, HALF, HALF, 4096)
    assert (compiled.metadata.num_stages, schedule_of(compiled.metadata)) == (4, "triton")


def test_stages_on_amd():
    warpweave.enable(strict=True)
    kernels = [compile_matmul(GFX942, warpweave_schedule=name, num_stages=2) for name in ("producer", "stages")]
    staged = [any(d.applied and d.pass_name == "warp-pipeline" for d in warpweave.report(k)) for k in kernels]
    assert staged == [False, True]


def test_bad_values():
    with pytest.raises(ValueError, match=r"warpweave_schedule takes one of default, triton.*not 'fast'"):
        compile_matmul(warpweave_schedule="fast")
    with pytest.raises(TypeError, match="tune takes True or False"):
        warpweave.enable(tune="yes")
    with pytest.raises(ValueError, match="WARPWEAVE_TUNE='often'"):
        _settings.from_environment({"WARPWEAVE_TUNE": "often"})
