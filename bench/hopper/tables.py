"""Prints the Hopper benchmark's results."""

import statistics
from collections.abc import Sequence

from warpweave._table import format_table

from ..harness.report import Table
from .cases import NO_LOSS
from .results import Build, Result, Trial

_LEGEND = """\
Rates are TFLOP/s, or GB/s with no dot. A ratio is warpweave's speed over the other's; after it come the floor and aim,
with ! if missed. Per config: * warp-pipeline applied, = same cubin as stock, - not timed. r/s: registers/spills."""


def _number(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _build(build: Build) -> str:
    if build.problem:
        return "too large" if build.too_large else "FAILED"
    micros = _number(build.seconds and build.seconds * 1e6, ".1f")
    return f"{micros} us, {build.registers} regs, {build.spills} spills, {build.shared // 1024} KiB"


def _trial_ratio(trial: Trial) -> str:
    return "=" if trial.same_cubin else _number(trial.speedup, ".2f") + "*" * trial.pipelined


def details(result: Result) -> str:
    """Every config of one case, with the passes' decisions and any failure in full."""
    ratios = (f"{_number(result.speedup(side), '.3f')} of {side}" for side in ("stock", "library"))
    lines = [f"{result.name}: {', '.join(ratios)}{', in CUDA graphs' * result.graphs}"]
    rows = [
        (f"  {trial.config}", _trial_ratio(trial), *(f"{side} {_build(build)}" for side, build in trial.builds.items()))
        for trial in result.trials
    ]
    lines += format_table(rows).splitlines()
    configs_of: dict[str, list[str]] = {}
    for trial in result.trials:
        for decision in trial.decisions:
            configs_of.setdefault(decision, []).append(trial.config)
    for decision, configs in configs_of.items():
        lines.append(f"    {decision} [{'all' if len(configs) == len(result.trials) else ' '.join(configs)}]")
    return "\n".join([*lines, *(f"  {note}" for note in result.notes), *(f"  FAILED {x}" for x in result.failures())])


def _against(result: Result, side: str) -> str:
    goals = [
        f"{getattr(result.goals, name):.2f}{'' if met else '!'}"
        for name, met in result.verdicts().items()
        if name.startswith(side) and not (met and result.goals == type(result.goals)())
    ]
    text = _number(result.speedup(side), ".3f") + "=" * (side == "stock" and result.same_cubin)
    return f"{text} ({' '.join(goals)})" if goals else text


def _row(result: Result) -> tuple[str, ...]:
    trial = result.best_trial("warpweave")
    build = trial and trial.builds["warpweave"]
    return (
        result.name,
        *(_number(result.rate(side), ".0f") for side in ("stock", "warpweave", "library")),
        _against(result, "stock"),
        _against(result, "library"),
        _number(result.spread, ".0%"),
        result.best.get("warpweave", "-"),
        f"{build.registers}/{build.spills}" if build else "-",
        " ".join(map(_trial_ratio, result.trials)) + " FAILED" * bool(result.failures()),
    )


def _count(results: Sequence[Result], kind: str) -> str:
    verdicts = [met for result in results for name, met in result.verdicts().items() if name.endswith(kind)]
    return f"{sum(verdicts)} of {len(verdicts)} {kind}s met"


def summary(results: Sequence[Result]) -> str:
    header = ("case", "stock", "ours", "lib", "/stock", "/library", "spread", "our config", "r/s", "/stock per config")
    lines = [_LEGEND, format_table([header, *map(_row, results)])]
    trials = [(result.name, trial) for result in results for trial in result.trials]
    findings = {
        f"configs under {NO_LOSS} of stock": [f"{name} {t.config} ({t.speedup:.3f})" for name, t in trials if t.loses],
        "not bit-equal to stock": [f"{name} {t.config}" for name, t in trials if t.differing_elements],
        "failures": [f"{r.name} {text.splitlines()[0][:100]}" for r in results for text in r.failures()],
    }
    for title, found in findings.items():
        shown = "; ".join(found[:10]) + (f"; and {len(found) - 10} more" if len(found) > 10 else "")
        lines.append(f"{title}: {shown or 'none'}")
    return "\n".join([*lines, f"{_count(results, 'floor')}, {_count(results, 'aim')}"])


def for_manual(suite: str, results: Sequence[Result], hardware: str, method: str) -> Table:
    """Of results with no failure."""
    ratios = {"/ stock": ".2f", "/ library": ".2f"}
    if suite == "headline":
        sides = "stock", "warpweave", "library"
        table = Table(hardware, method, {"case": "", **dict.fromkeys(sides, ".0f"), **ratios})
        table.rows = [[f"`{r.name}`", *map(r.rate, sides), r.speedup("stock"), r.speedup("library")] for r in results]
        return table
    table = Table(hardware, method, {"case": "", **ratios, "per config": ".2f"})
    for result in results:
        configs = ["=" if trial.same_cubin else trial.speedup or "-" for trial in result.trials]
        table.rows.append([f"`{result.name}`", result.speedup("stock"), result.speedup("library"), configs])
    if speeds := [row[1] for row in table.rows if row[1]]:
        table.summary = f"The geomean is {statistics.geometric_mean(speeds):.2f}, and the least {min(speeds):.2f}."
    return table
