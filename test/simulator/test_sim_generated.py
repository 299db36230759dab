"""Generated kernels give the same values with the passes on as off. This is a slice of `comparison`."""

import importlib.util
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import children
from support.generator import comparison
from support.generator.comparison import FAILED, NOT_COMPILED, compare, shortfall
from support.generator.recipes import DIRECTED, ONCE_WRONG, Operand, Recipe, make_recipe
from support.harness import MINOR, spread, without_code_generation

# Each Triton version takes its own slice.
SEEDS = range(MINOR * 100, MINOR * 100 + 14, 7)


@pytest.fixture(autouse=True)
def _quickly(forced):
    with without_code_generation():
        yield


@pytest.mark.parametrize("first", SEEDS)
def test_a_slice_of_the_seeds(first):
    outcomes = {seed: compare(make_recipe(seed), seed) for seed in range(first, first + SEEDS.step)}
    for seed, outcome in outcomes.items():
        assert outcome.verdict != FAILED, f"seed {seed}: {outcome.detail}\n{make_recipe(seed)}"
    assert not shortfall([outcome.verdict for outcome in outcomes.values()])


def test_the_cost_model_takes_any_kernel(monkeypatch):
    monkeypatch.delenv("WARPWEAVE_FORCE")
    outcomes = [compare(make_recipe(seed), seed) for seed in range(MINOR * 100 + 20, MINOR * 100 + 24)]
    assert [outcome for outcome in outcomes if outcome.verdict in (FAILED, NOT_COMPILED)] == []


@pytest.mark.parametrize(
    ("verdicts", "words"),
    [([NOT_COMPILED] * 3 + ["pipelined"] * 7, "7 of 10 kernels compile"), (["not pipelined"] * 4, "0 of 4")],
)
def test_a_run_that_shows_nothing_fails(verdicts, words):
    assert words in shortfall(verdicts)


@spread
@pytest.mark.parametrize("name", ONCE_WRONG)
def test_kernels_that_were_once_wrong(name):
    outcome = compare(ONCE_WRONG[name])
    assert outcome.verdict.startswith(("pipelined", "not pipelined")), outcome.detail


@pytest.mark.parametrize("name", DIRECTED)
def test_they_get_a_producer(name):
    outcome = compare(DIRECTED[name])
    assert outcome.verdict.startswith("pipelined"), outcome.detail


def test_a_wrong_value_is_noticed_and_its_kernel_shrunk(monkeypatch):
    def simulate(case, seed, target, warpweave, **options):
        arrays = case.arrays()
        arrays["out"][-1, -1] += warpweave and case.recipe.b.other
        return comparison.Run(SimpleNamespace(kernel=b""), arrays, "")

    monkeypatch.setattr(comparison, "simulate", simulate)
    monkeypatch.setattr(comparison, "is_pipelined", lambda compiled: False)
    monkeypatch.setattr(comparison.warpweave, "report", lambda compiled: [])
    recipe = Recipe(b=Operand("carried", other=1), body="late", trips=2)
    shrunk, outcome = comparison.shrink(recipe, 0, compare(recipe))
    assert outcome == (FAILED, "not pipelined; differs from stock in out")
    assert str(shrunk) == "Recipe(b=Operand(other=1))"


@pytest.mark.skipif(
    not (Path("/dev/nvidiactl").exists() and importlib.util.find_spec("torch")), reason="needs a GPU and PyTorch"
)
def test_the_gpu_gives_the_simulators_values():
    command = [sys.executable, "-m", comparison.__name__, "0", "16", "--named", "--gpu", "--jobs", "4"]
    done = subprocess.run(command, env=children.environment(), capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
