"""`torch.compile` end to end, with no GPU. Each launch runs in the simulator, and must match eager PyTorch."""

import importlib.util
import json
import subprocess
import sys

import pytest
from support import children

pytestmark = pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="needs PyTorch")

ON = "warp-pipeline,membar;strict=1"


def run_jobs(cache, *rounds):
    """The jobs of a round run side by side. Each is a name, and then arguments for Python."""
    environment = children.environment(
        TORCHINDUCTOR_CACHE_DIR=str(cache),
        TRITON_CACHE_DIR=str(cache / "triton"),
        WARPWEAVE_FORCE="1",
        CUDA_VISIBLE_DEVICES="",
    )

    def start(job, *prefix):
        command = [sys.executable, *prefix, "-m", "support.inductor.jobs", job]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    def finish(*processes):
        outputs = [process.communicate()[0] for process in processes]
        assert [process.returncode for process in processes] == [0] * len(processes)
        return {name: step for output in outputs for name, step in json.loads(output.splitlines()[-1]).items()}

    return {name: step for jobs in rounds for name, step in finish(*(start(*job) for job in jobs)).items()}


def settings(name, step):
    (one,) = {launch["settings"] for launch in step["launches"]}
    added = 8 if name == "our template" else 4 if "warp-pipeline" in one else 0
    assert {launch["added"] for launch in step["launches"]} == {added}, name
    return one


def test_inductor(tmp_path):
    """One test, so that pytest-xdist starts the processes once."""
    steps = run_jobs(tmp_path, [["stock_rank"], ["environment_rank", "-m", "warpweave", "run"]], [["switching"]])
    assert {name: settings(name, step) for name, step in steps.items()} == {
        "stock rank": "off",
        "environment rank": ON,
        "disabled, workers on": "off",
        **{f"off, {visit}": "off" for visit in ("cached", "again", "FX cache")},
        **{f"on, {visit}": ON for visit in ("cached", "again", "FX cache")},
        "one pass": "membar;strict=1",
        "backward after the block": ON,
        "backward, off": "off",
        "user's kernel": ON,
        "codegen elsewhere": ON,
        "enabled, workers off": ON,
        "Triton's launcher": ON,
        "our template": ON,
        "off, after TLX": "off",
        "TLX, off": "off",
    }
    for state in ("off", "on"):
        assert steps[f"{state}, cached"]["aot_hits"] == 1, "the ranks' entries serve a later process"
        assert steps[f"{state}, again"]["frames"] == 0, "Dynamo keeps the code for both"
        assert (steps[f"{state}, FX cache"]["fx_hits"], steps[f"{state}, FX cache"]["aot_hits"]) == (1, 0)
    assert steps["off, after TLX"]["aot_hits"] == 1, "the key is still stock's"
    assert steps["one pass"]["compiled_here"] > 0
    for name in (
        "environment rank",
        "disabled, workers on",
        "enabled, workers off",
        "Triton's launcher",
        "our template",
    ):
        assert (steps[name]["fx_misses"], steps[name]["compiled_here"]) == (1, 0), f"{name}: a worker compiles"
    assert len(steps["backward after the block"]["launches"]) == 3
    assert steps["enabled, workers off"]["launches"][0]["launcher"] == "static"
    assert steps["Triton's launcher"]["launches"][0]["launcher"] == "triton"


def test_a_fallback_is_not_stored(tmp_path):
    steps = run_jobs(tmp_path, [["failing"]], [["recovered"]])
    failed, recovered = steps["failed, one choice"], steps["recovered, one choice"]
    assert [(step["launches"][0]["added"], step["compiled_here"]) for step in (failed, recovered)] == [(0, 0), (4, 1)]
    assert failed["launches"][0]["launcher"] == "static"
    assert recovered["fx_hits"] == 1, "the graph is stored, without the kernel"
    assert (steps["failed, timed"]["stored timings"], steps["recovered, timed"]["fx_hits"]) == (0, 0)
    assert steps["recovered, timed"]["stored timings"] > 0


def test_a_warm_up_is_tuned_and_reported_and_serves_a_server(tmp_path):
    """A worker compiles the warm-up's kernel, and the server has it from the graph cache."""
    tuned, path = ["-m", "warpweave", "run", "--tune"], tmp_path / "report.json"
    steps = run_jobs(tmp_path, [["warm_up", *tuned, "--report-json", path]], [["server", *tuned]])
    warm_up, server = steps["warm_up"], steps["server"]
    assert [launch["added"] for launch in warm_up["launches"]] == [4, 4, 0]
    assert [launch["added"] for launch in server["launches"]] == [4, 0, 0, 0]
    assert {launch["launcher"] for launch in server["launches"]} <= {"static", "fast"}
    assert (server["aot_hits"], server["compiled_here"], server["events"]) == (1, 0, 0)
    rows = json.loads(path.read_text())["kernels"]
    assert [(row["schedule"], row["launches"], row["decisions"][0]["applied"]) for row in rows] == [
        ("default", 2, True),
        ("triton", 1, False),
    ]
    assert rows[0]["milliseconds"] == 4.0
