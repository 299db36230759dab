"""The cost model, on the recorded timings."""

import json

import pytest
from bench.costs import suite, timings
from bench.harness.report import Report

from warpweave._compiler.cost.choice import LARGE_LAUNCH, Chooser
from warpweave._compiler.cost.formulas import Facts, evaluate
from warpweave._compiler.cost.space import STOCK


@pytest.fixture(scope="module")
def records():
    return timings.read()


def test_the_results_are_those_of_this_model(records):
    report = Report("costs", None, timings.HARDWARE)
    suite.tabulate(report, records)
    stored = json.loads((timings.FILE.parents[1] / "results" / "costs.json").read_text())["choices"]["rows"]
    for row, kept in zip(report.tables["choices"].rows, stored, strict=True):
        assert row[1:] == pytest.approx(kept[1:], abs=0.006)


def test_a_launch_that_is_not_known_takes_no_plan(records):
    chosen = [Chooser(each.profile, {}).settle(LARGE_LAUNCH, STOCK, each.usage_of) for each in records]
    assert len(set(chosen)) > 4 and not any(each.planned for each in chosen)


def test_programs_are_not_merged_where_few_share_their_keys(records):
    prefill = next(
        each for each in records if each.is_fast and each.package == "vllm" and each.sizes[0].facts.grid[0] > 2000
    )
    facts, chooser = prefill.sizes[0].facts, Chooser(prefill.profile, prefill.usage)
    assert "merge" in chooser.best(facts).name
    # As many sequences as programs: a batch of decodes.
    assert "merge" not in chooser.best(facts._replace(arguments=dict.fromkeys(facts.arguments, facts.grid[0]))).name


def settle_with_spills(records, tritons, others):
    """The choice for SGLang's prefill, and the names of what was compiled for it."""
    prefill = next(each for each in records if each.kernel == "_fwd_kernel" and not each.is_fast)
    built = []

    def spilling(candidate):
        built.append(candidate.name)
        return prefill.usage_of(candidate)._replace(spilled=tritons if candidate == STOCK else others)

    return Chooser(prefill.profile, {}).settle(LARGE_LAUNCH, STOCK, spilling), built


def test_spills_are_judged_against_tritons(records):
    chosen, built = settle_with_spills(records, 400, 600)
    assert chosen.loader == "producer" and built[:2] == [chosen.name, "triton"]


def test_nothing_more_is_compiled_once_tritons_schedule_proves_hopeless(records):
    chosen, built = settle_with_spills(records, 2500, 5000)
    assert chosen == STOCK and built[1:] == ["triton"]


def test_of_two_bounds_the_known_one_counts():
    unknown, parameter, programs, divide, minimum = (0, 0), (2, 5), (3, 1), (7, 0), (8, 0)
    facts = Facts((1, 8, 1), {5: 100}, 132)
    assert evaluate((*unknown, *parameter, *programs, *divide, *minimum), facts) == 12
    assert evaluate((*parameter, *unknown, *divide), facts) is None
