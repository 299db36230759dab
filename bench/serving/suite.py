"""Checks and times the kernels of SGLang and vLLM on a Hopper GPU, each with the config that its package ships."""

import statistics
from typing import NamedTuple

from warpweave._compiler.schedules import DEFAULT

from ..harness.packages import command
from ..harness.packages.launches import FAST, STOCK
from ..harness.packages.tuning_run import FINAL, Row
from ..harness.report import Report
from .cases import CASES

# Of the speed over stock's: a floor, and an aim.
EXACT_GEOMEAN, FAST_GEOMEAN, LEAST = (1.30, None), (1.50, None), (0.98, 1.0)


class _Speeds(NamedTuple):
    default: float
    tuned: float
    fast: float


def _judge(title: str, found: float, floor: float, aim: float | None) -> bool:
    print(f"{title}: {found:.3f}; floor {floor}{'' if found >= floor else ', MISSED'}{f'; aim {aim}' * bool(aim)}")
    return found >= floor


def _summary(speeds: dict[str, _Speeds]) -> str:
    counted = [each for name, each in speeds.items() if CASES[name].in_geomean]
    means, medians = (map(mean, zip(*counted, strict=True)) for mean in (statistics.geometric_mean, statistics.median))
    figures = zip(means, medians, map(min, zip(*speeds.values(), strict=True)), strict=True)
    default, tuned, fast = ("{:.2f}, {:.2f} and {:.2f}".format(*each) for each in figures)
    return (
        f"Over {len(counted)} cases the geomean, the median and the least are {default}. Tuned they are {tuned}, "
        f"and with `fast` numerics {fast}."
    )


def tabulate(report: Report, rows: dict[str, list[Row]], schedules: list[str]) -> bool:
    """A case's time is the sum of its launches'."""
    default, fast = schedules[0], FAST + DEFAULT if FAST + DEFAULT in schedules else schedules[0]
    ratios = dict.fromkeys(("default", "tuned", "`fast`", "library"), ".2f")
    report.start("speed", {"case": "", "stock, µs": ".0f", **ratios, "the longest launch gets": ""}, str(FINAL))
    speeds: dict[str, _Speeds] = {}
    for name, launches in rows.items():
        if any(row.faults for row in launches):
            continue
        results = ((row.best(STOCK), row.best(default), row.tuned(default), row.best(fast)) for row in launches)
        stock, *ours = (sum(each.seconds for each in side) for side in zip(*results, strict=True))
        longest = max(launches, key=lambda row: row.best(STOCK).seconds)
        speeds[name], choice = _Speeds(*(stock / each for each in ours)), longest.best(default).decision
        library = longest.library and stock / longest.library
        report.add(f"`{name}`", 1e6 * stock, *speeds[name], library, choice if choice.startswith("`") else None)
    if not speeds:
        return False
    if any(CASES[name].in_geomean for name in speeds):
        report.summarise(_summary(speeds))
    verdicts = [_judge("least", min(each.default for each in speeds.values()), *LEAST)]
    if len(speeds) == len(CASES):  # The geomeans' floors hold for the whole suite.
        counted = [each for name, each in speeds.items() if CASES[name].in_geomean]
        means = [statistics.geometric_mean(side) for side in zip(*counted, strict=True)]
        verdicts += [_judge("geomean", means[0], *EXACT_GEOMEAN), _judge("geomean, fast", means[2], *FAST_GEOMEAN)]
    return all(verdicts)


def main() -> int:
    return command.main("serving", __doc__, CASES, tabulate, every_launch=True)
