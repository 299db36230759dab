"""The parts of the corpus's benchmark that need neither its packages nor a GPU."""

import pytest

torch = pytest.importorskip("torch")

from bench import corpus_timing  # noqa: E402
from bench.corpus_contest import Result, Row  # noqa: E402
from bench.corpus_launches import Launch, Snapshot  # noqa: E402


def row(name, stock, ours, has_dot_loop=True):
    times = {None: stock, "default": ours}
    results = [Result(str(at), side, "why", False, time) for side in times for at, time in enumerate(times[side])]
    return Row(name, has_dot_loop, results, results, [])


def test_each_side_has_its_best_config_and_only_compute_bound_loops_count(capsys):
    rows = {
        "gems_products": [row("a", [4, 8], [3, 2]), row("b", [9], [2]), row("no loop", [7], [1], has_dot_loop=False)],
        "gems_stream_k": [row("a", [50], [1])],
        "gems_rows": [row("memory-bound", [9], [10])],
    }
    corpus_timing.print_table(rows, ["default"])
    printed = capsys.readouterr().out
    assert "of the 2 compute-bound (*): 3.000" in printed
    assert "Least speed: 0.900" in printed


def test_a_snapshot_covers_whole_storages():
    whole = torch.ones(8)
    snapshot = Snapshot(Launch(None, None, (whole[:2], 3), {}))
    whole[7] = 1.001
    assert not snapshot.holds() and snapshot.holds(0.01)
    whole[7] = torch.nan
    assert not snapshot.holds(0.01)
    snapshot.restore()
    assert snapshot.holds() and whole[7] == 1
