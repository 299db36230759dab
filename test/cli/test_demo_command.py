"""`warpweave demo`."""

import re

import pytest

from warpweave._demo import gpu, ptx


def rows(output, name):
    """Stock's and warpweave's figure, for each kernel."""
    return [tuple(map(float, pair)) for pair in re.findall(rf"{name} +([\d.]+)(?: KiB)? +([\d.]+)", output)]


def test_without_a_gpu_it_shows_what_changed(cli, monkeypatch):
    monkeypatch.setattr(gpu, "why_unavailable", lambda: "PyTorch sees no GPU")
    result = cli("demo")
    assert (result.returncode, result.stderr) == (0, "")
    # The linear layer keeps Triton's pipeliner, and attention gets a producer.
    assert rows(result.stdout, "warps") == [(8, 8), (8, 12)]
    assert [before > after for before, after in rows(result.stdout, "in the hot loop")] == [False, True]
    assert [max(pair) <= 227 for pair in rows(result.stdout, "shared memory")] == [True] * 2
    assert re.findall(r"warp-pipeline +(\w+) +kernels\.py:\d+", result.stdout) == ["declined", "applied"]
    assert result.stdout.endswith("Not checked or timed: PyTorch sees no GPU.\n")


@pytest.mark.parametrize(("error", "right"), [(0.004, True), (0.5, False), (float("nan"), False)])
def test_speeds_are_shown_only_for_right_results(error, right, cli, monkeypatch):
    monkeypatch.setattr(gpu, "why_unavailable", lambda: None)
    monkeypatch.setattr(gpu, "measure", lambda case: gpu.Measurement([0.004, error], [500, 600, 700]))
    result = cli("demo")
    assert (result.returncode == 0) == right
    assert ("1.20x stock; PyTorch reaches 700 TFLOP/s" in result.stdout) == right
    assert ("wrong result" in result.stderr) != right


def test_on_a_gpu(cli):
    if missing := gpu.why_unavailable():
        pytest.skip(missing)
    result = cli("demo")
    assert (result.returncode, len(rows(result.stdout, "TFLOP/s"))) == (0, 2)


def test_counts_wide_barriers_of_the_innermost_loop_only():
    listing = """
        bar.sync 0;
        wgmma.mma_async.sync.aligned.m64n128k16;
    $L__BB0_1:
        bar.sync 0;
        bra.uni $L__BB0_3;
    $L__BB0_2:
        barrier.sync 1;  // The loop's tail, laid out ahead of its head.
        @%p1 bra $L__BB0_4;
    $L__BB0_3:
        bar.sync 0, 256;
        bar.sync 3, 128;
        // bar.sync 0;
        wgmma.mma_async.sync.aligned.m64n128k16;
        bra.uni $L__BB0_2;
    $L__BB0_4:
        bar.sync 0;
        @%p2 bra $L__BB0_1;
        ret;
    """
    assert ptx.hot_loop_barriers(listing) == 2
    assert ptx.hot_loop_barriers("bar.sync 0;\nwgmma.mma_async;\nret;") is None
