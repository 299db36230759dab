from examples.kernels import AccumulatingGemm, Config
from support.gpu import tuning


def test_a_contest_ends_and_repeats_no_launch(gpu_worker):
    problem, config = AccumulatingGemm(2048, 2048, 1024), Config(128, 128, 64, 8)
    schedules, differences = gpu_worker.call(tuning.accumulate, problem, config, 72)
    assert differences == 0
    assert len(set(schedules)) > 1 and len(set(schedules[-6:])) == 1
